package metric

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/task"
)

// pairedCase draws the rows that two models have scored.
type pairedCase struct {
	name    string
	pairing Pairing
	units   int
	// draw adds a row to each model's metrics, given the luck that the models have in its group.
	draw              func(r *rand.Rand, luck [2]float64, weight float64, both [2]*Accumulator) (label float64)
	weighted, grouped bool
}

func drawBinary(r *rand.Rand, luck [2]float64, weight float64, both [2]*Accumulator) float64 {
	z := 1.5*r.NormFloat64() - 0.5
	positive := r.Float64()*(1+math.Exp(-z)) < 1
	for side, a := range both {
		a.AddBinary(positive, math.Round(8*(z+luck[side]+r.NormFloat64()/float64(1+side)))/8, weight)
	}
	return map[bool]float64{true: 1}[positive]
}

func drawCount(r *rand.Rand, luck [2]float64, weight float64, both [2]*Accumulator) float64 {
	z := 1 + r.NormFloat64()/2
	y := math.Floor(math.Exp(z + r.NormFloat64()/4))
	for side, a := range both {
		a.AddNumber(y, math.Exp(z+luck[side]/4+r.NormFloat64()/float64(4+side)), weight)
	}
	return y
}

func drawClass(r *rand.Rand, _ [2]float64, weight float64, both [2]*Accumulator) float64 {
	class := r.IntN(3)
	for side, a := range both {
		p := []float64{r.Float64(), r.Float64(), r.Float64()}
		p[class] += 0.2 + 0.1*float64(side)
		total := p[0] + p[1] + p[2]
		a.AddClasses(class, []float64{p[0] / total, p[1] / total, p[2] / total}, weight)
	}
	return float64(class)
}

func drawLabels(r *rand.Rand, _ [2]float64, weight float64, both [2]*Accumulator) float64 {
	classes := []uint16{uint16(r.IntN(4)), uint16(4 + r.IntN(4))}[:1+r.IntN(2)]
	for side, a := range both {
		z := make([]float64, 8)
		for class := range z {
			z[class] = r.NormFloat64() - 1
		}
		for _, class := range classes {
			z[class] += 1 + float64(side)/3
		}
		a.AddLabels(classes, z, weight)
	}
	return float64(len(classes))
}

func (c pairedCase) rows(r *rand.Rand, units int) (rows []PairedRow, both [2]*Accumulator) {
	both = [2]*Accumulator{New(c.pairing.Spec), New(c.pairing.Spec)}
	for unit := range units {
		size, luck, group := 1, [2]float64{}, int32(-1)
		if c.grouped {
			size, luck, group = 1+r.IntN(14), [2]float64{r.NormFloat64(), r.NormFloat64()}, int32(unit)
		}
		for range size {
			row := PairedRow{Weight: 1, Group: group}
			if c.weighted {
				row.Weight = 0.1 + r.ExpFloat64()
			}
			row.Label = c.draw(r, luck, row.Weight, both)
			row.Of = [2]Outcome{both[0].Last, both[1].Last}
			rows = append(rows, row)
		}
	}
	return rows, both
}

func TestPairedIntervalsCoverTheTruth(t *testing.T) {
	trials, population := 1000, 400
	if testing.Short() {
		trials, population = 100, 100
	}
	binary := Spec{Task: task.Binary, Classes: []string{"0", "1"}, Threshold: 0.5, Cost: task.Cost{FalseNegative: 3, FalsePositive: 1}}
	counts := Spec{Task: task.Regression, Poisson: true, HuberDelta: 1}
	classes := Spec{Task: task.Multiclass, Classes: []string{"a", "b", "c"}}
	labels := Spec{Task: task.Multilabel, Classes: strings.Split("abcdefgh", ""), Threshold: 0.5}
	for _, c := range []pairedCase{
		{"two classes", Pairing{Spec: binary}, 300, drawBinary, false, false},
		{"weights", Pairing{Spec: binary}, 300, drawBinary, true, false},
		{"groups", Pairing{Spec: binary, Ranks: true}, 60, drawBinary, false, true},
		{"counts", Pairing{Spec: counts}, 300, drawCount, true, false},
		{"three classes", Pairing{Spec: classes}, 200, drawClass, true, false},
		{"several labels", Pairing{Spec: labels}, 100, drawLabels, false, false},
	} {
		r := rand.New(rand.NewPCG(1, 2))
		rows, both := c.rows(r, population*c.units)
		truth, reports := map[string]float64{}, [2]map[string]float64{both[0].Report().Scalars(), both[1].Report().Scalars()}
		for _, d := range c.pairing.Compare(rows) {
			truth[d.Metric] = d.Difference
			if want, has := reports[0][d.Metric]; has && math.Abs(d.Old-want)+math.Abs(d.New-reports[1][d.Metric]) > 1e-9 {
				t.Errorf("%s: %+v, where the reports have %v and %v", c.name, d, want, reports[1][d.Metric])
			}
		}
		covered := map[string]int{}
		for range trials {
			rows, _ := c.rows(r, c.units)
			for _, d := range c.pairing.Compare(rows) {
				if d.Interval[0] <= truth[d.Metric] && truth[d.Metric] <= d.Interval[1] {
					covered[d.Metric]++
				}
			}
		}
		t.Logf("%s, of %d: %v", c.name, trials, covered)
		for _, key := range c.pairing.Metrics() {
			// Nearly every group has a hit under both models, and that interval errs on the wide side.
			share, slack := float64(covered[key])/float64(trials), 0.005+0.8/math.Sqrt(float64(trials))
			if share < 0.95-slack || share > 0.95+slack && key != "hit_rate_at_10" {
				t.Errorf("%s: the interval of %s covers the truth in %.3f of the trials", c.name, key, share)
			}
		}
	}
}
