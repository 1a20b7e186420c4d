// Package drift describes the rows that a model was trained on, and tells when other rows are unlike them.
//
// Every check compares two means of a number from 0 to 1 in each row, most often a share of the rows. So one bound
// on chance, Chernoff's, holds for all of them at any number of rows.
package drift

import (
	"math"
	"slices"
)

// Profile describes a sample of the training rows. It holds nothing of a single row: a value is named only if
// several rows have it, and the edges of histograms are round numbers that many rows decide.
type Profile struct {
	Rows    int      `json:"rows"`    // of the sample
	Total   int64    `json:"total"`   // that it stands for
	Columns []Column `json:"columns"` // as in the pipeline
	Scores  *Outcome `json:"scores,omitempty"`
	Label   *Outcome `json:"label,omitempty"`
}

// Column is the profile of a column.
type Column struct {
	Filled int `json:"filled"` // the rows that are not empty
	// Numbers has one number of each row: see cell.
	Numbers *Histogram `json:"numbers,omitempty"`
	// Values are the most common categories, words or sparse features.
	Values []Value `json:"values,omitempty"`
	// Fringe is the rows of the Values that would not be named with one row, or one run, less.
	// As many new rows have other values.
	Fringe int `json:"fringe,omitempty"`
	// Unseen is the share of new rows' values that will be neither among Values nor features.
	Unseen float64 `json:"unseen,omitempty"`
	// Run is how many neighbouring rows say as much as one, if that is over 1.
	Run float64 `json:"run,omitempty"`
	// MovesOn is set for times and counters, whose new values are expected to be higher.
	MovesOn bool `json:"moves_on,omitempty"`
}

// mostValues is how many a column names.
const mostValues = 24

// Value is a key with the number of rows that have it.
type Value struct {
	Key     string     `json:"key"`
	Rows    int        `json:"rows"`
	Numbers *Histogram `json:"numbers,omitempty"` // of a sparse feature whose value varies
}

// Histogram counts numbers by how many edges are not above them. The first and last edges bound the usual range.
type Histogram struct {
	Edges  []float64 `json:"edges"`
	Counts []int     `json:"counts"`
}

// Outcome describes labels or predictions: the share or the probability of some classes, or a number.
type Outcome struct {
	Rows  float64 `json:"rows"` // of equal weight that would say as much
	Means []Mean  `json:"means"`
	Run   float64 `json:"run,omitempty"`
	// Values has the numbers, or the probabilities of the positive or the predicted class. A number outside its
	// range counts as the nearer end.
	Values *Histogram `json:"values,omitempty"`
}

// Mean is that of a class, or of a number.
type Mean struct {
	Class     int     `json:"class"` // −1 for a number
	Mean      float64 `json:"mean"`
	Deviation float64 `json:"deviation"`
}

// Fits reports whether a profile from a file can be used with a model of so many columns and classes.
func (p *Profile) Fits(columns, classes int) bool {
	for _, c := range p.Columns {
		invalid := func(v Value) bool { return !v.Numbers.valid() }
		if !c.Numbers.valid() || len(c.Values) > mostValues || slices.ContainsFunc(c.Values, invalid) {
			return false
		}
	}
	return len(p.Columns) == columns && p.Rows > 0 && p.Scores.fits(classes) && p.Label.fits(classes)
}

func (h *Histogram) valid() bool {
	if h == nil {
		return true
	}
	distinct := len(slices.Compact(slices.Clone(h.Edges))) == len(h.Edges)
	return len(h.Edges) >= 2 && len(h.Counts) == len(h.Edges)+1 && slices.IsSorted(h.Edges) && distinct
}

func (o *Outcome) fits(classes int) bool {
	if o == nil {
		return true
	}
	misfit := func(m Mean) bool { return m.Class >= classes || (m.Class < 0) != (classes == 0) }
	return len(o.Means) > 0 && o.Values.valid() && !slices.ContainsFunc(o.Means, misfit) && (classes > 0 || o.Values != nil)
}

// bounds returns the range in which an outcome's values are taken to lie.
func (o *Outcome) bounds() (low, high float64) {
	if len(o.Means) == 0 || o.Means[0].Class >= 0 {
		return 0, 1
	}
	return o.Values.Edges[0], o.Values.Edges[len(o.Values.Edges)-1]
}

func (o *Outcome) clip(x float64) float64 {
	low, high := o.bounds()
	return math.Max(low, math.Min(x, high))
}
