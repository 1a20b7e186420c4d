// Package sketch makes a stand-in for a dataset, from which much the same features follow, but which
// has no value that only one row has. Its summaries can be told to those who must not see the rows.
package sketch

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
)

// MinCount is the fewest rows that must hold a value for it to be kept.
const MinCount = 2

// Column gives each value of a dataset's column the cells that stand in for it.
type Column struct {
	// Total counts the values or words of all rows, and Kept those that have a stand-in.
	Kept, Total int64

	index int
	words bool
	texts *dict.List
	cells []uint32 // of texts
	ends  []int    // by value, in cells
}

// replace makes a column with one stand-in for each value, or none where that is empty.
func replace(index int, values *dict.Counted, standIn func(id int) []byte) *Column {
	c := &Column{index: index, texts: new(dict.List), ends: make([]int, values.Len())}
	for id := 1; id < values.Len(); id++ {
		if text := standIn(id); len(text) > 0 {
			c.cells, c.Kept = append(c.cells, uint32(c.texts.Len())), c.Kept+values.Counts[id]
			c.texts.Append(text)
		}
		c.ends[id], c.Total = len(c.cells), c.Total+values.Counts[id]
	}
	return c
}

// Frequent keeps the values that occur so many times.
func Frequent(index int, values *dict.Counted, least int64) *Column {
	return replace(index, values, func(id int) []byte {
		if values.Counts[id] < least {
			return nil
		}
		return values.At(id)
	})
}

// Numbers keeps the numbers that occur twice. It sorts the others and gives each pair their mean,
// which leaves the column's mean and quantiles about as they were.
func Numbers(index int, values *dict.Counted) *Column {
	column, numbers := feature.Column{Kind: feature.Numeric}, slices.Repeat([]float64{math.NaN()}, values.Len())
	var rare []int
	spare := math.NaN() // for a number without a partner
	for id := values.Len() - 1; id > 0; id-- {
		var v feature.Value
		if present, _ := column.Parse(values.At(id), &v); !present {
			continue
		}
		if numbers[id] = v.Number; values.Counts[id] < MinCount {
			rare = append(rare, id)
		} else {
			spare = v.Number
		}
	}
	slices.SortFunc(rare, func(a, b int) int { return cmp.Compare(numbers[a], numbers[b]) })
	for pair := range slices.Chunk(rare, 2) {
		if a, b := numbers[pair[0]], numbers[pair[len(pair)-1]]; len(pair) == 2 {
			if spare = a/2 + b/2; a == math.Trunc(a) && b == math.Trunc(b) {
				spare = math.RoundToEven(spare)
			}
		}
		for _, id := range pair {
			numbers[id] = spare
		}
	}
	var text []byte
	return replace(index, values, func(id int) []byte {
		if text = text[:0]; !math.IsNaN(numbers[id]) {
			text = table.AppendNumber(text, numbers[id], 64)
		}
		return text
	})
}

// Dates keeps only what features are made of: the hour, the weekday and the month.
func Dates(index int, values *dict.Counted, column *feature.Column) *Column {
	var text []byte
	return replace(index, values, func(id int) []byte {
		var v feature.Value
		if present, _ := column.Parse(values.At(id), &v); !present || v.Text != nil {
			return nil
		}
		at := time.Date(2001, time.Month(max(v.Date.Month, 1)), 1, max(v.Date.Hour, 0), 0, 0, 0, time.UTC)
		layout := time.DateTime
		if v.Date.Month < 0 {
			layout = time.TimeOnly
		} else if v.Date.Hour < 0 {
			layout = time.DateOnly
		}
		text = at.AddDate(0, 0, (v.Date.Weekday+8-int(at.Weekday()))%7).AppendFormat(text[:0], layout)
		return text
	})
}

// Words makes a text a list of its words and runs of words, of those that so many rows have.
func Words(index int, values *dict.Counted, ngrams int, least int64) *Column {
	var keys dict.Index
	var tokenizer token.Tokenizer
	var rows []int64 // by key
	var latest []int // by key, the last value that had it
	c := &Column{index: index, words: true, texts: &keys.List, ends: make([]int, values.Len())}
	for id := 1; id < values.Len(); id++ {
		joined, ends := tokenizer.Split(values.At(id))
		start := int32(0)
		for i := range ends {
			for _, end := range ends[i:min(len(ends), i+ngrams)] {
				key := keys.Add(joined[start:end])
				if int(key) == len(rows) {
					rows, latest = append(rows, 0), append(latest, 0)
				}
				if latest[key] != id {
					rows[key], latest[key], c.cells = rows[key]+values.Counts[id], id, append(c.cells, key)
				}
			}
			start = ends[i] + 1
		}
		c.ends[id] = len(c.cells)
	}
	all, from := c.cells, 0
	c.cells = c.cells[:0]
	for id, to := range c.ends {
		for _, key := range all[from:to] {
			if c.Total += values.Counts[id]; rows[key] >= least {
				c.cells, c.Kept = append(c.cells, key), c.Kept+values.Counts[id]
			}
		}
		from, c.ends[id] = to, len(c.cells)
	}
	return c
}

// Source yields the stand-in's rows. It has all of the dataset's columns, empty unless they are given.
func Source(set *colstore.Dataset, columns []*Column) table.Source {
	return source{set, set.Source(nil), columns}
}

type source struct {
	set     *colstore.Dataset
	empty   table.Source
	columns []*Column
}

func (s source) Next(b *table.Batch) error {
	if err := s.empty.Next(b); err != nil {
		return err
	}
	b.Origin = table.Origin{Path: "a node's summary", Unit: "row"} // other nodes are told of a bad row
	var chunk colstore.Chunk
	for _, c := range s.columns {
		if err := s.set.Reader(c.index).Read(b.Index, &chunk); err != nil {
			return err
		}
		out := &b.Columns[c.index]
		if c.words {
			out.Form = table.List
		}
		for cell, id := range chunk.IDs {
			if id == 0 {
				continue
			}
			for _, text := range c.cells[c.ends[id-1]:c.ends[id]] {
				out.Cells, out.Rows = append(out.Cells, b.AddText(c.texts.At(int(text)))), append(out.Rows, uint32(chunk.Row(cell)))
				if out.Form == table.Sparse {
					out.Values = append(out.Values, chunk.Values.At(cell))
				}
			}
		}
	}
	b.Pad()
	return nil
}
