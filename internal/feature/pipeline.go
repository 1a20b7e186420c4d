// Package feature is the pipeline that turns a row's cells into numbered features. Training and
// scoring both go through Column.Parse and Part.Key, or through tables made by those, so they cannot
// disagree. Row is the plain way, and Encoder the fast one.
package feature

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// Pipeline lists the columns that a model reads and the terms made from them. Features are
// numbered through the terms in order.
type Pipeline struct {
	Columns []*Column `json:"columns"`
	Terms   []*Term   `json:"terms"`

	indexOnce sync.Once
	indexes   []func() *dict.Index
	termsOf   [][]int // by column, the terms with keys whose first part reads it

	compileOnce sync.Once
	compiled    *compiled
}

// index returns, for each term, what gives its keys with a hash table. Only scoring needs those,
// and only of some terms. The pipeline must not change afterwards.
func (r *Pipeline) index() []func() *dict.Index {
	r.indexOnce.Do(func() {
		r.matchSpellings()
		r.termsOf = make([][]int, len(r.Columns))
		for i, t := range r.Terms {
			r.indexes = append(r.indexes, sync.OnceValue(func() *dict.Index { return dict.NewIndex(t.Keys) }))
			if t.Keys.Len() > 0 {
				r.termsOf[t.Parts[0].Column] = append(r.termsOf[t.Parts[0].Column], i)
			}
		}
	})
	return r.indexes
}

// Index returns the keys of one of its terms, to which a Row's keys are then matched in any spelling.
func (r *Pipeline) Index(t *Term) *dict.Index { return r.index()[slices.Index(r.Terms, t)]() }

// Knows reports whether a column has a feature of its own with the given key.
func (r *Pipeline) Knows(column int, key []byte) bool {
	c := r.compile()
	if i := c.laneOf[column]; i >= 0 && c.lanes[i].keys != nil {
		return c.lanes[i].keys.Find(key) >= 0
	}
	for i, t := range r.Terms {
		if len(t.Parts) == 1 && t.Parts[0].Column == column && r.index()[i]().Find(key) >= 0 {
			return true
		}
	}
	return false
}

// Term is a family of features, one for each of its keys.
type Term struct {
	Parts []Part `json:"parts"` // several for a cross
	// Coverage is the share of new rows' keys that training suggests will be among Keys.
	Coverage float64   `json:"coverage,omitempty"`
	Density  float64   `json:"density,omitempty"` // its keys in an average training row
	Keys     dict.List `json:"-"`
	IDF      []uint8   `json:"-"` // by key, under ByTFIDF
	First    int       `json:"-"` // the number of its first feature
}

// IsText reports whether the term is the words of one column.
func (t *Term) IsText() bool { return len(t.Parts) == 1 && t.Parts[0].Op == Words }

// NamesValuesOf reports whether the term's features are for particular values of a column, and so are absent
// for a new one.
func (t *Term) NamesValuesOf(column int) bool {
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Column == column && (p.Op == Category || p.Op == Exact) })
}

// Features returns the number of features.
func (r *Pipeline) Features() int {
	if len(r.Terms) == 0 {
		return 0
	}
	last := r.Terms[len(r.Terms)-1]
	return last.First + last.Keys.Len()
}

// Append adds a term whose keys are set.
func (r *Pipeline) Append(t *Term) {
	t.First = r.Features()
	r.Terms = append(r.Terms, t)
}

// AppendCopy appends a copy of another pipeline's term, given each column's index here by its index there.
func (r *Pipeline) AppendCopy(t *Term, moved map[int]int) {
	own := new(*t)
	own.Parts = slices.Clone(t.Parts)
	for i, p := range own.Parts {
		own.Parts[i].Column = moved[p.Column]
	}
	r.Append(own)
}

// Adopt appends copies of some terms of another pipeline, and of the columns that they read. It returns
// the new index of each such column, by its old one.
func (r *Pipeline) Adopt(other *Pipeline, terms []*Term) map[int]int {
	moved := map[int]int{}
	for _, term := range terms {
		for _, p := range term.Parts {
			if _, seen := moved[p.Column]; !seen {
				moved[p.Column] = len(r.Columns)
				r.Columns = append(r.Columns, new(*other.Columns[p.Column]))
			}
		}
		r.AppendCopy(term, moved)
	}
	return moved
}

// Column returns the index of a column, or -1.
func (r *Pipeline) Column(name string) int {
	key := table.Key(name)
	return slices.IndexFunc(r.Columns, func(c *Column) bool { return table.Key(c.Name) == key })
}

// Many reports whether a row can have several of the term's features.
func (r *Pipeline) Many(t *Term) bool {
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Op.OfText() || r.Columns[p.Column].Many })
}

// Weighted reports whether the term's features have values, which add up when a key repeats in a
// row. Other features are 1 where present, however often.
func (r *Pipeline) Weighted(t *Term) bool {
	return slices.ContainsFunc(t.Parts, func(p Part) bool { return p.Op == Linear || r.Columns[p.Column].Kind == Sparse })
}

// Title names a term by its columns, as --cross does.
func (r *Pipeline) Title(t *Term) string {
	names := make([]string, len(t.Parts))
	for i, p := range t.Parts {
		if names[i] = r.Columns[p.Column].Name; len(t.Parts) > 1 && p.Op.OfDate() {
			names[i] += "." + string(p.Op)
		}
	}
	return strings.Join(names, ":")
}

// Check prepares a pipeline that was read from a file, and refuses one that cannot be followed.
func (r *Pipeline) Check() error {
	for _, c := range r.Columns {
		if c == nil {
			return errors.New("a column is missing")
		}
		if opsOfKind[c.Kind] == nil {
			return fmt.Errorf("column %s has the unknown kind %s; upgrade Covey", table.Quote(c.Name), table.Quote(string(c.Kind)))
		}
		if c.Version != 0 && c.Version != Version {
			return fmt.Errorf("column %s is read by the unknown rules %d; upgrade Covey", table.Quote(c.Name), c.Version)
		}
		if table.Pixels(c.Shape) == 0 {
			return fmt.Errorf("column %s has images of the impossible shape %v", table.Quote(c.Name), c.Shape)
		}
		if c.Prepare() != nil {
			return fmt.Errorf("column %s has the unknown date format or time zone %s; upgrade Covey",
				table.Quote(c.Name), table.Quote(c.DateFormat+c.Timezone))
		}
	}
	for _, t := range r.Terms {
		if t == nil || len(t.Parts) == 0 || len(t.Parts) > MaxCrossed {
			return errors.New("a term has no parts, or crosses more columns than is possible; upgrade Covey")
		}
		for _, p := range t.Parts {
			if p.Column < 0 || p.Column >= len(r.Columns) || !slices.Contains(opsOfKind[r.Columns[p.Column].Kind], p.Op) || len(p.Edges) > 255 || p.Ngrams > MaxNgrams {
				return fmt.Errorf("the feature type %s is unknown; upgrade Covey", table.Quote(string(p.Op)))
			}
			if err := r.checkText(t, p); err != nil {
				return err
			}
		}
	}
	return nil
}

// CrossTitles returns the titles of the terms that have several parts.
func (r *Pipeline) CrossTitles() (titles []string) {
	for _, term := range r.Terms {
		if len(term.Parts) > 1 {
			titles = append(titles, r.Title(term))
		}
	}
	return titles
}
