package solver_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	ft "github.com/covey-ml/covey/internal/feature/featurize/featurizetest"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/train"
)

var labelFor = map[loss.Kind]string{
	loss.Logistic: "y", loss.Exp: "y", loss.Softmax: "class",
	loss.Squared: "amount", loss.Huber: "amount", loss.Poisson: "count",
}

// exactly returns options that solve far beyond any default.
func exactly(kind loss.Kind, l1, l2 float64, columns ...string) train.Options {
	return train.Options{
		Label: labelFor[kind], Loss: string(kind), Columns: columns, Bins: feature.BinsQuantile, Ngrams: 1,
		L1: []float64{l1}, L2: []float64{l2}, Solver: string(solver.Newton), Tolerance: 1e-5, Iterations: 50_000,
	}
}

// fit is a problem with its rows and its solver.
type fit struct {
	*featurize.Design
	rows    []ft.Row
	options train.Options
	target  *featurize.Target
	solver  *solver.Solver
	problem *solver.Problem
}

// setUp states the problem that package train would, but starts it from zero.
func setUp(t *testing.T, env featurize.Env, rows []ft.Row, o train.Options) *fit {
	kind, method, c := loss.Kind(o.Loss), solver.Method(o.Solver), ft.Config{Crosses: o.Cross}
	c.Spec = featurize.Spec{Label: o.Label, Loss: kind, Columns: o.Columns, Weight: o.Weight, ClassWeight: o.ClassWeight}
	for _, name := range o.Text {
		c.Kinds = append(c.Kinds, featurize.Declared{Name: name, Kind: feature.Text})
	}
	c.Style = feature.Style{Bins: o.Bins, Ngrams: o.Ngrams, Straight: !kind.Classifies()}
	c.Dense, c.Centered = method == solver.Newton, !o.NoIntercept
	f := &fit{Design: ft.Build(t, env, rows, c), rows: rows, options: o}
	f.target = ft.Must(f.Target(t.Context(), kind, !o.NoIntercept))
	f.solver = &solver.Solver{
		Matrix: f.Matrix, Workers: env.Workers, Ranks: env.Ranks,
		Method: method, Tolerance: o.Tolerance, Iterations: o.Iterations,
	}
	f.problem = &solver.Problem{
		Loss: f.target.Loss, L1: o.L1[0] / f.target.Spread, L2: o.L2[0], NoIntercept: o.NoIntercept, Mass: f.target.Mass,
		Labels: f.target.Labels, RowWeights: ft.Must(f.TrainingWeights(t.Context(), holdout.Split{}, nil)),
		State: solver.State{Weights: make([]float64, f.Matrix.Features()*f.target.Loss.Outputs)},
	}
	return f
}

func solve(t *testing.T, rows []ft.Row, o train.Options) *fit {
	f := setUp(t, ft.Env(t, comm.Alone()), rows, o)
	ft.Check(f.solver.Solve(t.Context(), []*solver.Problem{f.problem}))
	return f
}

func (f *fit) extract() *featurize.Fitted {
	return f.Extract(f.target, f.problem.Weights, func(*feature.Term) bool { return true })
}

// objective is the solver's own figure, in the user's units.
func (f *fit) objective() float64 { return f.problem.Objective * f.target.Spread * f.target.Spread }

// trainRows goes through the whole of training.
func trainRows(t *testing.T, rows []ft.Row, o train.Options) *train.Result {
	var converted []covey.Row
	for _, r := range rows {
		converted = append(converted, r)
	}
	return ft.Must(train.Rows(t.Context(), slices.Values(converted), o))
}

func wantClose(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %.9g, want %.9g (off by %.2g of it)", what, got, want, got/want-1)
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("other tests run the same goroutines")
	}
}

func wantOptimal(t *testing.T, o train.Options) {
	skipIfShort(t)
	f := solve(t, ft.Rows(160), o)
	if b := f.extract().Intercepts; o.NoIntercept && slices.ContainsFunc(b, func(b float64) bool { return b != 0 }) {
		t.Errorf("the intercepts are %v", b)
	}
	p := f.reference()
	objective, optimum := f.objectiveOf(f), p.solve()
	wantClose(t, "the reported objective", f.objective(), objective, 2e-5)
	wantClose(t, "the objective", objective, optimum, 2e-5)
	wantClose(t, "the objective of package train", trainRows(t, f.rows, o).Objective, optimum, 2e-5)
	if share := p.violation(p.pointOf(f, f.Pipeline)); !(share < 1e-5) {
		t.Errorf("steps in single weights would gain %.2g of the objective", share)
	}
}

