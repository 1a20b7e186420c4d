package tfidf

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/parallel"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/matrix"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/testenv"
)

// randomTexts has empty ones, and some with more units and runs than are looked up at once.
func randomTexts() (texts []string) {
	rng, letters := rand.New(rand.NewPCG(1, 1)), []rune("abcdé我!   ")
	for row := range 60 {
		text := make([]rune, []int{0, 9, 40, 300, 30_000}[row%4+row/58])
		for i := range text {
			text[i] = letters[rng.IntN(len(letters))]
		}
		texts = append(texts, string(text))
	}
	return append(texts, strings.ReplaceAll(texts[59], " ", ""))
}

// byDefinition returns each text's values by key.
func byDefinition(part feature.Part, texts []string) (rows []map[string]float64) {
	having := map[string]float64{}
	for _, text := range texts {
		counts := map[string]float64{}
		for key := range part.TextKeys(new(token.Tokenizer), []byte(text)) {
			if counts[string(key)]++; counts[string(key)] == 1 {
				having[string(key)]++
			}
		}
		rows = append(rows, counts)
	}
	for _, row := range rows {
		maps.DeleteFunc(row, func(key string, _ float64) bool { return having[key] < 2 })
		length := 0.0
		for key, count := range row {
			row[key] = 1 + math.Log(count)
			if part.Scaling == feature.ByTFIDF {
				row[key] *= math.Round(8 * (1 + math.Log(float64(1+len(texts))/(1+having[key]))))
			}
			length = math.Hypot(length, row[key])
		}
		for key := range row {
			row[key] /= length
		}
	}
	return rows
}

func TestTrainingAndScoringGiveTheValuesOfTheDefinition(t *testing.T) {
	texts, workers, pool := randomTexts(), parallel.NewPool(2), spill.NewPool(4096)
	defer workers.Close()
	defer pool.Close()
	source := Texts{func(row int) []byte { return []byte(texts[row]) }, []int{0, 7, 8, len(texts)}}
	for _, part := range feature.TextParts(0, feature.Style{Ngrams: 2, Chars: feature.CharRange{Shortest: 2, Longest: 5}}) {
		corpus, err := Count(t.Context(), part, source, Options{2, pool, func(int64) error { return nil }})
		testenv.Must(t, err)
		for _, scaling := range []feature.Scaling{feature.ByLength, feature.ByTFIDF} {
			term := corpus.Term(scaling)
			m, err := corpus.Matrix(t.Context(), term, workers, pool, make([]matrix.Rows, workers.Size()))
			testenv.Must(t, err)
			want := byDefinition(term.Parts[0], texts)
			scorer := feature.NewRow(&feature.Pipeline{Columns: []*feature.Column{{Kind: feature.Text}}, Terms: []*feature.Term{term}})
			for chunk := range m.Chunks {
				rows, err := m.Read(chunk, new([]byte))
				testenv.Must(t, err)
				for i := range rows.Ends {
					row, trained, scored := m.Firsts[chunk]+i, map[string]float64{}, map[string]float64{}
					ids, values := rows.Row(i)
					for j, id := range ids {
						trained[string(term.Keys.At(int(id)))] += float64(values[j])
					}
					scorer.Reset()
					testenv.Must(t, scorer.Add(0, []byte(texts[row]), 1))
					entries, err := scorer.Encode()
					testenv.Must(t, err)
					for _, e := range entries {
						scored[string(term.Keys.At(e.Feature))] += e.Value
					}
					near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
					if !maps.EqualFunc(trained, want[row], near) || !maps.EqualFunc(scored, want[row], near) {
						t.Fatalf("%s by %s, row %d: %.300s", part.Op, scaling, row, fmt.Sprint(want[row], trained, scored))
					}
				}
			}
		}
	}
}
