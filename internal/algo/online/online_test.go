package online

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
)

func newLearner(kind loss.Kind, memory int64) *Learner {
	return New(Settings{Loss: loss.Loss{Kind: kind, Outputs: 1, Delta: 1}, Prior: 0.5, MinCount: 2}, Intercept{}, memory)
}

func learnRow(l *Learner, y, weight float64, values []float32, keys ...int) float64 {
	r := &Rows{Values: values, Starts: []uint32{0, uint32(len(keys))}, Labels: []float64{y}, Weights: []float64{weight}}
	for _, key := range keys {
		r.Prints = append(r.Prints, printOf(key))
	}
	return l.Learn(r, 0)
}

func printOf(key int) Print { return NewPrinter("term", true).Print(fmt.Append(nil, key)) }

func TestPrintsNeverChange(t *testing.T) {
	p := NewPrinter(`"site" category 0,`, false)
	got := fmt.Sprintf("%x %x %x", p.Print([]byte("a")), p.Print([]byte("example.org")), p.Print([]byte("a name of over two words")))
	if want := "321e699e581e047f 43f599f3e2968a7f 9f07caa90c3edc7f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Where no row has two features, the filter is exact.
func TestOneHotRowsGiveRidgeRegression(t *testing.T) {
	rng, l := rand.New(rand.NewPCG(1, 1)), newLearner(loss.Squared, 1<<30)
	sums, masses := map[int]float64{}, map[int]float64{}
	for range 30_000 { // enough features for the table to grow
		key, y, weight := rng.IntN(8000), rng.NormFloat64(), 0.5+rng.Float64()
		learnRow(l, y, weight, nil, key)
		sums[key], masses[key] = sums[key]+weight*y, masses[key]+weight
	}
	for key, mass := range masses {
		weight, variance, _ := l.Feature(printOf(key))
		if want := 1 / (mass + 2); math.Abs(float64(weight)-sums[key]*want) > 1e-5 || math.Abs(float64(variance)-want) > 1e-5 {
			t.Fatalf("feature %d has %g and %g, want %g and %g", key, weight, variance, sums[key]*want, want)
		}
	}
}

func TestNoRowMovesItsScorePastItsLabel(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 1))
	for _, kind := range []loss.Kind{loss.Squared, loss.Huber, loss.Poisson, loss.Soft} {
		l := newLearner(kind, 1<<30)
		for range 3000 {
			keys := []int{rng.IntN(9), rng.IntN(9), 9 + rng.IntN(99)} // the first two may be the same
			values := []float32{float32(math.Exp(5 * rng.NormFloat64())), 1, -2}
			y, weight := 0.05+0.9*rng.Float64(), math.Exp(3*rng.NormFloat64())
			best := map[loss.Kind]float64{loss.Squared: y, loss.Huber: y, loss.Poisson: math.Log(y), loss.Soft: math.Log(y / (1 - y))}[kind]
			before, after := learnRow(l, y, weight, values, keys...), 0.0
			for i, key := range keys {
				w, _, _ := l.Feature(printOf(key))
				after += float64(w) * float64(values[i])
			}
			if slack := 0.05 + 1e-4*math.Abs(before); !(after >= min(before, best)-slack && after <= max(before, best)+slack) {
				t.Fatalf("%s: the score went from %g to %g, and the label is at %g", kind, before, after, best)
			}
		}
	}
}

func TestTheUnitOfAFeatureChangesNoScore(t *testing.T) {
	rng, plain, scaled := rand.New(rand.NewPCG(3, 1)), newLearner(loss.Logistic, 1<<30), newLearner(loss.Logistic, 1<<30)
	for range 1000 {
		x, z := float32(rng.ExpFloat64()), float32(rng.NormFloat64())
		y := float64(int(x+z+1) & 1)
		if a, b := learnRow(plain, y, 1, []float32{x, z}, 1, 2), learnRow(scaled, y, 1, []float32{x * (1 << 30), z / (1 << 20)}, 1, 2); a != b {
			t.Fatalf("the scores are %g and %g", a, b)
		}
	}
}

func TestEvictionKeepsTheUsefulAndTheStateReturns(t *testing.T) {
	l := newLearner(loss.Squared, 100_000)
	const features = 4000
	for key := range features {
		learnRow(l, float64(1+key), 1, nil, key)
	}
	evicted := l.Evict()
	if evicted < features/9 || evicted > features/7 {
		t.Errorf("evicted %d of %d", evicted, features)
	}
	state, other := slices.Clone(l.Drain()), newLearner(loss.Squared, 1<<30)
	if other.Reserve(features); !other.Restore(state) || other.Restore(state[:SlotSize]) {
		t.Fatal("the state is refused, or a feature is taken twice")
	}
	for key := range features {
		if w, _, _ := other.Feature(printOf(key)); w == 0 && key > evicted+5 || w != 0 && key < evicted-5 {
			t.Errorf("feature %d has the weight %g after %d were evicted", key, w, evicted)
		}
	}
	if !bytes.Equal(other.Drain(), state) {
		t.Error("the state depends on the size of the table")
	}
}

func TestQuickExpHasThePrecisionOfAFloat32(t *testing.T) {
	for x := -699.0; x < 699; x += 0.0371 {
		if got, want := quickExp(x), math.Exp(x); !(math.Abs(got/want-1) < 2e-8) {
			t.Fatalf("exp(%g) is %g, not %g", x, want, got)
		}
	}
	if small, large := quickExp(math.Inf(-1)), quickExp(1e300); !(small > 0 && small < 1e-300 && large > 1e300) {
		t.Errorf("the ends are %g and %g", small, large)
	}
}