func TestNewtonFindsTheOptimum(t *testing.T) {
	for _, kind := range loss.Kinds {
		for shape, columns := range map[string][]string{
			"one-hot": {"town", "shop", "age"},
			"sparse":  {"note", "tags", "basket"},
			"dense":   {"tiny", "huge", "year", "twin", "shop"},
		} {
			for name, penalty := range map[string][2]float64{
				"l1": {1.5, 0}, "l2": {0, 2}, "both and weights": {0.7, 0.5}, "no intercept": {0.5, 3},
			} {
				o := exactly(kind, penalty[0], penalty[1], columns...)
				o.NoIntercept = name == "no intercept"
				if name == "both and weights" {
					o.Weight = "w"
					o.ClassWeight = map[string]map[string]float64{"y": {"false": 3}, "class": {"b": 3}}[o.Label]
				}
				switch {
				case shape == "dense":
					o.Bins = feature.BinsNone
				case shape == "sparse":
					o.Text = []string{"note"}
				case name == "l1":
					o.Cross = []string{"town:shop"}
				}
				t.Run(fmt.Sprint(kind, "/", shape, "/", name), func(t *testing.T) { wantOptimal(t, o) })
			}
		}
	}
}

func TestBoostingFindsTheOptimum(t *testing.T) {
	for _, method := range []string{"boost", "boom"} {
		for _, kind := range []loss.Kind{loss.Logistic, loss.Exp} {
			o := exactly(kind, 1.5, 0, "town", "twin", "tags", "basket")
			o.Solver, o.Bins, o.Weight, o.NoIntercept = method, feature.BinsNone, "w", kind == loss.Exp
			t.Run(fmt.Sprint(method, "/", kind), func(t *testing.T) { wantOptimal(t, o) })
		}
	}
}

func TestBoostNeverRaisesTheObjective(t *testing.T) {
	for _, kind := range []loss.Kind{loss.Logistic, loss.Exp} {
		o := exactly(kind, 1, 0, "town", "twin", "basket")
		o.Solver, o.Bins, o.Tolerance, o.Iterations = "boost", feature.BinsNone, 0, 40
		f := setUp(t, ft.Env(t, comm.Alone()), ft.Rows(160), o)
		history := []float64{f.objectiveOf(f)}
		f.solver.Observe = func(int) error {
			history = append(history, f.objectiveOf(f))
			wantClose(t, "the reported objective", f.objective(), history[len(history)-1], 1e-6)
			return nil
		}
		ft.Check(f.solver.Solve(t.Context(), []*solver.Problem{f.problem}))
		if len(history) != 41 || !slices.IsSortedFunc(history, func(a, b float64) int { return cmp.Compare(b, a) }) {
			t.Errorf("%s: the objectives are %v", kind, history)
		}
	}
}

func TestWeightsAreCopies(t *testing.T) {
	skipIfShort(t)
	weighted := ft.Rows(160)
	var copied []ft.Row
	for i, r := range weighted {
		copies := []int{1, 3, 0, 1}[i%4]
		r["w"] = copies
		if copies == 0 {
			r["town"], r["year"], r["class"], r["basket"] = "nowhere", 1e30, "z", map[string]float64{"a": 1e30}
		}
		copied = append(copied, slices.Repeat([]ft.Row{r}, copies)...)
	}
	for _, kind := range loss.Kinds {
		o := exactly(kind, 0.5, 2, "town", "age", "year", "basket", "tags")
		want := solve(t, copied, o)
		o.Weight = "w"
		got := solve(t, weighted, o)
		if a, b := got.target.UserLoss(), want.target.UserLoss(); got.Features != want.Features || a != b {
			t.Errorf("%d features under %v, want %d under %v", got.Features, a, want.Features, b)
		}
		wantClose(t, o.Loss, got.objective(), want.objective(), 1e-5)
		wantClose(t, o.Loss+" on the copies", want.objectiveOf(got), want.objective(), 1e-5)
	}
}

// variants returns f's problem, one with a stronger penalty, and one that excludes every other feature.
func (f *fit) variants() []*solver.Problem {
	var problems []*solver.Problem
	for range 3 {
		p := *f.problem
		p.Weights = slices.Clone(p.Weights)
		problems = append(problems, &p)
	}
	problems[1].L1 *= 10
	problems[2].Excluded = slices.Repeat([]bool{false, true}, f.Matrix.Features())
	return problems
}

