package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/job"
)

func (a *app) vectorCommands() []*cobra.Command {
	return []*cobra.Command{a.embedCommand(), a.similarCommand()}
}

func (a *app) embedCommand() *cobra.Command {
	var in job.Input
	var o job.EmbedOptions
	var output string
	cmd := &cobra.Command{
		Use:   "embed TEXT… -o VECTORS",
		Short: "Train word vectors (word2vec)",
		Long: `Train word vectors (word2vec). TEXT is plain text with a sentence or document a line, or any DATA
with a column of text. With --threads 1, the same text, flags and seed give the same file.`,
		Example: `  covey embed corpus.txt -o words.vectors
  covey embed reviews.csv --text body --cbow --dim 300 -o words.vectors`,
		Args: atLeast("TEXT"),
		RunE: a.action(func(ctx context.Context, r job.Runtime, args []string) error {
			if err := checkOutput(ctx, output, frame.Vectors, args...); err != nil {
				return err
			}
			if in.Paths, o.Seed = args, a.seed; o.Checkpoint != "" {
				a.afterInterrupt = "; add --resume to the same command to continue from " + o.Checkpoint
			}
			result, err := job.Embed(ctx, r, in, o)
			if err != nil {
				return err
			}
			if err := job.SaveVectors(ctx, output, result.Vectors); err != nil {
				return err
			}
			return a.print(result, func(p *page) {
				p.table(row{"words", result.Words}, row{"vocabulary", result.Vocabulary}, row{"dimensions", result.Dim},
					row{"training", result.Vectors.Training}, row{"loss", result.Loss},
					row{"seconds", fmt.Sprintf("%.2f", result.Seconds)}, row{"vectors", output})
			})
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&output, "output", "o", "", "write the vectors to `FILE`")
	f.StringSliceVar(&o.Text, "text", nil, "read the text in these `COLUMNS` (default: the one called text, or the only one)")
	f.BoolVar(&o.CBOW, "cbow", false, "predict a word from its window's mean (default: skip-gram, from each word of it)")
	f.IntVar(&o.Dim, "dim", 100, "give each word `N` numbers")
	f.IntVar(&o.Window, "window", 5, "look at up to `N` words on each side")
	f.IntVar(&o.Negatives, "negatives", 5, "contrast each word with `N` random ones")
	f.IntVar(&o.MinCount, "min-count", 5, "leave out words seen fewer than `N` times")
	f.Float64Var(&o.Sample, "sample", 1e-3, "thin out words that are more than this `SHARE` of the text; 0 keeps all")
	f.IntVar(&o.Epochs, "epochs", 5, "go through the text `N` times")
	f.Float64Var(&o.Rate, "rate", job.DefaultEmbedRate, "start at this learning `RATE`")
	f.StringVar(&o.Checkpoint, "checkpoint", "", "keep the latest epoch's vectors and state in `FOLDER`")
	f.BoolVar(&o.Resume, "resume", false, "continue from --checkpoint")
	a.addMemoryFlag(f)
	addReadingFlags(f, &in)
	return cmd
}
