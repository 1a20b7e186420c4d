package metric

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/testenv"
)

var (
	binaryTask  = Spec{Task: task.Binary, Classes: []string{"no", "yes"}, Threshold: 0.3}
	classesTask = Spec{Task: task.Multiclass, Classes: []string{"a", "b", "c", "d", "e"}}
	numberTask  = Spec{Poisson: true, HuberDelta: 1.5}
	sampledTask = Spec{Task: task.Binary, Classes: []string{"no", "yes"}, Threshold: 0.3, Cost: task.Cost{FalseNegative: 7, FalsePositive: 2}, ClassWeights: []float64{4, 1}}
)

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-12*max(1, math.Abs(b)) }

func wantScalars(t *testing.T, r Report, want map[string]float64) {
	t.Helper()
	if got := r.Scalars(); !maps.EqualFunc(got, want, near) {
		t.Errorf(" got %v\nwant %v", got, want)
	}
}

// addRow adds row i of a small fixed table, with many ties.
func addRow(a *Accumulator, i int) {
	weight := 0.25 + float64(i*7%11)/3
	switch a.spec.Task {
	case task.Regression:
		label := float64(i * 5 % 13)
		a.AddNumber(label, 0.5+label*0.75+float64(i%7)/2, weight)
	case task.Binary:
		logOdds := float64(i*37%41-20) / 4
		a.AddBinary(float64(i*53%17)/2-4+logOdds > 0.3, logOdds, weight)
	default:
		p := []float64{1 + float64(i*3%7), 1.5 + float64(i*5%9), 1.25 + float64(i%6), 0.5, 0.1}
		sum := p[0] + p[1] + p[2] + p[3] + p[4]
		for class := range p {
			p[class] /= sum
		}
		a.AddClasses(i*i%13%4, p, weight)
	}
}

func filled(spec Spec) *Accumulator {
	a := New(spec)
	for i := range 200 {
		addRow(a, i)
	}
	return a
}

// The values are from scikit-learn 1.9.1, and the Huber loss from SciPy.
func TestAgreesWithScikitLearn(t *testing.T) {
	r := filled(binaryTask).Report()
	wantScalars(t, r, map[string]float64{
		"log_loss": 0.44052168180702, "accuracy": 0.7735396687009589, "auc": 0.8943712701638423,
		"precision": 0.6885245901639343, "recall": 0.9112825458052072, "average_precision": 0.8699613425432827,
		"baseline_loss": 0.6885414746152267, "mean_label": 0.4520488230165649, "mean_prediction": 0.510465081183167,
	})
	if !slices.EqualFunc(slices.Concat(r.Confusion...), []float64{138.25, 71.25, 15.333333333333334, 157.5}, near) {
		t.Errorf("the confusion is %v", r.Confusion)
	}
	r = filled(classesTask).Report()
	wantScalars(t, r, map[string]float64{
		"log_loss": 1.5596099151078526, "accuracy": 0.29511769834350476,
		"precision": 0.18932589116476203, "recall": 0.23381908013148012, "baseline_loss": 1.3039667953663876,
	})
	if !slices.EqualFunc(r.Confusion[3], []float64{20.833333333333332, 30.333333333333332, 7.916666666666667, 0, 0}, near) {
		t.Errorf("the confusion is %v", r.Confusion)
	}
	wantScalars(t, filled(numberTask).Report(), map[string]float64{
		"rmse": 1.4411970104800262, "mae": 1.1744768962510896, "r2": 0.8489379622236847,
		"deviance": 0.6524316265403829, "huber_loss": 0.918183304272014, "baseline_loss": 3.7723541049442373,
		"mean_label": 5.96817785527463, "mean_prediction": 6.454991281604185,
	})
	for want, spec := range map[float64]Spec{3.70805086680202: {}, 2.8057623296765146: {Poisson: true}} {
		if got := *filled(spec).Report().BaselineLoss; !near(got, want) {
			t.Errorf("the baseline of %v is %v; want %v", spec, got, want)
		}
	}
}

