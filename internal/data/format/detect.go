package format

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/arff"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/format/delimited"
	"github.com/covey-ml/covey/internal/data/format/jsonl"
	"github.com/covey-ml/covey/internal/data/format/lines"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// fewRows is too few rows to detect a layout from, if other files have more.
const fewRows = 100

// inspect decodes a file and finds its format. It returns nil for a file with nothing in it.
func (r *Reader) inspect(in *input, notes *chunk.Notes) (*textPart, error) {
	o := &r.options
	charset, err := in.Decode(o.Encoding, o.Fallback.Encoding, notes)
	if err == nil && o.Encoding == "" {
		err = in.RefuseBinary()
	}
	var isArray bool
	if err == nil {
		isArray, err = r.findLines(in)
	}
	if err != nil {
		return nil, err
	}
	sample, whole, err := in.Sample(charset)
	if err != nil {
		return nil, err
	}
	t := &textPart{input: in, charset: charset, format: o.format(), sample: sample, isEmpty: true}
	if isArray {
		r.noteFormat(in.path, "a JSON array", notes)
		t.format, t.unit = formatJSONL, "row"
		return t, nil
	}
	if whole && r.otherFormat == "" && bytes.Count(sample, []byte("\n")) < fewRows {
		r.inspectLargest(in)
	}
	if whole && chunk.IsBlank(sample) {
		if t.format == formatText || t.format == "" && (o.Prose || r.otherFormat == formatText) {
			t.format = formatText
			return t, nil
		}
		return nil, nil
	}
	if t.format == "" && o.Delimiter == "" {
		t.format = r.detect(in.path, sample)
	}
	switch {
	case t.format == formatJSONL:
		err = jsonl.Check(in.path, sample)
	case t.format == "" && markup().Match(sample[:min(len(sample), 256)]):
		err = fmt.Errorf("%s: the file is HTML or XML, perhaps from a failed download; "+
			"export the data as CSV, or give --input-format text", in.path)
	case t.format == "" || t.format == formatCSV:
		t.layout, err = delimited.Sniff(delimited.Sample{Text: sample, Whole: whole}, r.hints(in.path, notes))
		t.format = formatCSV
		if t.layout == nil {
			t.format = formatText
		}
	}
	if err != nil {
		return nil, err
	}
	if t.format != formatCSV {
		r.noteFormat(in.path, formatNames[t.format], notes)
	}
	return t, nil
}

func (r *Reader) noteFormat(path, name string, notes *chunk.Notes) {
	if r.options.Format == "" {
		notes.Note(path, "read as "+name+" (--input-format overrides)")
	}
}

// findLines makes line feeds end a file's rows, and reports whether those are the elements of a JSON array.
func (r *Reader) findLines(in *input) (isArray bool, err error) {
	head, err := in.Peek(4096)
	if err != nil {
		return false, err
	}
	format, named := r.options.format(), extensions[dataExtension(in.path)]
	mayBeJSON := format == formatJSONL || format == "" && r.options.Delimiter == ""
	if mayBeJSON && jsonl.IsArray(head, cmp.Or(format, named) == formatJSONL) {
		in.Transform(jsonl.ArrayToLines())
		return true, nil
	}
	return false, in.FindLineEnds()
}

var formatNames = map[string]string{
	formatLIBSVM: "LIBSVM", formatVW: "Vowpal Wabbit's format", formatFastText: "fastText's format",
	formatARFF: "ARFF", formatLIBFFM: "libffm", formatJSONL: "JSON Lines", formatText: "plain text, a row a line",
}

var markup = lazy.Regexp(`^\s*<(?i:!doctype html|html[ >]|\?xml )`)

