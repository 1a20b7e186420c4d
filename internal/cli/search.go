package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/model/vectors"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// addTextFlag adds the flag that names the text for word vectors.
func addTextFlag(f *pflag.FlagSet, texts *score.Texts) {
	f.StringSliceVar(&texts.Columns, "text", nil,
		"for word vectors, read the text in these `COLUMNS` (default: the one called text, or the only one)")
}

// search prints the documents that are nearest to a query.
func (a *app) search(ctx context.Context, r run.Runtime, v *vectors.Vectors, texts score.Texts,
	query string, top int) error {
	const shown = 100 // characters of a text; --json has all
	documents, err := score.Search(ctx, r, v, texts, query, top)
	if err != nil {
		return err
	}
	rows, neighbors := []row{{"row", "similarity"}}, []map[string]any{}
	for _, name := range texts.Keep {
		rows[0] = append(rows[0], name)
	}
	rows[0] = append(rows[0], "text")
	for _, d := range documents {
		cells := row{d.Row, fmt.Sprintf("%.4f", d.Similarity)}
		neighbor := map[string]any{"row": d.Row, "similarity": d.Similarity, "text": d.Text}
		for i, name := range texts.Keep {
			for neighbor[name] != nil { // a kept column yields its key, as in predict
				name = "input." + name
			}
			cells, neighbor[name] = append(cells, d.Kept[i]), d.Kept[i]
		}
		text := fmt.Sprintf("%.*s", shown, strings.Join(strings.Fields(d.Text), " "))
		rows, neighbors = append(rows, append(cells, text)), append(neighbors, neighbor)
	}
	return a.print(map[string]any{"neighbors": neighbors}, func(p *page) { p.Table(rows...) })
}
