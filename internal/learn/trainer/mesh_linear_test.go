package trainer_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/model"
)

// sortedShops returns rows of two categories and a text that decide a class, a count and an amount, in rising order
// of those. Most of the words mean nothing.
func sortedShops(rows int) (header string, lines []string) {
	random := rand.New(rand.NewPCG(8, 9))
	scores := map[string]float64{}
	for range rows {
		town, shop := random.IntN(5), random.IntN(7) // odd counts, or the optimum under L1 would not be unique
		score := float64(town)/2 - float64(shop%3)/2 + random.NormFloat64()
		var note string
		for range 2 + random.IntN(8) {
			word := random.IntN(20)
			note += fmt.Sprintf(" w%c", 'a'+word)
			score += 0.5 * float64(word/18)
		}
		class := min(max(int(score+1), 0), 2)
		line := fmt.Sprintf("%t,c%d,%d,%.3f,t%d,s%d,%s\n", score > 0, class, int(5*math.Exp(score/3)), 100*score+500, town, shop, note)
		lines, scores[line] = append(lines, line), score
	}
	slices.SortFunc(lines, func(a, b string) int { return cmp.Compare(scores[a], scores[b]) })
	return "sold,class,count,amount,town,shop,note\n", lines
}

// weightsByName returns a linear model's weights, whatever the order of its features.
func weightsByName(m *model.Model) map[string]float64 {
	weights, linear := map[string]float64{}, m.Predictor.(*model.Linear)
	for _, term := range m.Pipeline.Terms {
		for j := range term.Keys.Len() {
			for k := range m.Loss.Outputs {
				weights[fmt.Sprintf("%s %s %d", m.Pipeline.Title(term), term.Keys.At(j), k)] = linear.At(term.First+j, k)
			}
		}
	}
	return weights
}

// The nodes have unequal rows and unlike labels, and one-way links. With all its rows in each step, a node
// has no noise, and so the mesh must come to the optimum that Newton's method finds on one machine.
func TestALinearMeshFindsTheOptimumOfOneMachine(t *testing.T) {
	skipIfShort(t)
	header, lines := sortedShops(900)
	part := func(from, to int) string { return header + strings.Join(lines[from:to], "") }
	inputs := filesOf(t, part(0, 200), part(200, 600), part(600, 900), part(0, 900))
	links := flags("").with("topology=%s batch=300 patience=0 agree=0", writeFile(t, "links", "0 -> 1\n1 -> 2\n2 -> 0\n0 -> 2\n"))
	for _, o := range []flags{
		"label=sold loss=logistic l1=6", "label=class loss=softmax l1=2 l2=3",
		"label=amount l1=900 l2=20", "label=count loss=poisson l2=200",
	} {
		o += " columns=town,shop,note text=note ngrams=1"
		alone := train(t, 1, inputs[3], o+" tolerance=1e-6")
		want := weightsByName(alone.Model)
		check := func(how flags) {
			for rank, n := range trainMesh(t, inputs[:3], o+" "+links+" "+how) {
				got := weightsByName(n.Model)
				var apart, size float64
				for name, weight := range want {
					apart, size = math.Hypot(apart, got[name]-weight), math.Hypot(size, weight)
				}
				if apart > size/50 || size == 0 || math.Abs(float64(n.Model.Nonzero()-alone.Model.Nonzero())) > 2 {
					t.Errorf("%s %s: rank %d is %g from weights of length %g, and has %d of them, not %d",
						o, how, rank, apart, size, n.Model.Nonzero(), alone.Model.Nonzero())
				}
			}
		}
		check("epochs=250")
		if strings.Contains(string(o), "l1=6") {
			check("epochs=250 compress")
		}
		check(flags("epochs=2 rate=1e-4 init=" + saveModel(t, alone)))
	}
}
