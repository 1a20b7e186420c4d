package lines

import (
	"bytes"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
)

// Sample is the first lines of a file that are neither empty nor comments, cut short if long.
type Sample [][]byte

// NewSample picks them from whole lines of text.
func NewSample(text []byte) Sample {
	const maxLines, maxBytes = 100, 4096
	var s Sample
	for line := range bytes.Lines(bytes.TrimLeft(text, "\n")) {
		if trimmed := bytes.TrimSpace(line); len(trimmed) > 0 && trimmed[0] != '#' {
			s = append(s, bytes.TrimRight(line[:min(len(line), maxBytes)], "\n"))
			if len(s) == maxLines {
				break
			}
		}
	}
	return s
}

func (s Sample) count(test func(line []byte) bool) (n int) {
	for _, line := range s {
		if test(line) {
			n++
		}
	}
	return n
}

var (
	labelledPairs = lazy.Regexp(`^\s*[^\s:|;]+(\s+qid:\S+)?\s+\d+:[^\s|]+(\s+\d+:|\s*$|\s*#)`)
	barePairs     = lazy.Regexp(`^\s*(qid:\S+\s+)?\d+:[-+.\deE]+(\s+\d+:|\s*$|\s*#)`)
	endsInDate    = lazy.Regexp(`\d[-.]\d\d?[-.]\d+$`)
	timeOfDay     = lazy.Regexp(
		`^(\S+\t|\S*\d[-/.]\d\S*[-/.]\S* |\S*,\S* )?\d\d?:[0-5]\d(:\S*|,\S*|\t\d\d?:[0-5]\d)*\s*$`)
)

// IsLIBSVM reports whether most lines are LIBSVM's. If that is expected, labels alone will do.
func (s Sample) IsLIBSVM(expected bool) bool {
	pairs := s.count(func(line []byte) bool {
		first, _ := token(line, 0, len(line))
		if _, stop := token(line, first, len(line)); bytes.IndexByte(line[first:stop], ':') < 0 {
			return labelledPairs().Match(line) && len(bytes.Trim(line[first:stop], "0123456789+-.,eEnNaAiIfF")) == 0 &&
				!endsInDate().Match(line[first:stop]) // before its time of day
		}
		return barePairs().Match(line)
	})
	alone := s.count(func(line []byte) bool { return isNumber(bytes.TrimSpace(line)) })
	if expected {
		return len(s) > 0 && (pairs+alone)*2 >= len(s)
	}
	return pairs > 0 && (pairs+alone)*2 >= len(s) && s.count(timeOfDay().Match) < pairs
}

var (
	triples   = lazy.Regexp(`^\s*([-+.\deE]+\s+)?\d+:\d+:[-+.\deE]+(\s+\d+:\d+:|\s*$|\s*#)`)
	onlyTimes = lazy.Regexp(`^\s*(\S+\s+)?(\d\d?:[0-5]\d:[0-5]\d(\.\d+)?(\s+|$))+$`)
)

// IsLIBFFM reports whether most lines are libffm's. If that is expected, they may all look like times of day.
func (s Sample) IsLIBFFM(expected bool) bool {
	n := s.count(triples().Match)
	return n > 0 && n*2 >= len(s) && (expected || s.count(onlyTimes().Match)*2 < n)
}

// IsFastText reports whether most lines have a label, or any has if that is expected.
func (s Sample) IsFastText(expected bool) bool {
	n := s.count(func(line []byte) bool {
		at, stop := findLabel(line, 0, len(line))
		return at >= 0 && (expected || !bytes.ContainsAny(line[at:stop-1], ",;")) // else a cell of CSV
	})
	return n > 0 && (expected || n*2 >= len(s))
}

var (
	vwHead  = lazy.Regexp(`^\s*([^\s|]+(\s+[-+.\d][^\s|]*)*(\s+'[^\s|]*\s*|\s+[^\s|]+|\s*))?\|`)
	vwValue = lazy.Regexp(`\|.*\s[^\s:|]+:-?\.?\d[-+.\de]*(\s|$)`)
)

// HasHeader reports whether the first line is names between pipes, one of them among those given.
func (s Sample) HasHeader(names []string) bool {
	if len(s) == 0 {
		return false
	}
	cells := strings.Split(table.Key(string(s[0])), "|")
	if isNumber([]byte(strings.TrimSpace(cells[0]))) || cells[0] == "" {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) == table.Key(name) })
	})
}

// IsVW distinguishes Vowpal Wabbit's lines from cells separated by pipes, and from text that has some.
func (s Sample) IsVW(expected bool) bool {
	const bar = "|"
	headed := s.count(func(line []byte) bool {
		head, _, _ := bytes.Cut(line, []byte(bar))
		cells := bytes.ContainsAny(head, ",;") && !isSpace(head[len(head)-1]) ||
			bytes.IndexByte(bytes.TrimSpace(head), '\t') >= 0
		return !cells && vwHead().Match(line)
	})
	if headed == 0 || headed*3 < len(s)*2 && (headed*2 < len(s) || s.count(vwValue().Match) == 0) {
		return false
	}
	if expected {
		return true
	}
	numbered := s.count(func(line []byte) bool {
		at, stop := token(line, 0, len(line))
		return isNumber(line[at:stop]) && stop < len(line)
	})
	bars := bytes.Count(s[0], []byte(bar))
	even := s.count(func(line []byte) bool { return bytes.Count(line, []byte(bar)) == bars }) == len(s)
	padded := s.count(func(line []byte) bool { return bytes.Count(line, []byte(" | ")) == bars }) == len(s)
	values := s.count(vwValue().Match)*2 >= len(s)
	switch {
	case even && padded && bars > 1: // nobody repeats the default namespace on every line
		return false
	case even && padded && numbered == len(s)-1 && len(s) > 2 &&
		startsLikeName(bytes.TrimSpace(s[0])) && !vwValue().Match(s[0]):
		return false // a header above numbers
	}
	spaced := s.count(func(line []byte) bool {
		at := bytes.IndexByte(line, '|')
		return at > 0 && isSpace(line[at-1]) || at == 0 && bytes.IndexByte(line, ' ') > 0
	})
	return values && s.count(timeOfDayCell().Match) == 0 || spaced*2 >= len(s) ||
		numbered*2 >= len(s) && s.count(featuresFollow().Match)*2 >= len(s)
}

var (
	timeOfDayCell  = lazy.Regexp(`\d[-/.]\d+[-/.]\d+ \d\d?:[0-5]\d`)
	featuresFollow = lazy.Regexp(`^[^|]*(\|[^\s|]* [^|]*)+$`)
)
