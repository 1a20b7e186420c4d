package gossip

import (
	"errors"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// FuzzMessages has a node hear any bytes in its second round. It mixes those of the right size, and refuses others.
func FuzzMessages(f *testing.F) {
	const size = blockNumbers + 3
	for _, length := range []int{0, 5, quantisedBytes(size), 4 * size} {
		for flags := range 4 {
			f.Add(flags&1 != 0, flags&2 != 0, int64(length), make([]byte, length))
		}
	}
	f.Fuzz(func(t *testing.T, compressed, whole bool, mark int64, body []byte) {
		s := Schedule{Size: size, Steps: 2, Compressed: compressed}
		fits := len(body) == s.bytes([]Span{{To: size}})
		model := make([]float32, len(body)/4)
		copy(kernel.View[byte](model), body)
		if whole {
			fits = len(model) == size
		}
		run(t, topology.Full(2), s, func(rank int, m *Mixer, _ []float32) error {
			m.correction = newCorrection(size, m.node.Graph, rank)
			if err := mix(t.Context(), m, 1); err != nil {
				t.Error(err)
				return err
			}
			if rank == 0 {
				err := mix(t.Context(), m, 1)
				if fits && err != nil || !fits && !errors.Is(err, errModelSize) {
					t.Errorf("%d bytes give %v", len(body), err)
				}
				return err
			}
			if whole {
				m.node.SendWholeNext()
			}
			m.node.Broadcast(t.Context(), 1, mark, model, body)
			return nil
		})
	})
}
