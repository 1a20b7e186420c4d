package job_test

import (
	"os"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/job"
)

func TestASpareCheckpointServesARestartAndTheUser(t *testing.T) {
	skipIfShort(t)
	in, folder := fromFiles(importStore(t, fromRows(mixedRows(400, 6)))), t.TempDir()
	o := job.Options{L1: []float64{0.1}, Iterations: 6, Tolerance: new(0.0), Spec: recipes()[0].Spec}
	run := func(r job.Runtime, o job.Options) *job.Trained {
		trained, err := job.Train(t.Context(), r, in, o)
		if err != nil {
			t.Fatal(err)
		}
		return trained
	}
	iterations := 0
	want := run(job.Runtime{Threads: 1, Spare: folder, Progress: func(s job.Stage, _, _ int64) {
		if s.Name != "training" {
			return
		}
		if iterations++; iterations == 3 {
			time.Sleep(time.Second) // until a checkpoint is due
		}
	}}, o)
	if saved, _ := os.ReadDir(folder); len(saved) != 1 {
		t.Fatalf("the spare folder has %v, want one state and no model", saved)
	}
	restarted := run(job.Runtime{Spare: folder, Restarted: true}, o)
	o.Checkpoint, o.Resume = folder, true
	for way, got := range map[string]*job.Trained{"restarted": restarted, "resumed": run(job.Runtime{}, o)} {
		if wantSameModel(t, way, got, want); got.Passes >= want.Passes {
			t.Errorf("%s, it took %d passes, and the whole run %d", way, got.Passes, want.Passes)
		}
	}
}
