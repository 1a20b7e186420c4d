package drift

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Findings returns the checks that have moved. It leaves out a column's distribution if its range or its unseen
// values already say so.
func Findings(checks []Check) (found []Check) {
	for _, c := range checks {
		last := len(found) - 1
		said := last >= 0 && found[last].Column == c.Column && found[last].Kind != Empty
		if c.Moved && (c.Kind != Distribution || !said) {
			found = append(found, c)
		}
	}
	return found
}

// Warnings describes some findings: that of the scores, and the largest of the others in their order.
func Warnings(found []Check) (warnings []string) {
	const most = 10
	bySize := slices.Clone(found)
	slices.SortStableFunc(bySize, func(a, b Check) int { return cmp.Compare(b.size, a.size) })
	bySize = slices.DeleteFunc(bySize, func(c Check) bool { return c.Kind == Scores })
	var others []string
	for _, c := range found {
		if c.Kind == Scores || slices.Contains(bySize[:min(most, len(bySize))], c) {
			warnings = append(warnings, c.String())
		} else {
			others = append(others, c.Column)
		}
	}
	if others = slices.Compact(others); len(others) > 0 {
		warnings = append(warnings, fmt.Sprintf("also unlike training: %s, %s",
			plural.Count(len(others), "column"), feature.QuoteList(others)))
	}
	return warnings
}

// String says what has moved.
func (c Check) String() string {
	s, column := c.subject, "column "+table.Quote(c.Column)
	now, before := percent(c.Now), percent(c.Training)
	switch {
	case c.Kind == Scores && s.key == "":
		return fmt.Sprintf("the scores have moved: the mean prediction is %s, and was %s in training",
			number(c.Now), number(c.Training))
	case c.Kind == Scores:
		return fmt.Sprintf("the scores have moved: the mean probability of %s is %.3g, and was %.3g in training",
			table.Quote(s.key), c.Now, c.Training)
	case c.Kind == Empty:
		return fmt.Sprintf("%s is empty in %s of the rows, and was in %s in training", column, now, before)
	case c.Kind == Unseen:
		return fmt.Sprintf("%s has many unseen values: %s, where training suggests %s; check that it holds the same thing",
			column, now, before)
	case c.Kind == Range && s.source.Kind == feature.Date:
		return fmt.Sprintf("%s is out of range: %s %s, against %s in training", column, now, s, before)
	case c.Kind == Range && (s.source.shape != bag || s.ofKey):
		return fmt.Sprintf("%s is out of range: %s %s, against %s in training; check its unit", column, now, s, before)
	}
	return fmt.Sprintf("%s has moved: %s %s, against %s in training", column, now, s, before)
}

// String says what follows a share in a sentence.
func (s subject) String() string {
	key := table.Quote(s.key)
	switch {
	case s.part == ofRare:
		return "of its values are rare ones"
	case s.part == ofRisers:
		return "of its common values are " + key + " or others that have grown"
	case s.part == ofKey && s.source.shape == bag:
		return "of its cells have " + key
	case s.part == ofKey:
		return "of its values are " + key
	}
	edge := strconv.FormatFloat(s.edge, 'g', -1, 64)
	if s.edge > -1e15 && s.edge < 1e15 {
		edge = string(table.AppendNumber(nil, s.edge, 64))
	}
	side := map[part]string{below: "under ", from: "at least "}[s.part]
	switch {
	case s.ofKey:
		return "of the values of " + key + " are " + side + edge
	case s.source.Kind == feature.Date:
		return "of its dates are before " + time.Unix(int64(s.edge), 0).UTC().Format(time.DateOnly)
	case s.source.shape == vector:
		return "of its vectors have a mean of " + side + edge
	case s.source.shape == image:
		return "of its images have a sum of " + side + edge
	case s.source.Kind == feature.Text:
		return "of its cells have " + side + edge + " words"
	case s.source.shape == bag:
		return "of its cells have " + side + edge + " values"
	}
	return "of its values are " + side + edge
}

func percent(x float64) string {
	if x >= 0.0995 {
		return fmt.Sprintf("%.0f%%", 100*x)
	}
	return strconv.FormatFloat(feature.Rounded(100*x, 2), 'f', -1, 64) + "%"
}

func number(x float64) string { return string(table.AppendNumber(nil, feature.Rounded(x, 4), 64)) }