func TestSameBitsTogetherOnRanksAsAloneOnOneThread(t *testing.T) {
	rows := ft.Rows(2400)
	for _, c := range []struct {
		method string
		kind   loss.Kind
	}{{"newton", loss.Softmax}, {"newton", loss.Huber}, {"boost", loss.Exp}, {"boom", loss.Logistic}} {
		o := exactly(c.kind, 0.5, 0, "town", "shop", "age", "tags", "basket")
		o.Solver, o.Weight, o.Iterations = c.method, "w", 5
		f := setUp(t, ft.Env(t, comm.Alone()), rows, o)
		want := f.variants()
		for i := range want {
			ft.Check(f.solver.Solve(t.Context(), want[i:i+1]))
		}
		for j, w := range want[2].Weights {
			if w != 0 && want[2].Excluded[j%f.Matrix.Features()] {
				t.Fatalf("%v: the excluded weight %d is %v", c, j, w)
			}
		}
		ft.OnRanks(t, rows, func(env featurize.Env, rows []ft.Row) {
			f := setUp(t, env, rows, o)
			got := f.variants()
			ft.Check(f.solver.Solve(t.Context(), got))
			for i, p := range got {
				if p.Iterations != 5 || !slices.Equal(p.Weights, want[i].Weights) || p.Objective != want[i].Objective {
					t.Errorf("%v: problem %d differs on rank %d", c, i, env.Ranks.Rank())
				}
			}
		})
	}
}

func TestLogOddsOfOneFeature(t *testing.T) {
	x := map[string]float64{"1": 1}
	rows := []ft.Row{{"y": 1, "x": x}, {"y": 1, "x": x}, {"y": 1, "x": x}, {"y": -1, "x": x}}
	for _, method := range []string{"newton", "boost", "boom"} {
		o := exactly(loss.Logistic, 0, 0)
		o.Solver, o.NoIntercept, o.Tolerance = method, true, 1e-6
		wantClose(t, method, solve(t, rows, o).extract().Weights[0], math.Log(3), 1e-4)
	}
}

// Under the squared loss with L2 and no intercept, a value's weight is Σy/(rows + l2).
func TestClosedFormOfAColumnWithOver16BitsOfValues(t *testing.T) {
	skipIfShort(t)
	const values, l2 = 1<<16 + 500, 0.5
	rows, sums, counts := make([]ft.Row, 2*values+9000), map[string]float64{}, map[string]float64{}
	for i := range rows {
		id, y := fmt.Sprint("v", i%values), float64(1+i%13)
		rows[i] = ft.Row{"id": id, "amount": y}
		sums["id="+id] += y
		counts["id="+id]++
	}
	o := exactly(loss.Squared, 0, l2)
	o.NoIntercept = true
	fitted := solve(t, rows, o).extract()
	names := featureNames(fitted.Pipeline)
	wantClose(t, "the number of weights", float64(len(names)), values, 0)
	for j := 0; j < len(names) && !t.Failed(); j++ {
		wantClose(t, names[j], fitted.Weights[j], sums[names[j]]/(counts[names[j]]+l2), 1e-4)
	}
}

func TestSeparableRowsEndUnconverged(t *testing.T) {
	for _, x := range [][2]map[string]float64{{{"a": 1}, {"b": 1}}, {{"a": 1e200}, {"a": 2}}} {
		result := trainRows(t, []ft.Row{{"label": 1, "x": x[0]}, {"label": -1, "x": x[1]}}, train.Options{L1: []float64{0}})
		// Only a finite model can be saved.
		if err := result.Model.Save(filepath.Join(t.TempDir(), "m")); err != nil || result.Converged {
			t.Errorf("%v: converged is %v, and saving gives %v", x, result.Converged, err)
		}
	}
}

// An intercept takes up any shift of a column, so the optimum must not move.
func TestUncentredNumberIsFitted(t *testing.T) {
	skipIfShort(t)
	objective := func(kind loss.Kind, n int, offset float64) float64 {
		rng, rows := rand.New(rand.NewPCG(1, 1)), make([]ft.Row, n)
		for i := range rows {
			x := float64(rng.IntN(1<<16)) / (1 << 14)
			score := x + rng.NormFloat64()
			rows[i] = ft.Row{"x": offset + x, "y": score > 2, "amount": score}
		}
		o := exactly(kind, 0, 1, "x")
		o.Bins, o.Iterations = feature.BinsNone, 1000
		f := solve(t, rows, o)
		return f.objectiveOf(f)
	}
	for _, kind := range []loss.Kind{loss.Logistic, loss.Squared} {
		for _, n := range []int{300, 6000} { // with few values and with many
			wantClose(t, fmt.Sprint(kind, " on ", n, " rows"), objective(kind, n, 1e7), objective(kind, n, 0), 1e-5)
		}
	}
}

