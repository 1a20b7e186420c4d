package comm

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

// repeater is a pipe that always receives the same message.
type repeater []byte

func (repeater) Send(context.Context, Channel, ...[]byte) error { return nil }

func (p repeater) Receive(context.Context, Channel) ([]byte, error) {
	return append(Buffer(len(p))[:0], p...), nil
}

func stamped(payload []byte, operation, count uint64) []byte {
	return binary.LittleEndian.AppendUint64(slices.Clone(payload), count<<2|operation)
}

func FuzzCollectives(f *testing.F) {
	const large = largeSum / 8
	for ranks := range uint8(3) {
		for _, message := range [][]byte{
			{}, {1, 2, 3}, stamped(Encode([]float64{1, 2}), gathering, 0),
			stamped(make([]byte, 16), summingIntegers, 2), stamped(make([]byte, 8), summingIntegers, 2),
			stamped(make([]byte, 8), summingFloats, 2), stamped(nil, summingIntegers, large),
		} {
			f.Add(ranks, message)
		}
	}
	f.Fuzz(func(t *testing.T, ranks uint8, message []byte) {
		size := 2 + int(ranks%3)
		var failure error
		g := Over(int(ranks/3)%size, slices.Repeat([]Pipe{repeater(message)}, size), func(err error) { failure = err })
		testenv.LimitAllocation(t, func() {
			err := g.AllReduce(t.Context(), make([]int64, 2))
			fits := len(message) == 24 && bytes.Equal(message, stamped(message[:16], summingIntegers, 2))
			if (err == nil) != fits || (failure == nil) != fits {
				t.Errorf("a sum gives %v, and ends the group with %v", err, failure)
			}
			_ = g.AllReduce(t.Context(), make([]int64, large))
			_ = AllReduceFloats(t.Context(), g, make([]float32, 2))
			_ = AllReduceMax(t.Context(), g, make([]float64, 2))
		})
	})
}

// FuzzValues takes any bytes for the other rank's value.
func FuzzValues(f *testing.F) {
	type value struct {
		Counts [][]int64
		Parts  []*value
		Text   []byte
	}
	f.Add(Encode(value{[][]int64{{1, -2}}, []*value{{Text: []byte("b")}}, nil}))
	f.Add(Encode("of another type"))
	f.Fuzz(func(t *testing.T, message []byte) {
		g := Over(0, slices.Repeat([]Pipe{repeater(stamped(message, gathering, 0))}, 2), func(error) {})
		testenv.LimitAllocation(t, func() {
			all, err := AllGatherValue(t.Context(), g, value{Text: []byte("own")})
			if err == nil && (len(all) != 2 || string(all[0].Text) != "own") {
				t.Errorf("the values are %v", all)
			}
		})
	})
}
