package trainer_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// taggedText has two of many labels a row, with words that tell them and words that do not.
func taggedText(rows, labels int) string {
	var text strings.Builder
	rng := rand.New(rand.NewPCG(1, 2))
	for range rows {
		a, b := rng.IntN(labels), rng.IntN(labels)
		fmt.Fprintf(&text, "__label__%d __label__%d t%d t%d", a, b, a, b)
		for range 20 {
			fmt.Fprintf(&text, " w%d", rng.IntN(4*rows))
		}
		text.WriteString("\n")
	}
	return text.String()
}

// numberTable has a label of so many classes.
func numberTable(rows, columns, classes int) string {
	var text strings.Builder
	rng := rand.New(rand.NewPCG(1, 2))
	text.WriteString("label")
	for column := range columns {
		fmt.Fprintf(&text, ",x%d", column)
	}
	for range rows {
		fmt.Fprintf(&text, "\nk%d", rng.IntN(classes))
		for range columns {
			fmt.Fprintf(&text, ",%d", rng.IntN(300))
		}
	}
	return text.String()
}

func TestARefusalComesBeforeFittingAndNamesABudgetThatWorks(t *testing.T) {
	skipIfShort(t)
	tagged, suggested := writeFile(t, "tags.txt", taggedText(1500, 200)), regexp.MustCompile(`needs about (\d+)MiB`)
	for _, c := range []struct {
		path      string
		flags     flags
		mebibytes int64
		lacking   string
	}{
		{tagged, "ngrams=1 chars=none", 43, "distinct values"},
		{tagged, "ngrams=2 chars=none", 45, "words and phrases"},
		{tagged, "ngrams=1 chars=none", 70, "the model's weights"},
		{writeFile(t, "wide.csv", numberTable(300, 200, 2)), "model=trees trees=1 holdout=random", 44, "columns"},
		{writeFile(t, "long.csv", numberTable(30_000, 16, 100)), "model=trees trees=1 leaves=2", 43, "distinct values"},
	} {
		var fitted atomic.Bool
		tight := run.Runtime{Threads: 1, Memory: c.mebibytes << 20, Progress: func(s run.Stage, _, _ int64) {
			if strings.Contains(s.Name, "trying") || strings.Contains(s.Name, "training") {
				fitted.Store(true)
			}
		}}
		_, err := tryTrain(t.Context(), tight, fromFiles(c.path), c.flags)
		found := suggested.FindStringSubmatch(fmt.Sprint(err))
		if found == nil || !strings.Contains(err.Error(), c.lacking) || fitted.Load() {
			t.Errorf("%s in %d MiB: fitted is %v, and the error %v", c.flags, c.mebibytes, fitted.Load(), err)
			continue
		}
		mebibytes, _ := strconv.Atoi(found[1])
		tight.Memory = int64(mebibytes) << 20
		_, err = tryTrain(t.Context(), tight, fromFiles(c.path), c.flags)
		testenv.Must(t, err)
	}
}