// Both problems have a small subgradient far from their optimum.
func TestDefaultToleranceIsNotFooled(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var collinear, outlier []ft.Row
	for i := range 160 {
		a, b := rng.NormFloat64(), rng.NormFloat64()
		y := i == 0 || b+rng.NormFloat64() > 0
		collinear = append(collinear, ft.Row{"u": 1000 * a, "v": 1000*a + b, "y": y})
		outlier = append(outlier, ft.Row{"u": a, "v": b, "y": y})
	}
	outlier[0]["v"] = 1e6
	for name, rows := range map[string][]ft.Row{"collinear numbers": collinear, "one huge value": outlier} {
		o := exactly(loss.Logistic, 0, 0.01)
		o.Bins, o.Iterations = feature.BinsNone, 200
		f := solve(t, rows, o)
		o.Tolerance = 0 // the default
		wantClose(t, name, trainRows(t, rows, o).Objective, f.objectiveOf(f), 1e-3)
	}
}

// collinearRows have values that nearly cancel, in a few ways. What is left of them decides the labels.
func collinearRows(shape string, n int) []ft.Row {
	rng, rows := rand.New(rand.NewPCG(1, 1)), make([]ft.Row, n)
	for i := range rows {
		group, a, b, signal := rng.IntN(4), 50+10*rng.Float64(), 100*rng.Float64(), rng.NormFloat64()
		name := func(part string) string { return fmt.Sprint(part, group) }
		score := 2*signal + rng.NormFloat64()
		rows[i] = ft.Row{"y": score > 0, "amount": score, "class": fmt.Sprint("c", int(max(0, min(score+1.5, 2))))}
		values := map[string]float64{fmt.Sprint("word", rng.IntN(6)): 1}
		switch shape {
		case "pairs":
			values[name("a")], values[name("b")] = a, a+signal/20
		case "sums":
			values[name("a")], values[name("b")], values[name("c")] = a, b, a+b+signal/20
		case "category":
			rows[i]["town"], values[name("a")] = name("town"), 58+signal/20
		}
		rows[i]["x"] = values
	}
	return rows
}

func TestCollinearFeaturesReachTheOptimum(t *testing.T) {
	skipIfShort(t)
	for _, shape := range []string{"pairs", "sums", "category"} {
		for _, kind := range []loss.Kind{loss.Logistic, loss.Softmax, loss.Squared} {
			for _, penalty := range [][2]float64{{0.02, 0}, {0, 0.001}, {0.01, 0.001}} {
				o := exactly(kind, penalty[0], penalty[1], "x")
				if shape == "category" {
					o.Columns = []string{"x", "town"}
				}
				o.Tolerance, o.Iterations = config.DefaultTolerance, 1000
				f := solve(t, collinearRows(shape, 400), o)
				name := fmt.Sprint(shape, " ", kind, " ", penalty)
				if f.problem.Outcome != solver.Converged {
					t.Errorf("%s ends with outcome %d", name, f.problem.Outcome)
				}
				wantClose(t, name, f.objectiveOf(f), f.reference().solveSmoothed(), 5e-3)
			}
		}
	}
}

func TestBoostingIsNotFooledByCollinearFeatures(t *testing.T) {
	for _, method := range []string{"boost", "boom"} {
		o := exactly(loss.Logistic, 0.02, 0, "x")
		o.Solver, o.Tolerance = method, config.DefaultTolerance
		f := solve(t, collinearRows("pairs", 400), o)
		wantClose(t, method, f.objectiveOf(f), f.reference().solveSmoothed(), 5e-3)
	}
}

func TestCollinearFeaturesGiveTheSameBitsOnRanks(t *testing.T) {
	rows := collinearRows("category", 2400)
	o := exactly(loss.Logistic, 0.05, 0, "x", "town")
	o.Tolerance = config.DefaultTolerance
	want := solve(t, rows, o).problem
	if want.Objective > 0.6*want.History[0] {
		t.Fatalf("the objectives are %v", want.History)
	}
	ft.OnRanks(t, rows, func(env featurize.Env, rows []ft.Row) {
		f := setUp(t, env, rows, o)
		ft.Check(f.solver.Solve(t.Context(), []*solver.Problem{f.problem}))
		if !slices.Equal(f.problem.Weights, want.Weights) {
			t.Errorf("the weights differ on rank %d", env.Ranks.Rank())
		}
	})
}
