package model

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	goimage "image"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/base/raster"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// This file reads a list of numbers, a PNG or JPEG file or a Go image as an image, whose column is
// sparse and names pixels by index.

// image is the scratch for one.
type image struct {
	values  []float64
	lengths []int // of the lists at each depth
	deepest int   // the depth of the numbers
	names   []byte
	shades  []byte // of an image that was resized
}

// takesImage reports whether a place is a whole column of images.
func (m *Model) takesImage(p place) bool {
	c := m.Pipeline.Columns[p.column]
	return p.key == nil && c.Shape != nil && c.Kind == feature.Sparse
}

// isObject reports whether a value is a map, which names its pixels itself.
func isObject(value any) bool { return reflect.Indirect(reflect.ValueOf(value)).Kind() == reflect.Map }

func (s *Scorer) addImageValue(column int, value any) error {
	v := reflect.Indirect(reflect.ValueOf(value))
	if !v.IsValid() || v.Kind() == reflect.Slice && v.IsNil() || v.Kind() == reflect.String && v.Len() == 0 {
		return nil
	}
	switch value := value.(type) {
	case goimage.Image:
		return s.addResized(column, func(dst []byte, shape raster.Shape) ([]byte, error) {
			return raster.Append(dst, value, shape)
		})
	case string:
		return s.addBase64(column, value)
	case []byte:
		if raster.IsFile(value) {
			// Bare pixels, if there are as many as the model takes, can start like a file by chance.
			if err := s.addImageFile(column, value); err == nil || len(value) != s.model.pixelCount(column) {
				return err
			}
		}
	}
	g := &s.image
	g.values, g.lengths, g.deepest = g.values[:0], g.lengths[:0], -1
	if err := g.collect(v, 0); err != nil {
		return err
	}
	if err := s.model.checkSides(column, g.lengths); err != nil {
		return err
	}
	return s.addImage(column)
}

// checkSides refuses lists of lists that do not have the shape of a column's images.
func (m *Model) checkSides(column int, sides []int) error {
	if shape := m.Pipeline.Columns[column].Shape; len(sides) > 1 && !sameSides(sides, shape) {
		return fmt.Errorf("the image has the shape %v, but the model was trained on %v", sides, shape)
	}
	return nil
}

// checkNesting is checkSides for a row of a batch.
func (m *Model) checkNesting(column int, cells *table.Column, row int) error {
	i, nested := slices.BinarySearchFunc(cells.Nestings, row, func(n table.Nesting, row int) int { return n.Row - row })
	switch {
	case !nested:
		return nil
	case cells.Nestings[i].Ragged:
		return errRagged
	}
	return m.checkSides(column, cells.Nestings[i].Sides)
}

// addBase64 takes a file in base64, bare or as a data URL.
func (s *Scorer) addBase64(column int, text string) error {
	if _, data, found := strings.Cut(text, ";base64,"); found {
		text = data
	}
	file, err := base64.RawStdEncoding.DecodeString(standardBase64.Replace(text))
	if err != nil || !raster.IsFile(file) {
		return errors.New("an image is a list of numbers, or a PNG or JPEG file in base64")
	}
	return s.addImageFile(column, file)
}

var standardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "")

func (s *Scorer) addImageFile(column int, file []byte) error {
	return s.addResized(column, func(dst []byte, shape raster.Shape) ([]byte, error) {
		return raster.AppendFile(context.Background(), dst, file, shape)
	})
}

// addResized gives the row the bytes that resize appends for the column's shape.
func (s *Scorer) addResized(column int, resize func(dst []byte, shape raster.Shape) ([]byte, error)) (err error) {
	g, sides := &s.image, s.model.Pipeline.Columns[column].Shape
	shape, ok := raster.ShapeOf(sides)
	if !ok {
		return fmt.Errorf("the model's images have the shape %v, which is not grey or colour; give a list of numbers", sides)
	}
	g.shades, err = resize(g.shades[:0], shape)
	if err != nil {
		return err
	}
	g.values = g.values[:0]
	for _, shade := range g.shades {
		g.values = append(g.values, float64(shade)/255)
	}
	return s.addImage(column)
}

func (m *Model) pixelCount(column int) int { return table.Pixels(m.Pipeline.Columns[column].Shape) }

// sameSides compares shapes without their sides of length 1.
func sameSides(a, b []int) bool {
	one := func(side int) bool { return side == 1 }
	return slices.Equal(a, b) ||
		slices.Equal(slices.DeleteFunc(slices.Clone(a), one), slices.DeleteFunc(slices.Clone(b), one))
}

