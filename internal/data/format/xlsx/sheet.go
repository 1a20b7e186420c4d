package xlsx

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/gob"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// saveError is a failure to save a sheet that is not damaged.
type saveError struct{ error }

func (e saveError) Unwrap() error { return e.error }

var errTooLarge = saveError{errors.New("the sheet as text is larger than the limit of 2 GiB, or of 500 times the workbook; " +
	"remove stray cells far from the table, or save the sheet as CSV")}

func notWritten(err error) error {
	if err == nil {
		return nil
	}
	return saveError{fmt.Errorf("copying the sheet to a temporary file: %w", err)}
}

// Extent is the part of a sheet that holds values.
type Extent struct {
	Rows        int // up to the last that is not empty
	first, last int // columns; the last is not included
	bytes       int64
}

// size is about that of the CSV.
func (e Extent) size() int64 { return e.bytes + int64(e.Rows)*int64(e.last-e.first) }

// Save writes the rows of one of Sheets for AsCSV, as long as that will be no more than limit bytes.
func (w *Workbook) Save(name string, out io.Writer, limit int64) (Extent, error) {
	buffered := bufio.NewWriter(out)
	s := saver{book: w, out: gob.NewEncoder(buffered), limit: min(limit, MaxSize), extent: Extent{first: maxColumns}}
	part := w.parts[w.sheets[slices.Index(w.Sheets(), name)].Relation]
	if err := w.eachElement(part, s.visit); err != nil {
		return Extent{}, err
	}
	if err := s.endRow(); err != nil {
		return Extent{}, err
	}
	return s.extent, notWritten(buffered.Flush())
}

// saver gathers a sheet's cells into rows.
type saver struct {
	book   *Workbook
	out    *gob.Encoder
	limit  int64
	extent Extent

	saved  int      // rows
	number int      // of the current row, from 1
	column int      // of its latest cell
	cells  []string // up to its last that is not empty
}

func (s *saver) visit(d *xml.Decoder, start xml.StartElement) error {
	switch start.Name.Local {
	case "worksheet", "sheetData":
		return nil
	case "row":
		return s.beginRow(attribute(start, "r"))
	case "c":
		var c cell
		if err := d.DecodeElement(&c, &start); err != nil {
			return err
		}
		return s.add(&c)
	}
	return d.Skip()
}

// beginRow starts the row of some number, or else the next.
func (s *saver) beginRow(number string) error {
	if err := s.endRow(); err != nil {
		return err
	}
	stated, _ := strconv.Atoi(number)
	if stated > maxRows {
		return fmt.Errorf("row %d is outside the sheet", stated)
	}
	s.number, s.column = max(stated, s.number+1), -1
	return nil
}

func (s *saver) add(c *cell) (err error) {
	if s.number == 0 {
		return errors.New("a cell is in no row")
	}
	if s.column, err = c.column(s.column); err != nil {
		return err
	}
	text, err := s.book.text(c)
	if text == "" {
		return err
	}
	s.cells = append(s.cells, make([]string, max(0, s.column+1-len(s.cells)))...)
	s.cells[s.column] = text
	e := s.extent
	s.extent = Extent{s.number, min(e.first, s.column), max(e.last, s.column+1), e.bytes + int64(len(text))}
	if s.extent.size() > s.limit || int64(s.number)*int64(len(s.cells)) > MaxSize {
		return errTooLarge
	}
	return nil
}

// endRow writes the current row, unless it is empty, after the empty ones before it.
func (s *saver) endRow() error {
	for ; s.saved < s.extent.Rows; s.saved++ {
		var cells []string
		if s.saved+1 == s.number {
			cells = s.cells
		}
		if err := s.out.Encode(cells); err != nil {
			return notWritten(err)
		}
	}
	s.cells = s.cells[:0]
	return nil
}

// AsCSV returns the rows that Save wrote, all of one width, with line n for row n.
func AsCSV(saved io.Reader, e Extent) io.Reader {
	r := &csvReader{decoder: gob.NewDecoder(saved), left: e.Rows, extent: e}
	r.text.WriteString("\uFEFF") // so that no cell is taken for another format's magic number
	r.writer = csv.NewWriter(&r.text)
	return r
}

type csvReader struct {
	decoder *gob.Decoder
	left    int
	extent  Extent
	writer  *csv.Writer
	text    bytes.Buffer
}

// lineBreaks keeps a row on its line. In a quoted cell a carriage return is read as a line break.
var lineBreaks = strings.NewReplacer("\r\n", "\r", "\n", "\r")

func (r *csvReader) Read(p []byte) (int, error) {
	for ; r.left > 0 && r.text.Len() < len(p); r.left-- {
		var cells []string
		if err := r.decoder.Decode(&cells); err != nil {
			return 0, err
		}
		row := make([]string, r.extent.last-r.extent.first)
		copy(row, cells[min(r.extent.first, len(cells)):])
		for j, cell := range row {
			row[j] = lineBreaks.Replace(cell)
		}
		_ = r.writer.Write(row) // to memory
		r.writer.Flush()
	}
	return r.text.Read(p)
}
