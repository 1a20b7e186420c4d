package config

import (
	"math"

	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model/vectors"
)

// The options of word vectors.
var (
	EmbedText = declare(EmbedGroup, Columns(nil), Option{
		Name: "text", Help: "read the text in these `COLUMNS`", Auto: "the one called text, or the only one",
		MayBeEmpty: true, Checkpoint: ByEffect,
	})
	CBOW = declare(EmbedGroup, false, Option{
		Name: "cbow", Help: "predict a word from its window's mean, and not from each word of it as skip-gram does",
	})
	Dim           = declare(EmbedGroup, 100, Option{Name: "dim", Help: "give each word `N` numbers", Range: between(1, vectors.MaxDim)})
	Window        = declare(EmbedGroup, 5, Option{Name: "window", Help: "look at up to `N` words on each side", Range: between(1, math.MaxInt32)})
	Negatives     = declare(EmbedGroup, 5, Option{Name: "negatives", Help: "contrast each word with `N` random ones", Range: between(1, 1000)})
	EmbedMinCount = declare(EmbedGroup, 5, Option{Name: "min-count", Help: "leave out words seen fewer than `N` times", Range: count})
	Sample        = declare(EmbedGroup, 1e-3, Option{
		Name: "sample", Help: "thin out words that are more than this `SHARE` of the text; 0 keeps all",
		Range: Range{"be a frequency below 1, such as 1e-3, or 0 to keep every word", func(x float64) bool { return x >= 0 && x < 1 }},
	})
	EmbedEpochs = declare(EmbedGroup, 5, Option{Name: "epochs", Help: "go through the text `N` times", Range: between(1, math.MaxInt32)})
	EmbedRate   = declare(EmbedGroup, 0.05, Option{Name: "rate", Help: "start at this learning `RATE`", Range: positive})
	EmbedChars  = declare(EmbedGroup, feature.NoChars, Option{
		Name: "chars", Help: "give unknown words vectors by their runs of characters: `LENGTHS` such as 3-5",
		Checkpoint: MayChange, Rule: func(_ *Values, value any) string { return checkChars(value) },
	})
	EmbedInit = declare(EmbedGroup, "", Option{
		Name: "init", Help: "go on from the `VECTORS` of a file, and keep all its words", Checkpoint: ByEffect,
	})
	EmbedSync = declare(EmbedSyncGroup, AllReduce, Option{
		Name: "sync", Help: "`HOW` workers share the vectors", Choices: []string{AllReduce, Downpour}, Checkpoint: ByEffect,
	})
	// The steps of word2vec are long, so it transfers after each.
	EmbedFetchEvery = declareInterval(EmbedSyncGroup, EmbedSync, "fetch-every", "fetch fresh parameters", 1)
	EmbedPushEvery  = declareInterval(EmbedGroup, EmbedSync, "push-every", "push gradients", 1)
)
