package export

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/export/onnx"
)

// This file follows a pipeline in ONNX's operations.

// features is one term in every row, in one of two forms. With an index, a row has one key, or
// none if the index is the number of keys, and values may be empty for 1. Without one, values
// has a number for each key.
type features struct {
	index, values onnx.Value
}

// maxSparseID bounds the width of the dense input that stands for a LIBSVM file's features.
const maxSparseID = 1 << 20

// input declares a column, or says why it cannot be one.
func (e *exporter) input(i int) (onnx.Value, error) {
	c := e.Pipeline.Columns[i]
	refuse := func(reason string) (onnx.Value, error) {
		return "", fmt.Errorf("ONNX cannot express column %s, which %s; train with --ignore %s, or score with covey serve", table.Quote(c.Name), reason, c.Name)
	}
	switch {
	case c.Kind == feature.Text:
		return refuse("is text")
	case c.Shape != nil:
		return e.flatten(e.Input(c.Name, onnx.Float, c.Shape...)), nil
	case c.Kind == feature.Sparse:
		width := 0
		for key := range e.keysOf(i) {
			id, err := strconv.Atoi(key)
			if err != nil || id < 0 || id >= maxSparseID || strconv.Itoa(id) != key {
				return refuse(fmt.Sprintf("holds sparse features that are not numbered from 0 to %d", maxSparseID-1))
			}
			width = max(width, id+1)
		}
		return e.Input(c.Name, onnx.Double, max(width, 1)), nil
	case c.Many && c.Kind == feature.Numeric:
		width := 0
		for key := range e.keysOf(i) {
			place, _ := binary.Uvarint([]byte(key))
			width = max(width, int(place)+1)
		}
		return e.Input(c.Name, onnx.Double, max(width, 1)), nil
	case c.Many:
		return refuse("has several values in a row")
	case c.Kind == feature.Numeric || c.Kind == feature.Date:
		for _, t := range e.termsOf[i] {
			if t.Parts[0].Column == i && t.Parts[0].Op == feature.Category {
				return "", fmt.Errorf("ONNX cannot express column %s, which has words such as %s among its %s; "+
					"empty those cells, train with --categorical %s, or score with covey serve", table.Quote(c.Name),
					table.Quote(t.Keys.At(0)), map[feature.Kind]string{feature.Numeric: "numbers", feature.Date: "dates"}[c.Kind],
					c.Name)
			}
		}
		if c.Kind == feature.Date {
			return e.date(i, e.Input(c.Name, onnx.Double, 1)), nil
		}
		return e.number(c, e.Input(c.Name, onnx.Double, 1)), nil
	case e.takesNumbers(i):
		return e.Input(c.Name, onnx.Double, 1), nil
	}
	return e.Input(c.Name, onnx.String, 1), nil
}

// number reads x as Column.Parse does: an infinity is an end of the range, and then comes rounding.
func (e *exporter) number(c *feature.Column, x onnx.Value) onnx.Value {
	for i, end := range c.Range {
		x = e.Op("Where", e.Op("Equal", x, e.doubles(math.Inf(2*i-1))), e.doubles(end), x)
	}
	if !c.Single {
		return x
	}
	size := e.Op("Abs", x)
	large := e.Op("Greater", size, e.doubles(feature.MinSingle))
	small := e.Op("Less", size, e.doubles(feature.MaxSingle))
	return e.Op("Where", e.Op("And", large, small), e.cast(e.cast(x, onnx.Float), onnx.Double), x)
}

// keysOf returns the keys that any term takes from a column.
func (e *exporter) keysOf(column int) map[string]bool {
	keys := map[string]bool{}
	for _, t := range e.termsOf[column] {
		for j := range t.Keys.Len() {
			for p, key := range t.SplitKey(t.Keys.At(j)) {
				if t.Parts[p].Column == column {
					keys[string(key)] = true
				}
			}
		}
	}
	return keys
}

// takesNumbers reports whether a column's categories are numerals that doubles tell apart. They
// match by value, which strings could not: 02134 is 2134.
func (e *exporter) takesNumbers(column int) bool {
	const exactDigits = 15
	if !e.Pipeline.Columns[column].ByValue {
		return false
	}
	numbers, known := e.numerals[column]
	if !known {
		numbers = true
		for key := range e.keysOf(column) {
			numbers = numbers && len(key) <= exactDigits
		}
		e.numerals[column] = numbers
	}
	return numbers
}