func TestOrderAndMergingMakeNoDifference(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, spec := range []Spec{binaryTask, classesTask, numberTask, sampledTask} {
		want := filled(spec).Report()
		for range 20 {
			parts := []*Accumulator{New(spec), New(spec), New(spec), New(spec)}
			for _, i := range rng.Perm(200) {
				addRow(parts[rng.IntN(3)], i)
			}
			merged := New(spec)
			for _, part := range rng.Perm(len(parts)) {
				data, _ := parts[part].MarshalBinary()
				var decoded Accumulator
				if err := decoded.UnmarshalBinary(data); err != nil || !reflect.DeepEqual(decoded.spec, spec) {
					t.Fatalf("decoded the task %v, %v", decoded.spec, err)
				}
				merged.Merge(&decoded)
				merged.Report()
			}
			if got := merged.Report(); !reflect.DeepEqual(got, want) {
				t.Fatalf(" got %v\nwant %v", got.Scalars(), want.Scalars())
			}
		}
	}
}

type binaryRow struct {
	positive                     bool
	logOdds, probability, weight float64
}

func weightOf(rows []binaryRow, from, to float64) (count int64, all, positive, predicted float64) {
	for _, row := range rows {
		if row.probability >= from && row.probability < to {
			count++
			all += row.weight
			predicted += row.weight * row.probability
			positive += row.weight * float64(kernel.OneIf(row.positive))
		}
	}
	return count, all, positive, predicted
}

func TestBinaryMetricsAgainstBruteForce(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, levels := range []float64{1, 30, 1e12} {
		a, fromProbabilities := New(binaryTask), New(binaryTask)
		rows := make([]binaryRow, 1500)
		for i := range rows {
			z := math.Round(3*rng.NormFloat64()*levels) / levels
			p := 1 / (1 + math.Exp(-z))
			rows[i] = binaryRow{rng.Float64() < p, z, p, rng.ExpFloat64()}
			a.AddBinary(rows[i].positive, z, rows[i].weight)
			fromProbabilities.AddClasses(kernel.OneIf(rows[i].positive), []float64{1 - p, p}, rows[i].weight)
		}
		r := a.Report()
		wantScalars(t, fromProbabilities.Report(), r.Scalars())

		var right, pairs float64
		for _, p := range rows {
			for _, n := range rows {
				if p.positive && !n.positive {
					pairs += p.weight * n.weight
					right += p.weight * n.weight * float64(kernel.OneIf(p.logOdds > n.logOdds)+kernel.OneIf(p.logOdds >= n.logOdds)) / 2
				}
			}
		}
		if math.Abs(*r.AUC-right/pairs) > 1e-10 {
			t.Errorf("the AUC is %v; want %v", *r.AUC, right/pairs)
		}
		_, _, positives, _ := weightOf(rows, 0, 2)
		precision := 0.0
		for _, p := range rows {
			if _, all, found, _ := weightOf(rows, p.probability, 2); p.positive {
				precision += p.weight / positives * found / all
			}
		}
		if math.Abs(*r.AveragePrecision-precision) > 1e-10 {
			t.Errorf("the average precision is %v; want %v", *r.AveragePrecision, precision)
		}
		checkEqualBins(t, rows, r.CalibrationByCount, levels > 1e6)
		for _, point := range r.Thresholds {
			_, all, found, _ := weightOf(rows, point.Threshold, 2)
			if !near(*point.Precision, found/all) || !near(*point.Recall, found/positives) {
				t.Errorf("at %v precision is %v and recall %v", point.Threshold, *point.Precision, *point.Recall)
			}
		}
		binned := int64(0)
		for _, bin := range r.Calibration {
			count, all, positive, predicted := weightOf(rows, bin.From, bin.To)
			binned += count
			if bin.Rows != count || !near(bin.Observed, positive/all) || !near(bin.Predicted, predicted/all) {
				t.Errorf("got the bin %+v", bin)
			}
		}
		if binned != r.Rows || len(r.Thresholds) != 14 {
			t.Errorf("%d of %d rows are binned, and there are %d thresholds", binned, r.Rows, len(r.Thresholds))
		}
	}
}

