package featurize

import (
	"cmp"
	"sort"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
)

// Glance is a few of one rank's rows as a linear model sees them, with a byte for each of some columns.
type Glance struct {
	Columns         [][]byte
	Scores          [][]float32 // by output, in the solver's units
	Labels, Weights []float32
}

// Glance returns at most about so many rows and columns, from a few groups. It needs no dataset and no other rank.
func (d *Design) Glance(t *Target, weights []float64, rowWeights matrix.Floats, rows, columns int) (*Glance, error) {
	const mostGroups = 4
	inputs := d.byteInputs(columns)
	g := &Glance{Columns: make([][]byte, len(inputs)), Scores: make([][]float32, t.Loss.Outputs)}
	if len(inputs) == 0 {
		return g, nil
	}
	tables, groups := d.tables(t, weights), min(len(d.Matrix.Rows), mostGroups)
	var w scratch
	for i := range groups {
		group := i * len(d.Matrix.Rows) / groups
		scores, scoresErr := d.score(&w, tables, group)
		labels, labelsErr := t.Labels.Read(group, &w.buffers[2])
		values, err := rowWeights.Read(group, &w.buffers[3])
		if err := cmp.Or(scoresErr, labelsErr, err); err != nil {
			return nil, err
		}
		var chosen []int
		for k := range min(len(labels), rows/groups) {
			chosen = append(chosen, k*len(labels)/min(len(labels), rows/groups))
		}
		for _, row := range chosen {
			g.Labels, g.Weights = append(g.Labels, labels[row]), append(g.Weights, kernel.Values[float32](values).At(row))
			for k := range scores {
				g.Scores[k] = append(g.Scores[k], scores[k][row])
			}
		}
		for k, in := range inputs {
			codes, err := in.group.Read(group, &w.buffers[0])
			if err != nil {
				return nil, err
			}
			for _, row := range chosen {
				g.Columns[k] = append(g.Columns[k], in.byteOf[kernel.View[uint16](codes.Bytes)[row]])
			}
		}
	}
	return g, nil
}

// byteInput gives a byte to each code of a one-hot group.
type byteInput struct {
	group  *matrix.OneHotGroup
	byteOf []uint8
}

// byteInputs returns at most so many: a number's finest bin, a part of a date, or one of few categories.
func (d *Design) byteInputs(most int) (inputs []byteInput) {
	const fewCategories = 32
	termAt := map[int]*termData{}
	for _, t := range d.terms {
		if len(t.slots) > 0 && len(t.Parts) == 1 {
			termAt[int(t.slots[0])] = t
		}
	}
	for _, group := range d.Matrix.OneHot {
		byColumn := map[int]int{} // the inputs of numbers
		for _, layer := range group.Layers {
			t := termAt[layer.First]
			if t == nil || group.Wide() {
				continue
			}
			p := &t.Parts[0]
			at, known := byColumn[p.Column]
			switch {
			case p.Op != feature.Bins && !p.Op.OfDate() && (p.Op != feature.Category || layer.Count > fewCategories):
				continue
			case p.Op == feature.Bins && known:
			case len(inputs) == most:
				continue
			default:
				at, inputs = len(inputs), append(inputs, byteInput{group, make([]uint8, group.Codes)})
			}
			if p.Op == feature.Bins {
				byColumn[p.Column] = at
			}
			bytes := d.bytesOfFeatures(t)
			for code, old := range inputs[at].byteOf {
				if j, _ := layer.At(code); j >= 0 {
					inputs[at].byteOf[code] = max(old, bytes[j])
				}
			}
		}
	}
	return inputs
}

// bytesOfFeatures returns one above 0 for each of a term's features. That of a bin tells where it starts among the
// column's finest bins.
func (d *Design) bytesOfFeatures(t *termData) []uint8 {
	p, bytes := &t.Parts[0], make([]uint8, t.Keys.Len())
	finest := p.Edges
	for _, other := range d.terms {
		if q := &other.Parts[0]; q.Column == p.Column && len(q.Edges) > len(finest) {
			finest = q.Edges
		}
	}
	for j := range bytes {
		switch key := t.Keys.At(j); p.Op {
		case feature.Bins:
			start := p.Bounds(key)[0]
			bytes[j] = 1 + uint8(min(sort.Search(len(finest), func(i int) bool { return finest[i] > start }), 254))
		case feature.Category:
			bytes[j] = 1 + uint8(j)
		default:
			bytes[j] = 1 + key[0]
		}
	}
	return bytes
}
