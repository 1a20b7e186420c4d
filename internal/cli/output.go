package cli

import (
	"context"
	"os"

	"github.com/covey-ml/covey/internal/design"
	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/job"
	"github.com/covey-ml/covey/internal/storage"
)

// checkOutput fails early if an output cannot be written, or would replace an input that is not
// of the kind being written.
func checkOutput(ctx context.Context, output string, kind frame.Kind, inputs ...string) error {
	if output == "" || output == "-" && kind != 0 {
		return design.Usagef("name the %v to write with -o FILE", kind)
	}
	if isInput(ctx, output, inputs) && (kind == 0 || job.KindOf(ctx, output) != kind) {
		return design.Usagef("-o %s would replace an input; choose another name", output)
	}
	return storage.CheckWritable(ctx, output)
}

// isInput reports whether a file is among the inputs or in their folders and globs. What cannot be
// listed is left for the command to report.
func isInput(ctx context.Context, path string, inputs []string) bool {
	if existing, _ := storage.List(ctx, path); len(existing) != 1 || existing[0].Size <= 0 {
		return false
	}
	target, notLocal := os.Stat(path)
	for _, input := range inputs {
		entries, _ := storage.List(ctx, input)
		for _, e := range entries {
			if e.Path == path {
				return true
			}
			if source, err := os.Stat(e.Path); notLocal == nil && err == nil && os.SameFile(source, target) {
				return true
			}
		}
	}
	return false
}