func checkEqualBins(t *testing.T, rows []binaryRow, bins []CalibrationBin, untied bool) {
	t.Helper()
	_, total, _, _ := weightOf(rows, 0, 2)
	left := int64(len(rows))
	for _, bin := range bins {
		count, all, positive, predicted := weightOf(rows, bin.From*(1-1e-13), bin.To*(1+1e-13))
		left -= count
		uneven := untied && math.Abs(all/total-0.1) > 0.005
		if bin.Rows != count || !near(bin.Observed, positive/all) || !near(bin.Predicted, predicted/all) || uneven {
			t.Errorf("got the bin %+v, with %v of the weight", bin, all/total)
		}
	}
	if left != 0 {
		t.Errorf("%d rows are in no bin", left)
	}
}

func TestClassWeightsAreCopiesOfRows(t *testing.T) {
	plain := sampledTask
	plain.ClassWeights = nil
	sampled, full := New(sampledTask), New(plain)
	var cost, never, always, rows float64
	for i := range 200 {
		positive, z := i%3 == 0, float64(i*37%41-20)/8
		sampled.AddBinary(positive, z, 1)
		for range 4 - 3*kernel.OneIf(positive) {
			full.AddBinary(positive, z, 1)
			predicted := 1/(1+math.Exp(-z)) >= 0.3
			cost += float64(7*kernel.OneIf(positive && !predicted) + 2*kernel.OneIf(!positive && predicted))
			never, always, rows = never+float64(7*kernel.OneIf(positive)), always+float64(2*kernel.OneIf(!positive)), rows+1
		}
	}
	r := *sampled.Report().ClassWeighted
	wantScalars(t, r, full.Report().Scalars())
	if !near(*r.Cost, cost/rows) || !near(*r.BaselineCost, min(never, always)/rows) {
		t.Errorf("the costs are %v and %v; want %v and %v", *r.Cost, *r.BaselineCost, cost/rows, min(never, always)/rows)
	}
}

func TestFoldsAreRankedApart(t *testing.T) {
	// The folds have 0, 5, 10, 15 and 20 positives among 100 rows, and the intercepts that fit the other folds.
	folds := func(score func(positive bool, row int) float64, positives ...int) Report {
		a := New(binaryTask)
		for _, count := range positives {
			for row := range 100 {
				a.AddBinary(row < count, score(row < count, row)-2-float64(count)/10, 1)
			}
			a.EndFold()
		}
		return a.Report()
	}
	r := folds(func(bool, int) float64 { return 0 }, 0, 5, 10, 15, 20)
	if *r.AUC != 0.5 || !near(*r.AveragePrecision, 0.1) || !r.NoBetterThanConstant() {
		t.Errorf("constants give %v", r.Scalars())
	}
	r = folds(func(positive bool, _ int) float64 { return float64(kernel.OneIf(positive)) / 64 }, 0, 5, 10, 15, 20)
	if *r.AUC != 1 || *r.AveragePrecision != 1 {
		t.Errorf("perfect orders give %v", r.Scalars())
	}
	tied := func(positive bool, row int) float64 { return float64(row%4 + kernel.OneIf(positive)) }
	one, alike := folds(tied, 20), folds(tied, 20, 20, 20)
	if !near(*one.AUC, *alike.AUC) || !near(*one.AveragePrecision, *alike.AveragePrecision) {
		t.Errorf("one fold gives %v, and three of it %v", one.Scalars(), alike.Scalars())
	}
}

// Folds that share one model must come close to the figures of all their rows together.
func TestFoldsOfOneModelComeCloseToPooling(t *testing.T) {
	const trials = 100
	rng := rand.New(rand.NewPCG(1, 2))
	for _, grain := range []float64{0.5, 1e9} {
		var auc, precision float64
		for range trials {
			apart, together := New(binaryTask), New(binaryTask)
			for row := range 1000 {
				positive := row%50 == 0
				z := math.Round(grain*(rng.NormFloat64()+1.5*float64(kernel.OneIf(positive)))) / grain
				apart.AddBinary(positive, z, 1)
				together.AddBinary(positive, z, 1)
				if row%200 == 199 {
					apart.EndFold()
				}
			}
			got, want := apart.Report(), together.Report()
			auc += (*got.AUC - *want.AUC) / trials
			precision += (*got.AveragePrecision - *want.AveragePrecision) / trials
		}
		if math.Abs(auc) > 0.005 || math.Abs(precision) > 0.005 {
			t.Errorf("folds add %.3f to the AUC and %.3f to the average precision", auc, precision)
		}
	}
}

