package job_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/covey-ml/covey/internal/job"
)

func TestResumingGivesTheSameModel(t *testing.T) {
	in := fromFiles(importStore(t, fromRows(mixedRows(400, 6))))
	for _, r := range fewIfShort(1, recipes()) {
		t.Run(r.name, func(t *testing.T) {
			r.Iterations = 6
			want := train(t, 1, in, r.Options)
			r.Checkpoint = t.TempDir()
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var iterations atomic.Int64
			_, err := job.Train(ctx, job.Runtime{Threads: 1, Progress: func(s job.Stage, _, _ int64) {
				if !s.Bytes && iterations.Add(1) == 3 {
					interrupt()
				}
			}}, in, r.Options)
			if !errors.Is(err, context.Canceled) {
				t.Fatalf("the interrupted run: %v", err)
			}
			r.Resume = true
			got := train(t, 2, in, r.Options)
			if wantSameModel(t, "resumed", got, want); got.Passes >= want.Passes {
				t.Errorf("resuming took %d passes, and the whole run %d", got.Passes, want.Passes)
			}
		})
	}
}
