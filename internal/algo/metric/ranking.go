package metric

import (
	"cmp"
	"math"
)

// Each fold has a model of its own, whose intercept is higher where its held-out rows have fewer positives. So the
// ROC curve ranks rows only against those of their own fold, and average precision aligns the folds first.

// curve is a walk along one fold's ROC curve, from the highest score down. Its points are the weights
// of the negatives (X) and of the positives (Y) so far.
type curve struct {
	rest     []score // sorted
	scale    float64 // of the weights; it keeps their products in range
	from, to Point   // the current step, which takes all rows of one score
	end      Point
	done     bool
}

// step moves on to the next lower score.
func (c *curve) step() {
	c.from, c.done = c.to, len(c.rest) == 0
	i := len(c.rest) - 1
	for top := i; i >= 0 && c.rest[i].key == c.rest[top].key; i-- {
		weight := float64(c.rest[i].weight * c.scale)
		c.to = Point{c.to.X - min(weight, 0), c.to.Y + max(weight, 0)}
	}
	c.rest = c.rest[:i+1]
}

// measure finds the curve's end, and returns the share of pairs of a positive and a negative that
// are in the right order, ties counting half. That is NaN if there is no pair.
func (c *curve) measure() (auc float64) {
	var right, wrong float64
	walk := *c
	for walk.step(); !walk.done; walk.step() {
		right += float64((walk.to.X - walk.from.X) * (walk.from.Y + walk.to.Y))
		wrong += float64((walk.to.Y - walk.from.Y) * (walk.from.X + walk.to.X))
	}
	c.end = walk.to
	return right / (right + wrong)
}

// rates returns the false and the true positive rate at the end of the step.
func (c *curve) rates() Point { return Point{c.to.X / c.end.X, c.to.Y / c.end.Y} }

// positivesAt returns the weight of the positives at a false positive rate within the step.
func (c *curve) positivesAt(rate float64) float64 {
	from, to := c.from.X/c.end.X, c.to.X/c.end.X
	if from == to {
		return c.from.Y
	}
	return c.from.Y + float64((c.to.Y-c.from.Y)*((rate-from)/(to-from)))
}

// reportRanking sets the AUC, the average precision and the ROC curve, given each fold's sorted scores.
func reportRanking(r *Report, folds [][]score, negatives, positives float64) {
	_, exponent := math.Frexp(negatives + positives)
	var curves []*curve
	var auc, counted float64
	for _, scores := range folds {
		c := &curve{rest: scores, scale: math.Ldexp(1, -exponent)}
		if area := c.measure(); !math.IsNaN(area) {
			curves = append(curves, c)
			counted += c.end.Y
			auc += float64((area - auc) * (c.end.Y / counted))
		}
	}
	if curves == nil {
		return
	}
	r.AUC, r.AveragePrecision = &auc, finite(averagePrecision(curves, negatives, positives))
	roc := thinnedCurve{points: []Point{{}}}
	walkMeanCurve(curves, roc.add)
	roc.points = append(roc.points, roc.last)
	r.ROC = roc.points
}

// meanOfNegatives returns that of the curve's scores, which is exact if they are equal.
func (c *curve) meanOfNegatives() (mean float64) {
	total := 0.0
	for _, s := range c.rest {
		if weight := float64(-s.weight * c.scale); weight > 0 && !math.IsInf(s.value(), 0) {
			total += weight
			mean += float64((s.value() - mean) * (weight / total))
		}
	}
	return mean
}

// smallestGap returns that between two scores of the curve that differ.
func (c *curve) smallestGap() float64 {
	gap := math.MaxFloat64
	for i := 1; i < len(c.rest); i++ {
		if c.rest[i].key != c.rest[i-1].key {
			gap = min(gap, c.rest[i].value()-c.rest[i-1].value())
		}
	}
	return gap
}

// averagePrecision ranks the rows of all folds together, by how far each is above its fold's negatives. A fold
// alone has too few of those to put above its best positives.
func averagePrecision(curves []*curve, negatives, positives float64) float64 {
	walks, shifts := make([]curve, len(curves)), make([]float64, len(curves))
	end, tied := Point{}, math.Inf(1) // scores of two folds tie if they are far closer than any two of one
	for i, c := range curves {
		if walks[i] = *c; len(curves) > 1 {
			shifts[i], tied = c.meanOfNegatives(), min(tied, c.smallestGap()/2)
		}
		end = Point{end.X + c.end.X, end.Y + c.end.Y}
	}
	next := func(i int) float64 { return walks[i].rest[len(walks[i].rest)-1].value() - shifts[i] }
	var precision, gained float64
	for {
		first := -1
		for i := range walks {
			if len(walks[i].rest) > 0 && (first < 0 || next(i) > next(first)) {
				first = i
			}
		}
		if first < 0 {
			return precision / gained
		}
		top, gain, above := next(first), 0.0, Point{}
		for i := range walks {
			w := &walks[i]
			if i == first || len(w.rest) > 0 && next(i) >= top-tied {
				w.step()
				gain += w.to.Y - w.from.Y
			}
			above = Point{above.X + w.to.X, above.Y + w.to.Y}
		}
		if gain > 0 {
			found := float64(above.Y / end.Y * positives)
			precision += float64(gain * (found / (found + float64(above.X/end.X*negatives))))
			gained += gain
		}
	}
}

// walkMeanCurve visits the corners of the curves' vertical mean (Fawcett, 2006), in which a fold counts by
// its positives.
func walkMeanCurve(curves []*curve, visit func(rates Point)) {
	positives := 0.0
	for _, c := range curves {
		c.step()
		positives += c.end.Y
	}
	ends := make([]Point, len(curves))
	for !curves[0].done { // all end together, at (1, 1)
		corner := Point{1, 1}
		for i, c := range curves {
			ends[i] = c.rates()
			if cmp.Or(cmp.Compare(ends[i].X, corner.X), cmp.Compare(ends[i].Y, corner.Y)) < 0 {
				corner = ends[i]
			}
		}
		found := 0.0
		for i, c := range curves {
			if ends[i] == corner {
				c.step()
			}
			found += c.positivesAt(corner.X)
		}
		visit(Point{corner.X, found / positives})
	}
}

// thinnedCurve keeps enough points of an ROC curve that it stays, between two of them, within 1/500 of the
// straight line in each direction.
type thinnedCurve struct {
	points []Point
	last   Point // not yet among them
}

func (t *thinnedCurve) add(p Point) {
	const gap = 1.0 / 500
	kept := t.points[len(t.points)-1]
	if t.last != kept && (p.X-kept.X > gap || p.Y-kept.Y > gap) {
		t.points = append(t.points, t.last)
	}
	t.last = p
}