func TestAUCIsExact(t *testing.T) {
	logOdds := func(p float64) float64 { return math.Log(p / (1 - p)) }
	for _, c := range []struct {
		negatives, positives []float64
		want                 float64
	}{
		{[]float64{logOdds(0.0001), logOdds(0.0002)}, []float64{logOdds(0.0003), logOdds(0.9)}, 1},
		{[]float64{800, math.Inf(-1)}, []float64{801, math.Inf(1)}, 1},
		{[]float64{math.Copysign(0, -1)}, []float64{0}, 0.5},
		{[]float64{1, 2}, []float64{2, 3}, 0.875},
	} {
		for _, weight := range []float64{1, 0.5, 0x1p900, 0x1p-900} {
			a := New(binaryTask)
			for i, z := range slices.Concat(c.negatives, c.positives) {
				a.AddBinary(i >= len(c.negatives), z, weight)
			}
			if r := a.Report(); *r.AUC != c.want || r.LogLoss == nil {
				t.Errorf("%v gives %v", c, r.Scalars())
			}
		}
	}
}

func TestSortScores(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		scores, mask := make([]score, rng.IntN(1<<rng.IntN(15))), rng.Uint64()&rng.Uint64()>>rng.IntN(64)
		for i := range scores {
			scores[i] = score{rng.Uint64() & mask, float64(rng.IntN(5) - 2)}
		}
		want := slices.SortedFunc(slices.Values(scores), compareScores)
		sortScores(scores)
		if !slices.Equal(scores, want) {
			t.Fatalf("%d scores under the mask %x are out of order", len(scores), mask)
		}
	}
}

func TestUndefinedMetricsAreAbsent(t *testing.T) {
	for name, c := range map[string]struct {
		spec Spec
		add  func(*Accumulator)
		want string
	}{
		"no rows":   {binaryTask, func(*Accumulator) {}, ""},
		"no weight": {binaryTask, func(a *Accumulator) { a.AddBinary(true, 1, 0) }, ""},
		"NaN": {binaryTask,
			func(a *Accumulator) { a.AddBinary(true, 1, 1); a.AddBinary(true, math.NaN(), 1) }, ""},
		"bad weight":   {numberTask, func(a *Accumulator) { a.AddNumber(1, 1, 2); a.AddNumber(1, 1, -1) }, ""},
		"one class":    {binaryTask, func(a *Accumulator) { a.AddBinary(false, -9, 1) }, "accuracy baseline_loss log_loss"},
		"certain miss": {binaryTask, func(a *Accumulator) { a.AddBinary(true, math.Inf(-1), 1) }, "accuracy baseline_loss recall"},
		"zero chance": {classesTask, func(a *Accumulator) { a.AddClasses(1, []float64{1, 0, 0, 0, 0}, 1) },
			"accuracy baseline_loss log_loss precision recall"},
		"one label": {Spec{}, func(a *Accumulator) { a.AddNumber(0.1, 1, 0.3); a.AddNumber(0.1, 2, 0.7) }, "baseline_loss mae rmse"},
		"overflow":  {Spec{}, func(a *Accumulator) { a.AddNumber(1e200, 0, 1); a.AddNumber(0, 0, 1) }, "mae"},
		"mean of 0": {Spec{Poisson: true}, func(a *Accumulator) { a.AddNumber(1, 0, 1) }, "baseline_loss mae rmse"},
	} {
		a := New(c.spec)
		c.add(a)
		r := a.Report()
		data, err := json.Marshal(r)
		keys := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Scalars())), func(key string) bool { return strings.HasPrefix(key, "mean_") })
		if got := strings.Join(keys, " "); got != c.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, data, err, c.want)
		}
		for key := range r.Scalars() {
			if !strings.Contains(string(data), `"`+key+`":`) {
				t.Errorf("%s: %s lacks %s", name, data, key)
			}
		}
	}
}

