package job

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/storage"
	"github.com/covey-ml/covey/internal/vectors"
)

// A checkpoint folder of word vectors has the latest epoch's vectors, and its state in the
// envelope of package frame:
//
//	sections  the parameters
//	index     a digest of the text and options | epochs done | loss | the place of each section
const (
	embedStateVersion = 1
	embedStateName    = "embed" + stateSuffix
	embedLatestName   = "latest.vectors"
)

// prepareCheckpoint finds, before long work, whether checkpoints can be written.
func (e *embedder) prepareCheckpoint(ctx context.Context) error {
	if e.Checkpoint == "" {
		return nil
	}
	if err := storage.MakeFolder(ctx, e.Checkpoint); err != nil {
		return err
	}
	return storage.CheckWritable(ctx, storage.Join(e.Checkpoint, embedStateName))
}

func (e *embedder) digest() []byte {
	h := sha256.New()
	fmt.Fprint(h, e.Settings, e.MinCount, e.Epochs, e.corpus.Checksum, e.corpus.Total, e.corpus.Words.Len(), e.corpus.Rounds())
	return h.Sum(nil)
}

func (e *embedder) save(ctx context.Context) error {
	if e.Checkpoint == "" || e.Ranks.Rank() > 0 {
		return nil
	}
	latest := e.vectors(make([]float32, 0, e.corpus.Words.Len()*e.Dim))
	if err := SaveVectors(ctx, storage.Join(e.Checkpoint, embedLatestName), latest); err != nil {
		return err
	}
	return storage.Write(ctx, storage.Join(e.Checkpoint, embedStateName), func(w io.Writer) error {
		file := frame.NewWriter(w, frame.Checkpoint, embedStateVersion)
		var index frame.Encoder
		index.Bytes(e.digest())
		index.Int(e.done)
		index.Floats([]float64{e.loss})
		vectors.WriteValues(file, &index, e.model.Parameters)
		_, err := file.Close(index.Data)
		return err
	})
}

func (e *embedder) restore(ctx context.Context) error {
	if !e.Resume {
		return nil
	}
	name := storage.Join(e.Checkpoint, embedStateName)
	file, err := storage.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		e.warnf("%s has no checkpoint to resume, so training starts anew", e.Checkpoint)
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := e.readState(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	e.notef("resuming after %s", Count(e.done, "epoch"))
	return nil
}

func (e *embedder) readState(file storage.File) error {
	sections, payload, err := frame.Open(file, file.Size(), frame.Checkpoint, embedStateVersion)
	if err != nil {
		return err
	}
	index := frame.NewDecoder(payload)
	if !bytes.Equal(index.Bytes(), e.digest()) {
		return errors.New("the checkpoint was made from other text or options; repeat that command, or drop --resume to start anew")
	}
	done, loss := index.Int(e.Epochs), index.Floats()
	if !index.Require(len(loss) == 1) {
		return index.Err()
	}
	e.done, e.loss = done, loss[0]
	return vectors.ReadValues(sections, index, e.model.Parameters)
}
