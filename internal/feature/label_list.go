package feature

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// separators are those that may stand between the labels of a cell, the likeliest first.
const separators = ",;| "

// each yields the labels in a cell, which may be in brackets and quotes as Python writes a list.
func (l *Label) each(cell []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		separator, bracketed := l.Separator, false
		if separator == "" || bytes.Contains(cell, []byte(table.LabelSeparator)) {
			separator = table.LabelSeparator
		} else if bracketed = len(cell) >= 2 && cell[0] == '[' && cell[len(cell)-1] == ']'; bracketed {
			cell = cell[1 : len(cell)-1]
		}
		for name := range bytes.SplitSeq(cell, []byte(separator)) {
			name = bytes.TrimSpace(name)
			if n := len(name); bracketed && n >= 2 && name[0] == name[n-1] && (name[0] == '"' || name[0] == '\'') {
				name = name[1 : n-1]
			}
			if !table.IsNull(name) && !yield(name) {
				return
			}
		}
	}
}

// ParseAll returns, in dst's place, the classes of a cell in rising order. With Several there may be none.
func (l *Label) ParseAll(dst []uint16, cell []byte) ([]uint16, error) {
	dst = dst[:0]
	if !l.Several {
		class, err := l.Parse(cell)
		return append(dst, uint16(class)), err
	}
	var buffer [32]byte
	for name := range l.each(cell) {
		class, known := l.classOf[string(l.key(buffer[:0], name))]
		if !known {
			return nil, l.errUnknown(name)
		}
		dst = append(dst, uint16(class))
	}
	slices.Sort(dst)
	return slices.Compact(dst), nil
}

// firstClass is Parse with Several. It serves to spread the classes over a hold-out.
func (l *Label) firstClass(cell []byte) (float64, error) {
	var buffer [8]uint16
	classes, err := l.ParseAll(buffer[:], cell)
	if len(classes) == 0 {
		return 0, err
	}
	return float64(classes[0]), nil
}

// HasSeveral reports whether a format has given some row several labels.
func HasSeveral(s *Summary) bool { return anyContains(s, table.LabelSeparator) }

func anyContains(s *Summary, text string) bool {
	for _, cell := range s.All() {
		if bytes.Contains(cell, []byte(text)) {
			return true
		}
	}
	return false
}

// LooksLikeLists reports whether many labels are others of them, joined by a separator.
func (l *Label) LooksLikeLists() bool {
	const few = 3
	for _, separator := range separators[:len(separators)-1] {
		lists := 0
		for _, class := range l.Classes {
			names := bytes.Split([]byte(class), []byte{byte(separator)})
			unknown := func(name []byte) bool { _, err := l.Parse(bytes.TrimSpace(name)); return err != nil }
			lists += kernel.OneIf(len(names) > 1 && !slices.ContainsFunc(names, unknown))
		}
		if lists >= few {
			return true
		}
	}
	return false
}

// SeveralLabels returns the label of a column whose cells each have any number of classes. Delimited says that
// a sign or a space separates them, and rows is the number of those with and without a cell.
func SeveralLabels(name string, s *Summary, delimited bool, rows int64) (*Label, error) {
	l := &Label{Name: name, Several: true, Optional: s.Cells < rows}
	if delimited {
		l.Separator = separators[:1]
		if i := slices.IndexFunc([]byte(separators), func(c byte) bool { return anyContains(s, string(c)) }); i >= 0 {
			l.Separator = separators[i : i+1]
		}
	}
	var names dict.Index
	names.Add(nil)
	longest := 0
	for _, cell := range s.All() {
		count := 0
		for name := range l.each(cell) {
			names.Add(name)
			count++
		}
		l.Optional, longest = l.Optional || count == 0, max(longest, count)
	}
	single := SummarizeLabels(table.Field{Name: name, Role: table.Label},
		NewSummary(&dict.Counted{List: names.List, Counts: append([]int64{0}, slices.Repeat([]int64{1}, names.Len()-1)...)}))
	if single.Numbers && !single.Whole || single.Distinct <= 2 && longest > 2 {
		return nil, fmt.Errorf("the label column %s has lists of values; a row's list must name the classes that it has, "+
			`such as ["a", "c"] or [0, 2] and not [1, 0, 1]`, table.Quote(name))
	}
	single.label.Words, single.label.AnyCase = true, false
	classes, err := single.AsClasses(nil)
	if err != nil {
		return nil, err
	}
	l.Classes = classes.Classes
	l.Prepare()
	return l, nil
}

var errSeveral = errors.New("the row has several labels, and the model was trained on one a row")
