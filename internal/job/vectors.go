package job

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/covey-ml/covey/internal/format/chunk"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/storage"
	"github.com/covey-ml/covey/internal/vectors"
)

// withText lets use read a file, decompressed and without a byte-order mark.
func withText(ctx context.Context, path string, use func(file storage.File, c *chunk.Cutter) error) error {
	file, err := storage.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	c := chunk.NewCutter(path, file)
	stop, err := c.Decompress(ctx)
	if err != nil {
		return err
	} else if stop != nil {
		defer stop()
	}
	if _, err := c.Decode("utf-8", "", nil); err != nil {
		return err
	}
	return use(file, c)
}

// LoadVectors reads Covey's vectors, or a word2vec, fastText .vec or GloVe file. Any may be compressed.
func LoadVectors(ctx context.Context, path string) (v *vectors.Vectors, err error) {
	err = withText(ctx, path, func(file storage.File, c *chunk.Cutter) error {
		head, err := c.Peek(8)
		if err != nil {
			return err
		}
		if _, ours := frame.KindOf(bytes.NewReader(head)); !ours {
			v, err = vectors.ReadForeign(path, c.Rest())
			return err
		}
		var whole []byte
		if _, asItIs := frame.KindOf(file); asItIs {
			v, err = vectors.Read(file, file.Size())
		} else if whole, err = io.ReadAll(c.Rest()); err == nil {
			v, err = vectors.Read(bytes.NewReader(whole), int64(len(whole)))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return v, err
}

// SaveVectors writes Covey's vectors file, whole or not at all.
func SaveVectors(ctx context.Context, path string, v *vectors.Vectors) error {
	return storage.Write(ctx, path, v.Write)
}