func TestR2OfLabelsFarFromZero(t *testing.T) {
	a := New(Spec{})
	for i := range 4 {
		a.AddNumber(1e15+float64(i), 1e15+float64(i)+0.5, 0.1)
	}
	if r2 := *a.Report().R2; !near(r2, 0.8) {
		t.Errorf("got %v; want 0.8", r2)
	}
}

func TestCutEncodingsAreRefused(t *testing.T) {
	a := filled(classesTask)
	data, _ := a.MarshalBinary()
	for size := 0; size < len(data); size += 7 {
		if err := a.UnmarshalBinary(data[:size]); err == nil || a.rows != 200 {
			t.Fatalf("%d of %d bytes gave %v and %d rows", size, len(data), err, a.rows)
		}
	}
}

func BenchmarkMillionBinaryRows(b *testing.B) {
	rng := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		a := New(binaryTask)
		for range 1_000_000 {
			a.AddBinary(rng.IntN(4) == 0, rng.NormFloat64(), 1)
		}
		a.Report()
	}
}

func TestROCAgainstCounting(t *testing.T) {
	type row struct {
		positive      bool
		score, weight float64
	}
	for _, grain := range []float64{1, 10, 1e9} { // from many ties to none
		random, a := rand.New(rand.NewPCG(1, 2)), New(Spec{Task: task.Binary, Classes: []string{"no", "yes"}})
		rows := make([]row, 3000)
		var totals [2]float64
		for i := range rows {
			r := row{positive: random.IntN(4) == 0, weight: float64(1 + random.IntN(3))}
			r.score = math.Round(grain*(random.NormFloat64()+float64(kernel.OneIf(r.positive)))) / grain
			a.AddBinary(r.positive, r.score, r.weight)
			rows[i] = r
			totals[kernel.OneIf(r.positive)] += r.weight
		}
		exact := map[Point]bool{{}: true}
		for _, threshold := range rows {
			var above [2]float64
			for _, r := range rows {
				if r.score >= threshold.score {
					above[kernel.OneIf(r.positive)] += r.weight
				}
			}
			exact[Point{above[0] / totals[0], above[1] / totals[1]}] = true
		}
		report, area := a.Report(), 0.0
		for i, p := range report.ROC[1:] {
			area += (p.X - report.ROC[i].X) * (p.Y + report.ROC[i].Y) / 2
			if !exact[p] {
				t.Fatalf("grain %g: no threshold gives %v", grain, p)
			}
		}
		if math.Abs(area-*report.AUC) > 2e-4 || len(report.ROC) > 2002 {
			t.Errorf("grain %g: %d points have the area %g, and the AUC is %g", grain, len(report.ROC), area, *report.AUC)
		}
	}
}

func TestPairsAreAnEvenSampleInAnyOrder(t *testing.T) {
	const rows = 20_000
	forward, backward, rest := New(Spec{}), New(Spec{}), New(Spec{})
	for i := range rows {
		forward.AddNumber(float64(i), float64(2*i), 1)
		j := rows - 1 - i
		[]*Accumulator{backward, rest}[i%2].AddNumber(float64(j), float64(2*j), 1)
	}
	data, _ := rest.MarshalBinary()
	testenv.Must(t, rest.UnmarshalBinary(data))
	backward.Merge(rest)
	pairs := forward.Report().Pairs
	if len(pairs) != MaxPairs || !slices.Equal(pairs, backward.Report().Pairs) {
		t.Fatalf("the %d pairs depend on the order of rows", len(pairs))
	}
	var fifths [5]int
	for _, p := range pairs {
		fifths[int(p.Y)*5/rows]++
		if p.X != 2*p.Y {
			t.Fatalf("%v is no row", p)
		}
	}
	if slices.Min(fifths[:]) < MaxPairs/5*8/10 {
		t.Errorf("the fifths of the rows have %v of the pairs", fifths)
	}
}