// detect returns the format of a text, or "" if it is CSV or plain text, which takes a closer look.
func (r *Reader) detect(path string, text []byte) string {
	o := &r.options
	expected := cmp.Or(r.otherFormat, o.Trained, o.Fallback.format())
	extension := dataExtension(path)
	named, sample := extensions[extension], lines.NewSample(text)
	mayBeVW := !r.expectsTable() && !o.Prose && r.otherFormat != formatCSV
	switch {
	case jsonl.Detect(text, named == formatJSONL):
		return formatJSONL
	case named == formatARFF || arff.Detect(text):
		return formatARFF
	case sample.IsLIBFFM(named == formatLIBFFM || expected == formatLIBFFM):
		return formatLIBFFM
	case named != formatLIBFFM && sample.IsLIBSVM(named == formatLIBSVM || expected == formatLIBSVM):
		return formatLIBSVM
	case named == formatCSV:
		return ""
	case sample.IsFastText(expected == formatFastText):
		return formatFastText
	case named != "":
		return named
	case o.LabelFrom == "name" && o.Header == nil && (extension == ".txt" || extension == ".text"):
		return formatText
	case r.otherFormat == formatText || r.otherFormat == formatFastText:
		return r.otherFormat
	case mayBeVW && (expected == formatVW || !sample.HasHeader(o.Names)) && sample.IsVW(expected == formatVW):
		return formatVW
	case expected == formatLIBSVM && len(sample) == 0: // only comments
		return formatLIBSVM
	case (expected == formatText || expected == formatFastText) && !o.Prose && o.Width == 0:
		return formatText
	}
	return ""
}

// expectsTable reports whether the rows are to be scored by a model of named or numbered columns.
func (r *Reader) expectsTable() bool {
	o := &r.options
	return o.Width > 0 && !o.Prose && family(cmp.Or(o.Trained, o.Fallback.format(), formatCSV)) == formatCSV
}

var extensions = map[string]string{
	".csv": formatCSV, ".tsv": formatCSV, ".tab": formatCSV, ".psv": formatCSV,
	".jsonl": formatJSONL, ".ndjson": formatJSONL, ".json": formatJSONL,
	".libsvm": formatLIBSVM, ".svm": formatLIBSVM, ".svmlight": formatLIBSVM, ".vw": formatVW,
	".arff": formatARFF, ".ffm": formatLIBFFM, ".libffm": formatLIBFFM,
}

func (r *Reader) hints(path string, notes *chunk.Notes) delimited.Hints {
	o := &r.options
	fromText := slices.Contains([]string{formatText, formatFastText}, cmp.Or(o.Trained, o.Fallback.format()))
	return delimited.Hints{
		Path: path, Notes: notes, Names: o.Names, Width: o.Width, Want: o.Want, Earlier: r.layout,
		Declared:  extensions[dataExtension(path)] == formatCSV || o.format() == formatCSV || r.expectsTable(),
		Forced:    o.format() == formatCSV,
		KeepEmpty: o.KeepEmptyRows, Spaces: o.SpacedTables, Verbatim: o.Verbatim,
		Prose:     o.Prose && o.Width <= 2 || fromText,
		Delimiter: o.delimiter(), FallbackDelimiter: o.Fallback.delimiter(),
		Header: o.Header, FallbackHeader: o.Fallback.Header,
		Decimal: o.decimal(), FallbackDecimal: o.Fallback.decimal(),
	}
}

// inspectLargest inspects the largest file, so that a tiny first part does not decide for the rest.
// Whatever is wrong with that file is reported when its turn comes.
func (r *Reader) inspectLargest(tiny *input) {
	if r.lookedAhead {
		return
	}
	r.lookedAhead = true
	largest := slices.MaxFunc(r.files, func(a, b vfs.Entry) int { return cmp.Compare(a.Size, b.Size) })
	if largest.Size <= max(tiny.file.Size(), 0) {
		return
	}
	in, err := r.openInput(largest, new(atomic.Int64), true)
	if err != nil {
		return
	}
	defer in.close()
	if t, _ := r.inspect(in, nil); t != nil {
		r.otherFormat, r.layout = t.format, t.layout
	}
}
