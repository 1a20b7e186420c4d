package metric

import (
	"errors"
	"math"
	"unsafe"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/kernel"
)

// The encoding is for the ranks of one job, which run one version. It is not for files.
//
//	classes, each: name | task | optional | threshold | poisson | soft | huber delta | costs | class weights
//
// and then, twice if there are class weights:
//
//	rows | invalid rows | rows of each band | each sum: limbs, non-finite part
//	cells, each: actual, predicted, parts | scores | pairs

var errEncoding = errors.New("the encoded metrics are damaged")

// putArray appends the memory of values, which hold no pointers.
func putArray[T any](e *container.Encoder, values ...T) { e.Bytes(kernel.View[byte](values)) }

// getArray reads what putArray wrote.
func getArray[T any](d *container.Decoder) []T {
	data := d.Bytes()
	values := make([]T, len(data)/int(unsafe.Sizeof(*new(T))))
	d.Require(copy(kernel.View[byte](values), data) == len(data))
	return values
}

func getFloat(d *container.Decoder) float64 {
	if x := getArray[float64](d); d.Require(len(x) == 1) {
		return x[0]
	}
	return 0
}

func encodeSum(e *container.Encoder, s Sum) {
	s.carry()
	for _, limb := range &s.limbs {
		e.Int(int(uint32(limb)))
	}
	putArray(e, s.nonFinite)
}

func decodeSum(d *container.Decoder) (s Sum) {
	for i := range s.limbs {
		s.limbs[i] = int64(d.Int(math.MaxUint32))
	}
	s.limbs[limbCount-1] = int64(int32(s.limbs[limbCount-1])) // the last limb holds the sign
	s.nonFinite = getFloat(d)
	d.Require(s.nonFinite == 0 || finite(s.nonFinite) == nil)
	return s
}

// MarshalBinary encodes the sum for another machine to merge.
func (s *Sum) MarshalBinary() ([]byte, error) {
	var e container.Encoder
	encodeSum(&e, *s)
	return e.Data, nil
}

// UnmarshalBinary replaces the sum with one that MarshalBinary encoded.
func (s *Sum) UnmarshalBinary(data []byte) error {
	d := container.NewDecoder(data)
	decoded := decodeSum(d)
	if !d.Require(d.Len() == 0) {
		return errEncoding
	}
	*s = decoded
	return nil
}

// MarshalBinary encodes the accumulator, with its spec, for another machine to merge. It must not have
// ended a fold.
func (a *Accumulator) MarshalBinary() ([]byte, error) {
	e := &container.Encoder{Data: make([]byte, 0, 1<<13+16*len(a.scores))}
	e.Int(len(a.spec.Classes))
	for _, class := range a.spec.Classes {
		e.Bytes([]byte(class))
	}
	e.Int(int(a.spec.Task))
	e.Int(kernel.OneIf(a.spec.Optional))
	putArray(e, a.spec.Threshold)
	e.Int(kernel.OneIf(a.spec.Poisson))
	e.Int(kernel.OneIf(a.spec.Soft))
	putArray(e, a.spec.HuberDelta)
	putArray(e, a.spec.Cost.FalseNegative)
	putArray(e, a.spec.Cost.FalsePositive)
	putArray(e, a.spec.ClassWeights...)
	a.encodeRows(e)
	if a.classWeighted != nil {
		a.classWeighted.encodeRows(e)
	}
	return e.Data, nil
}

func (a *Accumulator) encodeRows(e *container.Encoder) {
	for _, count := range a.counts() {
		e.Int(int(*count))
	}
	for _, s := range a.sums() {
		encodeSum(e, *s)
	}
	e.Int(len(a.cells))
	for at, parts := range a.cells {
		e.Int(int(at.actual))
		e.Int(int(at.predicted))
		putArray(e, parts...)
	}
	putArray(e, a.scores...)
	putArray(e, a.pairs.list()...)
}

// UnmarshalBinary replaces the accumulator, which may be a zero value, with one that
// MarshalBinary encoded.
func (a *Accumulator) UnmarshalBinary(data []byte) error {
	d := container.NewDecoder(data)
	var spec Spec
	for range d.Int(d.Len()) {
		spec.Classes = append(spec.Classes, string(d.Bytes()))
	}
	spec.Task = task.Task(d.Int(int(task.Multilabel)))
	d.Require(spec.Task == task.Of(len(spec.Classes)) || spec.Task == task.Multilabel && len(spec.Classes) > 1)
	spec.Optional = d.Int(1) == 1
	spec.Threshold = getFloat(d)
	spec.Poisson = d.Int(1) == 1
	spec.Soft = d.Int(1) == 1
	spec.HuberDelta = getFloat(d)
	spec.Cost.FalseNegative = getFloat(d)
	spec.Cost.FalsePositive = getFloat(d)
	if weights := getArray[float64](d); len(weights) > 0 && d.Require(len(weights) == len(spec.Classes)) {
		spec.ClassWeights = weights
	}
	b := New(spec)
	b.decodeRows(d)
	if b.classWeighted != nil {
		b.classWeighted.decodeRows(d)
	}
	if !d.Require(d.Len() == 0) {
		return errEncoding
	}
	*a = *b
	return nil
}

func (a *Accumulator) decodeRows(d *container.Decoder) {
	for _, count := range a.counts() {
		*count = int64(d.Int(math.MaxInt))
	}
	for _, s := range a.sums() {
		*s = decodeSum(d)
	}
	lastClass := len(a.spec.Classes) - 1
	for range d.Int(d.Len()) {
		at := cell{int32(d.Int(lastClass)), int32(d.Int(max(lastClass, rowsFound)))}
		a.cells[at] = getArray[float64](d)
	}
	a.scores = getArray[score](d)
	for _, pair := range getArray[Point](d) {
		a.pairs.add(pair)
	}
}
