// Package xlsx turns a sheet of an Excel workbook into CSV, so that titles, units and totals are
// found in it as in any table.
//
// Sheets are streamed here, because excelize holds the whole file in memory, beyond the budget, and leaves
// temporary files behind when killed.
package xlsx

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"

	"github.com/covey-ml/covey/internal/data/table"
)

// MaxSize is the limit on a workbook's unpacked bytes, and on those of a sheet as CSV.
const MaxSize = 2 << 30

const (
	workbookPart  = "xl/workbook.xml"
	relationsPart = "xl/_rels/workbook.xml.rels"
	stylesPart    = "xl/styles.xml"
	stringsPart   = "xl/sharedStrings.xml"
)

// Is reports whether a zip archive is a workbook.
func Is(archive *zip.Reader) bool { return findPart(archive, workbookPart) != nil }

func findPart(archive *zip.Reader, name string) *zip.File {
	for _, f := range archive.File {
		if strings.EqualFold(strings.ReplaceAll(f.Name, `\`, "/"), name) {
			return f
		}
	}
	return nil
}

// Workbook is an open file. The caller has checked how far it expands.
type Workbook struct {
	ctx     context.Context
	archive *zip.Reader

	sheets   []sheet
	parts    map[string]string // by the id of a relation
	strings  sharedStrings
	kinds    []kind // by style
	calendar calendar
}

type sheet struct {
	Name     string `xml:"name,attr"`
	State    string `xml:"state,attr"`
	Relation string `xml:"id,attr"`
}

// Open reads all of a workbook but its sheets' cells. That takes up to StringBytes of memory.
func Open(ctx context.Context, archive *zip.Reader) (*Workbook, error) {
	w := &Workbook{ctx: ctx, archive: archive, parts: map[string]string{}}
	for _, read := range []func() error{w.readSheets, w.readRelations, w.readStyles, w.readStrings} {
		if err := read(); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *Workbook) readSheets() error {
	return w.eachElement(workbookPart, func(d *xml.Decoder, start xml.StartElement) error {
		switch start.Name.Local {
		case "workbookPr":
			from1904, _ := strconv.ParseBool(attribute(start, "date1904")) // false if it is absent
			w.calendar.from1904 = w.calendar.from1904 || from1904
		case "sheet":
			w.sheets = append(w.sheets, sheet{})
			return d.DecodeElement(&w.sheets[len(w.sheets)-1], &start)
		}
		return nil
	})
}

func (w *Workbook) readRelations() error {
	return w.eachElement(relationsPart, func(_ *xml.Decoder, start xml.StartElement) error {
		target := strings.ReplaceAll(attribute(start, "Target"), `\`, "/")
		if !path.IsAbs(target) {
			target = "/xl/" + target
		}
		w.parts[attribute(start, "Id")] = path.Clean(target)[1:]
		return nil
	})
}

// attribute returns "" for one that is absent.
func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// eachElement streams a part, and visits the start of each element that an earlier visit has not consumed.
func (w *Workbook) eachElement(name string, visit func(*xml.Decoder, xml.StartElement) error) error {
	f := findPart(w.archive, name)
	if f == nil {
		return damaged(name, fs.ErrNotExist)
	}
	part, err := f.Open()
	if err != nil {
		return damaged(name, err)
	}
	defer part.Close()
	d := xml.NewDecoder(part)
	d.CharsetReader = charset.NewReaderLabel
	for {
		token, err := d.Token()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return nil
		}
		if start, ok := token.(xml.StartElement); ok {
			err = cmp.Or(w.ctx.Err(), visit(d, start))
		}
		if _, ok := errors.AsType[saveError](err); ok {
			return err
		}
		if err != nil {
			return cmp.Or(w.ctx.Err(), damaged(name, err))
		}
	}
}

func damaged(part string, cause error) error {
	return fmt.Errorf("the workbook cannot be read (%s: %w); save it again, or save the sheet as CSV", part, cause)
}

// Sheets returns the names of all sheets.
func (w *Workbook) Sheets() (names []string) {
	for _, s := range w.sheets {
		names = append(names, s.Name)
	}
	return names
}

// Find returns the sheet of a name, or else of a number from 1. It returns "" if there is none.
func (w *Workbook) Find(name string) string {
	sheets := w.Sheets()
	if i := slices.IndexFunc(sheets, func(s string) bool { return table.Key(s) == table.Key(name) }); i >= 0 {
		return sheets[i]
	}
	if n, err := strconv.Atoi(name); err == nil && n >= 1 && n <= len(sheets) {
		return sheets[n-1]
	}
	return ""
}

// Visible returns the sheets that are not hidden.
func (w *Workbook) Visible() (names []string) {
	for _, s := range w.sheets {
		if s.State == "" || s.State == "visible" {
			names = append(names, s.Name)
		}
	}
	return names
}