var errRagged = errors.New("the image's lists differ in length or depth")

func (g *image) collect(v reflect.Value, depth int) error {
	const maxDepth = 16
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Array {
		if depth == len(g.lengths) {
			g.lengths = append(g.lengths, v.Len())
		}
		if g.lengths[depth] != v.Len() || depth == maxDepth {
			return errRagged
		}
		for i := range v.Len() {
			if err := g.collect(v.Index(i), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	x, ok := pixelOf(v)
	if !ok {
		return notAPixel(len(g.values))
	}
	if g.deepest >= 0 && g.deepest != depth {
		return errRagged
	}
	g.values, g.deepest = append(g.values, x), depth
	return nil
}

// pixelOf reads a Go byte as an IDX file's, and any other number as it is.
func pixelOf(v reflect.Value) (float64, bool) {
	switch {
	case v.Kind() == reflect.Uint8:
		return float64(v.Uint()) / 255, true
	case v.CanUint():
		return float64(v.Uint()), true
	case v.CanInt():
		return float64(v.Int()), true
	case v.CanFloat():
		return v.Float(), !notFinite(v.Float())
	case v.IsValid() && v.Type() == reflect.TypeFor[json.Number]():
		return table.ParseNumber(feature.View(v.String()))
	}
	return 0, false
}

func notAPixel(i int) error {
	return fmt.Errorf("pixel %d is not a finite number; an image is a list of numbers", i)
}

func (s *Scorer) addImageCells(column int, b *table.Batch, cells []table.Span) error {
	if len(cells) == 1 && cells[0].Start == cells[0].End {
		return nil
	}
	s.image.values = s.image.values[:0]
	for i, cell := range cells {
		x, ok := table.ParseNumber(b.Cell(cell))
		if !ok && len(cells) == 1 {
			return s.addBase64(column, string(b.Cell(cell)))
		} else if !ok {
			return notAPixel(i)
		}
		s.image.values = append(s.image.values, x)
	}
	return s.addImage(column)
}

// addImage gives the row the values collected, without the zeros, as an IDX file does.
func (s *Scorer) addImage(column int) error {
	g, shape, pixels := &s.image, s.model.Pipeline.Columns[column].Shape, s.model.pixelCount(column)
	if len(g.values) != pixels {
		return fmt.Errorf("the image has %d numbers, but the model was trained on images of the shape %v, "+
			"which have %d", len(g.values), shape, pixels)
	}
	g.names = g.names[:0]
	for i, x := range g.values {
		if x != 0 {
			start := len(g.names)
			g.names = strconv.AppendInt(g.names, int64(i), 10)
			if err := s.addFeature(column, g.names[start:], x); err != nil {
				return err
			}
		}
	}
	return nil
}

// addFeature gives a sparse column a named number, which must be in range if it is a pixel.
func (s *Scorer) addFeature(column int, name []byte, x float64) error {
	if isLarge(x) && s.model.takesImage(place{column: column}) && !s.model.knowsLargePixels(column) {
		return fmt.Errorf("pixel %s is %v, but the model takes pixels from 0 to 1; divide bytes by 255", name, x)
	}
	return s.row.Add(column, name, x)
}

// knowsLargePixels reports whether training is known to have met pixels beyond ±1, as an IDX file
// of other numbers than bytes can have. A net also records that in its scales, as in version 1.
func (m *Model) knowsLargePixels(column int) bool {
	if m.Training.LargePixels {
		return true
	}
	n, ok := m.Predictor.(*Network)
	return ok && len(n.Scales) > 0 && slices.ContainsFunc(m.Pipeline.Terms, func(t *feature.Term) bool {
		return t.Parts[0].Column == column &&
			slices.ContainsFunc(n.Scales[t.First:][:t.Keys.Len()], func(x float32) bool { return x < 1 })
	})
}

// HasLargePixels reports whether some image of a sample has a number beyond ±1.
func HasLargePixels(sample *table.Sample) bool {
	if !slices.ContainsFunc(sample.Fields, func(f table.Field) bool { return f.Shape != nil }) {
		return false
	}
	for b := range sample.Batches() {
		for _, c := range b.Columns {
			if c.Shape != nil && slices.ContainsFunc(c.Values, isLarge) {
				return true
			}
		}
	}
	return false
}

func isLarge(pixel float64) bool { return math.Abs(pixel) > 1 }
