package score

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/model"
)

// bestRows keeps the lines of each group's best rows.
type bestRows struct {
	column  namedColumn
	top     int
	grades  []float64
	batches []bestBatch

	keys   dict.Index
	groups []bestOfGroup
}

type bestBatch struct {
	grouped
	ends []int // of the rows' lines
}

type bestOfGroup struct {
	lines   []bestLine
	trimmed bool // the first lines are the top ones, in order
}

type bestLine struct {
	merit float64
	text  string
}

func newBestRows(p *Pass, o PredictOptions) (*bestRows, error) {
	if o.Top == 0 {
		return nil, usage.Errorf("--group needs --top, to say how many rows of each group to keep")
	}
	b := &bestRows{column: namedColumn{name: o.Group, flag: "--group"}, top: o.Top}
	b.batches = make([]bestBatch, len(p.Scorers))
	var err error
	b.grades, err = grades(p.model)
	return b, err
}

// add takes a row on one of the goroutines. Its line ends at an offset in those of its batch.
func (b *bestRows) add(worker int, key []byte, p model.Prediction, end int) {
	batch := &b.batches[worker]
	batch.add(key, merit(p, b.grades))
	batch.ends = append(batch.ends, end)
}

// flush files the lines of a goroutine's batch under their groups.
func (b *bestRows) flush(worker int, text []byte) {
	batch, start := &b.batches[worker], 0
	for row, end := range batch.ends {
		id := int(b.keys.Add(batch.keys.At(row)))
		if id == len(b.groups) {
			b.groups = append(b.groups, bestOfGroup{})
		}
		g := &b.groups[id]
		if merit := batch.merits[row]; !g.trimmed || merit > g.lines[b.top-1].merit {
			g.lines = append(g.lines, bestLine{merit, string(text[start:end])})
		}
		if len(g.lines)/2 == b.top {
			g.trim(b.top)
		}
		start = end
	}
	*batch = bestBatch{grouped{merits: batch.merits[:0]}, batch.ends[:0]}
}

// trim keeps the best lines. Of equal ones, the earlier come first.
func (g *bestOfGroup) trim(top int) {
	slices.SortStableFunc(g.lines, func(a, b bestLine) int { return cmp.Compare(b.merit, a.merit) })
	g.lines, g.trimmed = slices.Delete(g.lines, min(top, len(g.lines)), len(g.lines)), true
}

// write writes the groups in the order of their first rows, and returns the number of lines.
func (b *bestRows) write(w io.Writer) (lines int64, err error) {
	buffered := bufio.NewWriter(w)
	for _, g := range b.groups {
		g.trim(b.top)
		for _, line := range g.lines {
			_, _ = buffered.WriteString(line.text) // Flush returns the error
		}
		lines += int64(len(g.lines))
	}
	return lines, buffered.Flush()
}
