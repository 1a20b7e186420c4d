package trainer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// noiseLines returns rows of a CSV file whose labels no column tells, though each row can be recognised.
func noiseLines(rows int, seed uint64) (lines []string) {
	rng := rand.New(rand.NewPCG(seed, 1))
	for range rows {
		lines = append(lines, fmt.Sprintf("a%d,b%d,c%d,%d\n", rng.IntN(rows), rng.IntN(rows), rng.IntN(rows), rng.IntN(2)))
	}
	return lines
}

func noiseFile(t *testing.T, lines ...[]string) string {
	return writeFile(t, "rows.csv", "a,b,c,y\n"+strings.Join(slices.Concat(lines...), ""))
}

func TestOnlineIsNotFlatteredByRowsThatRecur(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	shuffled := slices.Repeat(noiseLines(2000, 1), 4)
	rng.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	var sessions []string
	for session := range 800 {
		rate := []float64{0.15, 0.85}[rng.IntN(2)]
		for range 10 {
			y := map[bool]int{true: 1}[rng.Float64() < rate]
			sessions = append(sessions, fmt.Sprintf("s%d,b%d,c%d,%d\n", session, rng.IntN(9), rng.IntN(9), y))
		}
	}
	for name, lines := range map[string][]string{
		"shuffled copies": shuffled, "a long file twice": slices.Repeat(noiseLines(11_000, 2), 2), "sessions": sessions,
	} {
		got := train(t, 2, fromFiles(noiseFile(t, lines)), "solver=online label=y")
		if auc := *got.Validation.AUC; math.Abs(auc-0.5) > 0.1 || got.Online.Loss < 0.68 {
			t.Errorf("%s: the AUC is %.3f and the progressive loss %.3f, where new rows allow only chance", name, auc, got.Online.Loss)
		}
	}
}

func TestOnlineGivesNoMetricsOfRowsThatItHasLearned(t *testing.T) {
	old, fresh := noiseLines(1000, 3), noiseLines(1000, 4)
	o := flags("init=" + saveModel(t, train(t, 1, fromFiles(noiseFile(t, old)), "solver=online label=y")))
	if again := train(t, 1, fromFiles(noiseFile(t, old)), o); again.Validation != nil {
		t.Errorf("the same rows again have an AUC of %.3f", *again.Validation.AUC)
	}
	if more := train(t, 1, fromFiles(noiseFile(t, old, fresh)), o); more.Validation == nil {
		t.Error("new rows after the old ones have no metrics")
	}
}

func TestOnlineFindsAColumnThatGivesAwayTheLabel(t *testing.T) {
	lines := noiseLines(1000, 5)
	if got := train(t, 1, fromFiles(noiseFile(t, lines)), "solver=online label=y"); got.Leak != "" {
		t.Errorf("%s is taken for a leak", got.Leak)
	}
	for i := range lines {
		lines[i] = fmt.Sprintf("a%d,b%d,c%d,%[2]d\n", i%7, i*i/3%2, i%11)
	}
	if got := train(t, 1, fromFiles(noiseFile(t, lines)), "solver=online label=y"); got.Leak != "b" {
		t.Errorf("the leak is %q, want b", got.Leak)
	}
}
