package meshnode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn/neural"
)

// bootstrapState is what the first nodes of a mesh agreed on, and all that a node needs to rejoin it.
type bootstrapState struct {
	Model  []byte // a model's file, with parameters of zero
	Total  neural.RowCounts
	Pixels bool
	Pace   pace
	// Migrated says that the mesh goes on from a checkpoint of format version 1.
	Migrated bool `json:",omitempty"`
	// Seen is the sketch of all nodes' rows.
	Seen []byte `json:",omitempty"`
	// Sharding is the answers to the collective calls by which shared data was divided. They are the
	// same on all nodes, and let one find its shard again alone.
	Sharding [][][]byte
}

// encoder returns a function that encodes the state. It makes the bytes anew, as they are seldom needed.
func (s bootstrapState) encoder(net *neural.Net) func() []byte {
	m, size := net.Model.WithParameters(nil), net.Layers().Size
	return func() []byte {
		var file bytes.Buffer
		_ = m.WithParameters(kernel.Floats(size)).Write(&file) // into memory
		whole := s
		whole.Model = file.Bytes()
		text, _ := json.Marshal(whole) // gob's bytes would depend on what else a process has encoded
		return text
	}
}

// recordingGroup keeps the answers to its collective calls.
type recordingGroup struct {
	comm.Group
	answers [][][]byte
}

func (g *recordingGroup) AllGather(ctx context.Context, mine []byte) ([][]byte, error) {
	all, err := g.Group.AllGather(ctx, mine)
	g.answers = append(g.answers, all)
	return all, err
}

func (g *recordingGroup) AllReduce(ctx context.Context, x []int64) error {
	err := g.Group.AllReduce(ctx, x)
	g.answers = append(g.answers, [][]byte{slices.Clone(kernel.View[byte](x))})
	return err
}

// replayingGroup gives recorded answers again.
type replayingGroup recordingGroup

var errDataChanged = errors.New("the data has changed since the mesh began, so this node cannot find its shard again")

func (g *replayingGroup) AllGather(context.Context, []byte) ([][]byte, error) {
	if len(g.answers) == 0 {
		return nil, errDataChanged
	}
	all := g.answers[0]
	g.answers = g.answers[1:]
	return all, nil
}

func (g *replayingGroup) AllReduce(ctx context.Context, x []int64) error {
	all, err := g.AllGather(ctx, nil)
	if err != nil || copy(kernel.View[byte](x), all[0]) != len(all[0]) {
		return errDataChanged
	}
	return nil
}
