package sheet

import (
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
)

// Missing reports whether a cell is empty or a usual way to say "no value", such as n/a.
func (s *Sheet) Missing(row, column int) bool { return table.IsMissing([]byte(s.Rows[row][column])) }

// Number reads a cell that holds a finite number and nothing else.
func (s *Sheet) Number(row, column int) (float64, error) {
	x, words, err := s.Quantity(row, column)
	if err == nil && words != "" {
		return 0, s.notNumber(row, column)
	}
	return x, err
}

var (
	quantity = lazy.Regexp(`^((?:\p{Sc}|[A-Z]{1,2}\p{Sc}|[A-Z]{3} )?) ?([-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)[\s\p{Zs}]*((?:[\pL\p{Sc}%/(].*)?)$`)
	// These have commas between thousands, points between thousands, and either kind of comma.
	commaGroups = lazy.Regexp(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	pointGroups = lazy.Regexp(`^[-+]?[1-9]\d{0,2}(\.\d{3})+,\d+$`)
	ambiguous   = lazy.Regexp(`^[-+]?[1-9]\d{0,2},\d{3}$`)
)

// Quantity reads a cell that starts with a number, or with a currency and a number, and returns
// the rest: "16 vCPUs" is 16 and "vCPUs", and "$0.68 hourly" is 0.68 and "$ hourly". It is for the
// caller to check that unit.
func (s *Sheet) Quantity(row, column int) (x float64, words string, err error) {
	cell := s.Rows[row][column]
	m := quantity().FindStringSubmatch(cell)
	if m == nil {
		return 0, "", s.notNumber(row, column)
	}
	digits := m[2]
	switch {
	case ambiguous().MatchString(digits):
		return 0, "", s.Errorf(row, column, "%s could have decimals or a thousands separator; write it without a comma", table.Quote(cell))
	case commaGroups().MatchString(digits):
		digits = strings.ReplaceAll(digits, ",", "")
	case pointGroups().MatchString(digits):
		digits = strings.ReplaceAll(digits, ".", "")
	}
	x, ok := table.ParseNumber([]byte(strings.Replace(digits, ",", ".", 1)))
	if !ok {
		return 0, "", s.notNumber(row, column)
	}
	return x, strings.TrimSpace(strings.TrimSpace(m[1]) + " " + m[3]), nil
}

func (s *Sheet) notNumber(row, column int) error {
	if cell := s.Rows[row][column]; cell != "" {
		return s.Errorf(row, column, "%s is not a number; correct it", table.Quote(cell))
	}
	return s.Errorf(row, column, "the cell is empty; fill in a number")
}
