package stream

import (
	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/spill"
)

// nameLog has the keys of the named features in the order in which they were named, mostly on disk.
type nameLog struct {
	pool    *spill.Pool
	blocks  []spill.Blob
	pending container.Encoder
	sizes   []struct{ keys, bytes int } // by term
	keys    int64
	bytes   int64
}

func newNameLog(memory int64) *nameLog { return &nameLog{pool: spill.NewPool(min(memory/64, 16<<20))} }

func (n *nameLog) add(term int, key []byte) error {
	const blockSize = 256 << 10
	if term >= len(n.sizes) {
		n.sizes = append(n.sizes, make([]struct{ keys, bytes int }, term+1-len(n.sizes))...)
	}
	n.sizes[term].keys++
	n.sizes[term].bytes += len(key)
	n.keys, n.bytes = n.keys+1, n.bytes+int64(len(key))
	n.pending.Int(term)
	n.pending.Bytes(key)
	if len(n.pending.Data) < blockSize {
		return nil
	}
	block, err := n.pool.Put(n.pending.Data)
	if err == nil {
		n.blocks, n.pending.Data = append(n.blocks, block), n.pending.Data[:0]
	}
	return err
}

// modelSize estimates the memory that writing a model of these names takes.
func (n *nameLog) modelSize() int64 { return 26*n.keys + 3*n.bytes }

func (n *nameLog) each(visit func(term int, key []byte) error) (err error) {
	var buffer []byte
	for i := 0; i <= len(n.blocks) && err == nil; i++ {
		data := n.pending.Data
		if i < len(n.blocks) {
			data, err = n.blocks[i].Bytes(&buffer)
		}
		for d := container.NewDecoder(data); d.Len() > 0 && err == nil; {
			err = visit(d.Int(len(n.sizes)), d.Bytes())
		}
	}
	return err
}

// size returns how many keys a term has, and their bytes.
func (n *nameLog) size(term int) (keys, bytes int) {
	if term >= len(n.sizes) {
		return 0, 0
	}
	return n.sizes[term].keys, n.sizes[term].bytes
}

func (n *nameLog) close() { n.pool.Close() }
