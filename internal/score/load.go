package score

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/vectors"
)

// LoadModel reads a model file for scoring.
func LoadModel(ctx context.Context, path string) (*model.Model, error) {
	return LoadModelInto(ctx, path, nil)
}

// LoadModelInto is LoadModel with a pool for the model's State, so that training can go on from it.
func LoadModelInto(ctx context.Context, path string, pool *spill.Pool) (*model.Model, error) {
	file, err := vfs.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var m *model.Model
	if file.Size() < 0 {
		m, err = model.ReadStream(file)
	} else {
		m, err = model.ReadInto(file, file.Size(), pool)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// LoadVectors reads Covey's vectors, or a word2vec, fastText .vec or GloVe file. Any may be compressed.
func LoadVectors(ctx context.Context, path string) (v *vectors.Vectors, err error) {
	err = ingest.Decompressed(ctx, path, func(file vfs.File, c *chunk.Cutter) error {
		head, err := c.Peek(8)
		if err != nil {
			return err
		}
		if _, ours := container.KindOf(bytes.NewReader(head)); ours {
			v, err = readOwnVectors(file, c)
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		}
		if _, err := c.Decode("utf-8", "", nil); err != nil { // only a byte-order mark changes anything
			return err
		}
		v, err = vectors.ReadForeign(path, c.Rest())
		return err
	})
	return v, err
}

func readOwnVectors(file vfs.File, c *chunk.Cutter) (*vectors.Vectors, error) {
	if _, uncompressed := container.KindOf(file); uncompressed {
		return vectors.Read(file, file.Size())
	}
	whole, err := io.ReadAll(c.Rest())
	if err != nil {
		return nil, err
	}
	return vectors.Read(bytes.NewReader(whole), int64(len(whole)))
}

// IsVectors reports whether a path is Covey's vectors, or starts like another tool's. Where data
// is not expected, less evidence will do.
func IsVectors(ctx context.Context, path string, noData bool) (is bool) {
	const headSize = 1 << 20
	entries, err := vfs.List(ctx, path)
	if err != nil || len(entries) != 1 || entries[0].Size <= 0 {
		return false // a stream can be read only once
	}
	_ = ingest.Decompressed(ctx, path, func(_ vfs.File, c *chunk.Cutter) error { // reading it will report the fault
		_, err := c.Decode("utf-8", "", nil)
		head, _ := c.Peek(headSize)
		kind, ours := container.KindOf(bytes.NewReader(head))
		is = ours && kind == container.Vectors || !ours && vectors.StartsForeign(head, noData)
		return err
	})
	return is
}
