package paramsync

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

// Rank 0 has rows 0 and 2 and one dense number, and rank 1 rows 1 and 3 and two.
var fuzzedShape = Shape{Rows: 4, Width: 2, Dense: 3}

// facing returns rank 0 of two. Rank 1 has sent the given messages, and is gone.
func facing(ctx context.Context, messages map[comm.Channel][][]byte) comm.Group {
	peer := new(discarding)
	for channel, list := range messages {
		for _, message := range list {
			_ = peer.Loop.Send(ctx, channel, message) // it has room
		}
	}
	peer.End(io.EOF)
	return comm.Over(0, []comm.Pipe{new(comm.Loop), peer}, func(error) {})
}

type discarding struct{ comm.Loop }

func (*discarding) Send(context.Context, comm.Channel, ...[]byte) error { return nil }

func fuzzedGradient() Gradient {
	return Gradient{Rows: []uint32{1}, Values: []float32{1, 1}, Dense: []float32{1, 1, 1}}
}

// firstRow is a worker that touches row 1.
type firstRow struct{}

func (firstRow) Prefetch(_ int, rows *RowSet) error { rows.Mark(1); return nil }

func (firstRow) Gradient(context.Context, int) (Gradient, error)       { return fuzzedGradient(), nil }
func (firstRow) Apply(context.Context, int, Gradient) (float32, error) { return 0.1, nil }

func sumFacing(ctx context.Context, part, summed []byte) (Gradient, error) {
	ranks := facing(ctx, map[comm.Channel][][]byte{sumChannel: {part, summed}})
	return newAllReduce(ranks, fuzzedShape, nil, Config{}).sum(ctx, fuzzedGradient())
}

func runFacing(ctx context.Context, request, reply, shard []byte) error {
	ranks := facing(ctx, map[comm.Channel][][]byte{
		requestChannel: {request, words{leaving}.bytes()},
		replyChannel:   {reply, words{0, 0, 0}.bytes()},
		sumChannel:     {shard},
	})
	size, c := fuzzedShape.Size(), Config{Downpour: true, Pace: Pace{FetchEvery: 1, PushEvery: 1}}
	return New(ranks, fuzzedShape, make([]float32, size), make([]float32, size), c).Run(ctx, 2, firstRow{})
}

var (
	goodPart, goodSummed = words{0, 2, 0, 0}, words{0, 0, 1, 0, 0}
	goodPush, goodReply  = words{pushing, 1, 0, math.Float32bits(0.1), 0, 2, 0, 0}, words{0, 0, 0, 1, 0, 0}
	goodShard            = make(words, 6)
)

func TestMessagesThatDoNotFitAreErrors(t *testing.T) {
	sum := func(part, summed words) error {
		_, err := sumFacing(t.Context(), part.bytes(), summed.bytes())
		return err
	}
	run := func(request, reply, shard words) error {
		return runFacing(t.Context(), request.bytes(), reply.bytes(), shard.bytes())
	}
	fetch := run(words{fetching, 2}, goodReply, goodShard)
	testenv.Must(t, errors.Join(sum(goodPart, goodSummed), run(goodPush, goodReply, goodShard), fetch))
	short := facing(t.Context(), map[comm.Channel][][]byte{sumChannel: {{1}}})
	for name, err := range map[string]error{
		"no dense numbers":       sum(nil, goodSummed),
		"half a row":             sum(goodPart[:3], goodSummed),
		"a row of another shard": sum(words{0, 1, 0, 0}, goodSummed),
		"a row beyond the table": sum(goodPart, words{0, 0, 5, 0, 0}),
		"an empty request":       run(nil, goodReply, goodShard),
		"an unknown request":     run(words{9}, goodReply, goodShard),
		"a short push":           run(goodPush[:4], goodReply, goodShard),
		"a fetch beyond it":      run(words{fetching, 4}, goodReply, goodShard),
		"an empty reply":         run(goodPush, nil, goodShard),
		"a row not asked for":    run(goodPush, words{0, 0, 0, 3, 0, 0}, goodShard),
		"a short shard":          run(goodPush, goodReply, goodShard[1:]),
		"short parameters":       newAllReduce(short, fuzzedShape, make([]float32, 4), Config{}).equalize(t.Context()),
	} {
		if err == nil || err.Error() != comm.Damaged(1).Error() {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzAllReduce(f *testing.F) {
	f.Add(goodPart.bytes(), goodSummed.bytes())
	f.Fuzz(func(t *testing.T, part, summed []byte) {
		testenv.LimitAllocation(t, func() {
			g, err := sumFacing(t.Context(), part, summed)
			lastRow := int(slices.Max(append(g.Rows, 0)))
			if err == nil && (len(g.Values) != len(g.Rows)*fuzzedShape.Width || lastRow >= fuzzedShape.Rows) {
				t.Errorf("the sum %v does not fit the parameters", g)
			}
		})
	})
}

func FuzzDownpour(f *testing.F) {
	f.Add(goodPush.bytes(), goodReply.bytes(), goodShard.bytes())
	f.Add(words{fetching, 0, 2}.bytes(), goodReply.bytes(), goodShard.bytes())
	f.Fuzz(func(t *testing.T, request, reply, shard []byte) {
		testenv.LimitAllocation(t, func() { _ = runFacing(t.Context(), request, reply, shard) })
	})
}
