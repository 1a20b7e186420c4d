package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/model/export"
	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

func (a *app) loadVectors(ctx context.Context, path string) (*vectors.Vectors, error) {
	v, err := score.LoadVectors(ctx, path)
	if err == nil && v.Repeats > 0 {
		a.log.Warn(fmt.Sprintf("%s has %s; the first vector of each word is used", path, plural.Count(v.Repeats, "repeated word")))
	}
	return v, err
}

// loadModelOrVectors returns one of the two. A stream is taken for a model.
func (a *app) loadModelOrVectors(ctx context.Context, path string) (m *model.Model, v *vectors.Vectors, err error) {
	if score.IsVectors(ctx, path, true) {
		v, err = a.loadVectors(ctx, path)
	} else {
		m, err = score.LoadModel(ctx, path)
	}
	return m, v, err
}

func (a *app) evalVectors(ctx context.Context, r run.Runtime, v *vectors.Vectors, in ingest.Input, words uint) error {
	if len(in.Paths) > 1 {
		return usage.Errorf("word vectors are scored on one file of word pairs or analogies at a time")
	} else if err := in.Flags.Check(); err != nil {
		return usage.Errorf("%w", err)
	}
	score, err := score.EvaluateVectors(ctx, r, v, in.Paths[0], in.Flags.Encoding, int(min(cmp.Or(words, math.MaxInt32), math.MaxInt32)))
	if err != nil {
		return err
	}
	if score.Words < v.Len() {
		a.log.Note(fmt.Sprintf("scoring the first %d of the %d words (--words overrides)", score.Words, v.Len()))
	}
	return a.print(score, func(p *page) {
		rows := []row{{"questions", score.Questions}, {"covered", fmt.Sprintf("%d (%.1f%%)", score.Covered, 100*score.Coverage)}}
		if score.Spearman != nil {
			p.Table(append(rows, row{"Spearman", score.Spearman}, row{"Pearson", score.Pearson})...)
			return
		}
		p.Table(append(rows, row{"accuracy", score.Accuracy})...)
		rows = []row{{"section", "questions", "covered", "accuracy"}}
		for _, s := range score.Sections {
			rows = append(rows, row{s.Name, s.Questions, s.Covered, s.Accuracy})
		}
		if len(score.Sections) > 1 {
			p.Table(rows...)
		}
	})
}

type inspectedVectors struct {
	Format     string   `json:"format"`
	Vocabulary int      `json:"vocabulary"`
	Dim        int      `json:"dim"`
	Tokenizer  int      `json:"tokenizer,omitempty"`
	Training   string   `json:"training,omitempty"`
	First      []string `json:"first_words"`
}

func (a *app) inspectVectors(ctx context.Context, path string, top int) error {
	v, err := a.loadVectors(ctx, path)
	if err != nil {
		return err
	}
	result := inspectedVectors{Format: v.Format, Vocabulary: v.Len(), Dim: v.Dim, Tokenizer: v.Tokenizer, Training: v.Training, First: []string{}}
	for id := range min(top, v.Len()) {
		result.First = append(result.First, string(v.Words.At(id)))
	}
	if v.Tokenizer == 0 {
		a.log.Note(path + ": read as word vectors (--input-format overrides)")
	}
	return a.print(result, func(p *page) {
		rows := []row{{"format", v.Format}, {"vocabulary", v.Len()}, {"dimensions", v.Dim}}
		if v.Tokenizer > 0 {
			rows = append(rows, row{"tokenizer", fmt.Sprint("version ", v.Tokenizer)}, row{"training", v.Training})
		}
		p.Table(append(rows, row{"first words", strings.Join(result.First, " ")})...)
	})
}

func (a *app) exportVectors(w io.Writer, v *vectors.Vectors, format string, escape func(string) string) error {
	if format == "csv" {
		return export.VectorsCSV(w, v, escape)
	}
	escaped, err := v.WriteWord2vec(w, format == "word2vec-bin")
	if escaped > 0 {
		a.log.Warn(fmt.Sprintf("wrote spaces, control characters and bytes that are not UTF-8 as %%XX in %s", plural.Count(escaped, "word")))
	}
	return err
}

func (a *app) similarCommand() *cobra.Command {
	var minus []string
	var in []string
	var texts score.Texts
	var top int
	cmd := &cobra.Command{
		Use:   "similar VECTORS [--in DATA] WORD…",
		Short: "List the words or documents nearest to some words, or solve an analogy",
		Long: `List the words nearest by cosine to the sum of some words' unit vectors. VECTORS is Covey's own
file, or a word2vec, fastText .vec or GloVe file. With --in, list the texts of DATA that are nearest to the words.`,
		Example: `  covey similar words.vectors river
  covey similar words.vectors king woman --minus man
  covey similar words.vectors --in tickets.csv --keep id "card was declined"`,
		Args: atLeast("VECTORS", "WORD"),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) error {
		if err := checkSimilarFlags(cmd, in != nil); err != nil {
			return err
		}
		if top < 1 {
			return usage.Errorf("--top must be at least 1")
		}
		v, err := a.loadVectors(ctx, args[0])
		if err != nil {
			return err
		}
		if in != nil {
			texts.Input = config.Input(a.options, in)
			return a.search(ctx, r, v, texts, strings.Join(args[1:], " "), top)
		}
		neighbors, err := v.Similar(args[1:], minus, top, a.log.Note)
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		return a.print(map[string]any{"neighbors": neighbors}, func(p *page) {
			rows := []row{{"word", "similarity"}}
			for _, n := range neighbors {
				rows = append(rows, row{n.Word, fmt.Sprintf("%.4f", n.Similarity)})
			}
			p.Table(rows...)
		})
	})
	f := cmd.Flags()
	f.SortFlags = false
	f.StringSliceVar(&minus, "minus", nil, "subtract these `WORDS`")
	f.IntVar(&top, "top", 10, "list `N` words or documents")
	f.StringArrayVar(&in, "in", nil, "search the texts of `DATA`")
	addTextFlag(f, &texts)
	f.StringSliceVar(&texts.Keep, "keep", nil, "show these `COLUMNS` of each document")
	a.addGroup(f, config.ReadingGroup)
	return cmd
}

func checkSimilarFlags(cmd *cobra.Command, documents bool) error {
	if documents {
		return refuseFlags(cmd, "--in", "words", func(name string) bool { return name == "minus" })
	}
	return refuseFlags(cmd, "words", "--in", func(name string) bool { return name != "minus" && name != "top" })
}
