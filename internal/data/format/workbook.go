package format

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/covey-ml/covey/internal/data/format/xlsx"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// sheetOf makes the sheet to read the one member of a workbook, as CSV of at most limit bytes.
func (r *Reader) sheetOf(in *input, directory *zip.Reader, limit int64) (*members, error) {
	err := r.options.columnar().Require(xlsx.StringBytes(directory), "the text of a workbook", "save the sheet as CSV")
	if err != nil {
		return nil, err
	}
	book, err := xlsx.Open(r.ctx, directory)
	if err != nil {
		return nil, err
	}
	candidates, err := r.sheetsToTry(book)
	if err != nil {
		return nil, err
	}
	m := &members{flags: r.options.Flags, cleanUp: func() {}}
	m.flags.Format, m.flags.Delimiter, m.flags.Decimal, m.flags.Encoding = formatCSV, ",", "point", "utf-8"
	for _, sheet := range candidates {
		saved, cleanUp, err := temporaryFile()
		if err != nil {
			return nil, err
		}
		extent, err := book.Save(sheet, saved, limit)
		if err != nil || extent.Rows == 0 {
			cleanUp()
			if err != nil {
				return nil, err
			}
			continue
		}
		if r.options.Sheet == "" && len(book.Sheets()) > 1 {
			r.notes.Note(in.path, fmt.Sprintf("the sheet %s is read, of %s (--sheet overrides)",
				table.Quote(sheet), sheetList(book)))
		}
		m.entries, m.cleanUp = []vfs.Entry{{Path: in.path, Size: max(in.file.Size(), 0), Root: in.root}}, cleanUp
		m.open = func(string) (io.ReadCloser, error) {
			return io.NopCloser(xlsx.AsCSV(io.NewSectionReader(saved, 0, math.MaxInt64), extent)), nil
		}
		break
	}
	return m, nil
}

// sheetsToTry returns the sheets of which the first that is not empty is read.
func (r *Reader) sheetsToTry(book *xlsx.Workbook) ([]string, error) {
	if sheet := book.Find(cmp.Or(r.options.Sheet, r.options.Fallback.Sheet)); sheet != "" {
		return []string{sheet}, nil
	}
	if r.options.Sheet != "" {
		return nil, fmt.Errorf("there is no sheet %s; give --sheet one of %s", table.Quote(r.options.Sheet), sheetList(book))
	}
	return book.Visible(), nil
}

func sheetList(book *xlsx.Workbook) string {
	names := book.Sheets()
	for i, name := range names {
		names[i] = table.Quote(name)
	}
	return strings.Join(names, ", ")
}
