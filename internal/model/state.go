package model

import (
	"encoding/json"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/spill"
)

// State is what the online solver needs to go on from a model. No score depends on it.
type State struct {
	Header json.RawMessage
	Blocks []spill.Blob // each a section of the file
}

// write appends the places of the blocks to the index.
func (s *State) write(file *container.Writer, index *container.Encoder) error {
	var buffer []byte
	index.Int(len(s.Blocks))
	for _, block := range s.Blocks {
		data, err := block.Bytes(&buffer)
		if err != nil {
			return err
		}
		index.Ref(file.Section(data))
	}
	return nil
}

// read puts the blocks in a pool, or passes over them if that is nil.
func (s *State) read(file *container.Reader, index *container.Decoder, pool *spill.Pool) (err error) {
	var buffer []byte
	for range index.Int(index.Len()) {
		ref := index.Ref()
		if pool == nil {
			continue
		}
		if buffer, err = file.Section(ref, buffer); err != nil {
			return err
		}
		block, err := pool.Put(buffer)
		if err != nil {
			return err
		}
		s.Blocks = append(s.Blocks, block)
	}
	return index.Err()
}
