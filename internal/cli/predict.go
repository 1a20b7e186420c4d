package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

func (a *app) predictCommand() *cobra.Command {
	var o score.PredictOptions
	var texts score.Texts
	var output string
	cmd := &cobra.Command{
		Use:     "predict MODEL|VECTORS DATA…",
		Short:   "Write a prediction for each row, or a vector for each text, as CSV",
		Example: "  covey predict clicks.covey new.csv --keep id -o scores.csv",
		Args:    atLeast("MODEL", "DATA"),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) error {
		if cmd.Flags().Changed("top") && o.Top < 1 {
			return usage.Errorf("--top must be at least 1")
		}
		if o.Explain < 0 || o.Explain > model.MaxExplained {
			return usage.Errorf("--explain must be from 0 to %d", model.MaxExplained)
		}
		m, v, err := a.loadModelOrVectors(ctx, args[0])
		if err != nil {
			return err
		}
		in := config.Input(a.options, args[1:])
		o.Threshold = config.ThresholdOf(a.options)
		if err := checkPredictFlags(cmd, v != nil); err != nil {
			return err
		}
		write := func(r run.Runtime, layout score.Layout, w io.Writer) (score.Predicted, error) {
			if v != nil {
				texts.Input, texts.Keep = in, o.Keep
				return score.EncodeTexts(ctx, r, v, texts, layout, w)
			}
			o.Layout = layout
			return score.Predict(ctx, r, m, in, o, w)
		}
		if output == "" || output == "-" {
			return a.predictToStdout(r, in, write)
		}
		if err := outputs.Check(ctx, output, 0, args...); err != nil {
			return err
		}
		var done score.Predicted
		err = vfs.Write(ctx, output, func(w io.Writer) (err error) {
			done, err = write(r, &terminal.CSVLayout{Warn: r.Warn}, w)
			return err
		})
		if err != nil {
			return err
		}
		a.warnIfEmpty(done, in)
		a.log.Note(fmt.Sprintf("wrote %s to %s", plural.Count(done.Rows, "prediction"), output))
		return a.print(done, func(*page) {})
	})
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&output, "output", "o", "", "write to `FILE` (default: standard output)")
	f.StringSliceVar(&o.Keep, "keep", nil, "copy these `COLUMNS` of the input before the prediction")
	f.IntVar(&o.Explain, "explain", 0, "add each row's `N` largest contributions")
	f.IntVar(&o.Top, "top", 0, "write only the `K` most probable classes, each with its probability")
	f.StringVar(&o.Group, "group", "", "with --top, write instead the K best rows for each value of `COLUMN`")
	addTextFlag(f, &texts)
	a.addThreshold(f)
	a.addGroup(f, config.ReadingGroup)
	return cmd
}

func checkPredictFlags(cmd *cobra.Command, ofVectors bool) error {
	if !ofVectors {
		return refuseFlags(cmd, "a model", "word vectors", func(name string) bool { return name == "text" })
	}
	ofModels := []string{"explain", "top", "group", "threshold", "cost"}
	return refuseFlags(cmd, "word vectors", "a model", func(name string) bool { return slices.Contains(ofModels, name) })
}

func (a *app) predictToStdout(r run.Runtime, in ingest.Input,
	write func(run.Runtime, score.Layout, io.Writer) (score.Predicted, error)) error {
	onTerminal := terminal.Is(a.stdout)
	if onTerminal {
		r.Progress = nil // a bar would run through the rows
	}
	if !a.json {
		done, err := write(r, &terminal.CSVLayout{Escape: onTerminal, Warn: r.Warn}, a.stdout)
		if err == nil {
			a.warnIfEmpty(done, in)
		}
		return err
	}
	done, err := write(r, &terminal.JSONLayout{}, terminal.DropFirstComma(a.stdout))
	if err == nil {
		a.warnIfEmpty(done, in)
		_, err = fmt.Fprintf(a.stdout, "\n], \"rows\": %d, \"skipped_rows\": %d}\n", done.Rows, done.Skipped)
	}
	return err
}

// warnIfEmpty keeps a failed export, which leaves an empty file, from passing unnoticed.
func (a *app) warnIfEmpty(done score.Predicted, in ingest.Input) {
	if done.Rows+done.Skipped == 0 {
		a.log.Warn("there are no rows in " + feature.QuoteList(in.Paths))
	}
}