func (e *exporter) term(t *feature.Term) (features, error) {
	if len(t.Parts) == 1 {
		return e.part(&t.Parts[0], dict.NewIndex(t.Keys)), nil
	}
	keys, ids := make([]dict.Index, len(t.Parts)), make([][]uint32, t.Keys.Len())
	for j := range ids {
		for p, key := range t.SplitKey(t.Keys.At(j)) {
			ids[j] = append(ids[j], keys[p].Add(key))
		}
	}
	// The parts' indexes are the digits of one number.
	var indexes []onnx.Value
	var values onnx.Value
	combined, stride := make([]int64, len(ids)), int64(1)
	for p := range t.Parts {
		radix := int64(keys[p].Len() + 1)
		if e.Pipeline.Columns[t.Parts[p].Column].Many || stride > math.MaxInt64/radix {
			return features{}, fmt.Errorf("ONNX cannot express the cross %s, which has too many values; train without it", e.Pipeline.Title(t))
		}
		own := e.part(&t.Parts[p], &keys[p])
		if own.index == "" { // a number itself, whose one key every row has
			if values != "" {
				own.values = e.Op("Mul", values, own.values)
			}
			values, own.index = own.values, e.cast(e.Op("Less", own.values, own.values), onnx.Int64)
		}
		indexes = append(indexes, e.Op("Mul", own.index, e.integers(stride)))
		for j := range combined {
			combined[j] += int64(ids[j][p]) * stride
		}
		stride *= radix
	}
	for _, index := range indexes[1:] {
		indexes[0] = e.Op("Add", indexes[0], index)
	}
	return features{e.lookUp(indexes[0], onnx.NewTensor(combined), count(len(combined)), len(combined)), values}, nil
}

func count(n int) []int64 {
	list := make([]int64, n)
	for i := range list {
		list[i] = int64(i)
	}
	return list
}

func (e *exporter) lookUp(x onnx.Value, keys onnx.Tensor, indexes []int64, none int) onnx.Value {
	return e.OpWith("LabelEncoder", []onnx.Attribute{
		{Name: "keys_tensor", Value: keys}, {Name: "values_tensor", Value: onnx.NewTensor(indexes)},
		{Name: "default_tensor", Value: onnx.NewTensor([]int64{int64(none)})},
	}, x)
}

func (e *exporter) part(p *feature.Part, keys *dict.Index) features {
	c, x, n := e.Pipeline.Columns[p.Column], e.inputs[p.Column], keys.Len()
	switch {
	case c.Many || p.Op == feature.Linear:
		return features{values: e.values(p, keys)}
	case p.Op.OfDate():
		return features{index: e.partOfDate(p, keys)}
	case p.Op == feature.Bins || p.Op == feature.Log2:
		return features{index: e.intervals(p, keys)}
	case p.Op == feature.Exact || e.takesNumbers(p.Column):
		numbers := make([]float64, n)
		for j := range numbers {
			numbers[j], _ = table.ParseNumber(keys.At(j))
			if p.Op == feature.Exact {
				numbers[j] = p.Number(keys.At(j))
			}
		}
		return features{index: e.lookUp(x, onnx.NewTensor(numbers), count(n), n)}
	}
	return features{index: e.categories(p, keys)}
}

// values returns the numbers of a column that the keys name, with 0 for those missing.
func (e *exporter) values(p *feature.Part, keys *dict.Index) onnx.Value {
	x, places := e.inputs[p.Column], make([]int64, keys.Len())
	for j := range places {
		if place, _ := binary.Uvarint(keys.At(j)); p.Op == feature.Linear {
			places[j] = int64(place)
		} else {
			places[j], _ = strconv.ParseInt(string(keys.At(j)), 10, 64) // input checked them
		}
	}
	if e.Pipeline.Columns[p.Column].Many {
		x = e.cast(e.OpWith("Gather", axis(1), x, e.integers(places...)), onnx.Double)
	}
	present := e.Op("Equal", x, x)
	if len(p.Clip) == 2 {
		x = e.Op("Min", e.Op("Max", x, e.doubles(p.Clip[0])), e.doubles(p.Clip[1]))
	}
	if p.Spread != 0 {
		x = e.Op("Div", e.Op("Sub", x, e.doubles(p.Center)), e.doubles(p.Spread))
	}
	return e.Op("Where", present, x, e.doubles(0))
}

// intervals counts the edges that a number has reached, and asks the pipeline for each interval's key.
func (e *exporter) intervals(p *feature.Part, keys *dict.Index) onnx.Value {
	edges := append([]float64{-math.MaxFloat64}, p.Edges...)
	for j := 0; p.Op == feature.Log2 && j < keys.Len(); j++ {
		power := p.Number(keys.At(j))
		if power < 0 {
			edges = append(edges, math.Nextafter(2*power, 0), math.Nextafter(power, 0))
		} else {
			edges = append(edges, power, max(2*power, 0x1p-1022))
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	indexes := []int64{int64(keys.Len())} // NaN reaches no edge
	for _, edge := range edges {
		key, _ := p.Key(e.Pipeline.Columns[p.Column], &feature.Value{Number: edge}, nil)
		if j := keys.Find(key); j >= 0 {
			indexes = append(indexes, int64(j))
		} else {
			indexes = append(indexes, indexes[0])
		}
	}
	reached := e.cast(e.Op("GreaterOrEqual", e.inputs[p.Column], e.doubles(edges...)), onnx.Int64)
	return e.Op("Gather", e.integers(indexes...), e.Op("ReduceSum", reached, e.integers(1)))
}
