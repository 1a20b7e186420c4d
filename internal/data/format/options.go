// Package format reads users' files as batches of cells. It detects each file's compression,
// encoding and format, cuts it into chunks under a lock and parses them in parallel.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/raster"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// The formats, as --input-format names them.
const (
	formatCSV      = "csv"
	formatLIBSVM   = "libsvm"
	formatLIBFFM   = "libffm"
	formatARFF     = "arff"
	formatVW       = "vw"
	formatFastText = "fasttext"
	formatJSONL    = "jsonl"
	formatParquet  = "parquet"
	formatArrow    = "arrow"
	formatIDX      = "idx"
	formatImage    = "image"
	formatText     = "text"
)

var formats = []string{
	formatCSV, formatARFF, formatLIBSVM, formatLIBFFM, formatVW, formatFastText, formatJSONL, formatParquet,
	formatArrow, formatIDX, formatImage, formatText,
}

// Flags are the user's reading options. Those left empty are detected.
type Flags struct {
	Format    string `json:"format,omitempty"` // one of formats, or tsv or json
	Header    *bool  `json:"header,omitempty"`
	Delimiter string `json:"delimiter,omitempty"`  // one character, "::", or "tab" or `\t`
	Encoding  string `json:"encoding,omitempty"`   // a WHATWG or IANA name
	Decimal   string `json:"decimal,omitempty"`    // point or comma
	LabelFrom string `json:"label_from,omitempty"` // name or folder
	Sheet     string `json:"sheet,omitempty"`      // of a workbook: its name, or its number from 1
	ImageSize string `json:"image_size,omitempty"` // see raster.ParseShape
}

// Options says how to read a set of files.
type Options struct {
	Flags // given now; they always hold
	// Fallback holds the flags given in training, which are used where they fit the file.
	Fallback    Flags
	SkipBadRows bool
	// KeepEmptyRows makes a row of CSV that holds only separators a row, unless no other kind follows it.
	KeepEmptyRows bool
	// SpacedTables lets spaces be taken for a table's delimiter. It is off for a corpus, whose words may be numbers.
	SpacedTables bool
	// Names are columns known to the caller. A row that has them is the header.
	Names []string
	// Width is, when scoring, the number of columns in training with the label; else 0.
	Width int
	// Prose says, when scoring, that the model's only feature column is text.
	Prose bool
	// Trained is, when scoring, the format that the model came from, so that lines of libsvm, libffm, vw
	// and fasttext are recognised without their labels.
	Trained string
	// ImageSides is the shape of the images that a model takes, or that were read before.
	ImageSides []int
	// Want, unless nil, says which columns are needed. Others may have no cells, or be left unchecked.
	Want func(name string) bool
	// Spare, unless nil, says which columns may have no cells if they are of a type that cannot be read.
	Spare func(name string) bool
	// Verbatim names a column whose commas are no marks in numbers.
	Verbatim string
	// Durations is how the typed ones are read.
	Durations columnar.Durations
	// Require, unless nil, is asked before a long row or a large image takes some bytes, of the most that one may.
	Require func(bytes, most int64) error
	// Hold, unless nil, is asked before some bytes of pages, record batches or shared strings are held at once.
	Hold func(bytes int64) error
	// Note gets each guess once, and Warn what the user should check. They are called one at a
	// time, from any goroutine, and may be nil.
	Note, Warn func(string)

	// For tests:
	chunkSize int                     // replaces the usual size
	watch     func(vfs.File) vfs.File // stands between the reader and each file
}

func (o *Options) columnar() columnar.Options {
	return columnar.Options{Want: o.Want, Spare: o.Spare, Durations: o.Durations, Hold: o.Hold}
}

// Check returns an error if a flag has no meaning, or contradicts another.
func (f Flags) Check() error {
	if _, err := f.imageShape(); err != nil {
		return fmt.Errorf("--image-size %q is no size; %w", f.ImageSize, err)
	}
	switch format, delimiter := f.format(), f.delimiter(); {
	case format != "" && !slices.Contains(formats, format):
		return fmt.Errorf("--input-format %q is not known; use one of %s", f.Format, strings.Join(formats, ", "))
	case utf8.RuneCountInString(delimiter) > 1 && delimiter != "::" || !utf8.ValidString(delimiter) ||
		strings.ContainsAny(delimiter, "\"\r\n"):
		return fmt.Errorf("--delimiter %q cannot separate cells; "+
			"use tab, ::, or one character that is not a quote or a line end", f.Delimiter)
	case f.Decimal != "" && f.decimal() == 0:
		return fmt.Errorf("--decimal %q is not known; use point or comma", f.Decimal)
	case f.LabelFrom != "" && f.LabelFrom != "name" && f.LabelFrom != "folder":
		return fmt.Errorf("--label-from %q is not known; use name or folder", f.LabelFrom)
	case f.LabelFrom == "folder" && (format != "" && format != formatText && format != formatImage || delimiter != ""):
		return errors.New("--label-from folder reads each file as one text; leave out --input-format and --delimiter")
	case f.Delimiter != "" && format != "" && format != formatCSV:
		return fmt.Errorf("--delimiter applies to CSV, not to --input-format %s; leave one of them out", format)
	case f.Encoding != "":
		_, err := chunk.Encoding(f.Encoding)
		return err
	}
	return nil
}

func (f Flags) format() string {
	switch format := strings.ToLower(f.Format); format {
	case "tsv":
		return formatCSV
	case "json":
		return formatJSONL
	default:
		return format
	}
}

func (f Flags) delimiter() string {
	implied := f.Delimiter == "" && strings.EqualFold(f.Format, "tsv")
	if implied || f.Delimiter == `\t` || strings.EqualFold(f.Delimiter, "tab") {
		return "\t"
	}
	return f.Delimiter
}

// imageShape returns zeros for what is not given.
func (f Flags) imageShape() (raster.Shape, error) {
	if f.ImageSize == "" {
		return raster.Shape{}, nil
	}
	return raster.ParseShape(f.ImageSize)
}

// decimal returns the decimal mark, or 0.
func (f Flags) decimal() byte { return map[string]byte{"point": '.', "comma": ','}[f.Decimal] }
