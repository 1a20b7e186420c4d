package kernel

// LaneCount is how many models' weights lie side by side: a cache line of them.
const LaneCount = 16

// Lanes is a number for each of those models.
type Lanes [LaneCount]float32

// Combine sets the lanes to start plus the sum of table[ids[i]]·values[i]. As with Codes, the assembly does not
// check the ids.
func (l *Lanes) Combine(start *Lanes, table []Lanes, ids []uint32, values []float32) {
	if values = values[:len(ids)]; hasAVX2 && len(ids) > 0 {
		combineLanesAVX2(&l[0], &start[0], &table[0][0], &ids[0], &values[0], len(ids))
		return
	}
	sums := [2]Lanes{*start} // of the even and the odd terms, which do not wait for each other
	for i, id := range ids {
		sum, row, value := &sums[i%2], &table[id], values[i]
		for k := range sum {
			sum[k] += float32(row[k] * value)
		}
	}
	for k := range l {
		l[k] = sums[0][k] + sums[1][k]
	}
}

// Spread adds the lanes times values[i] to table[ids[i]].
func (l *Lanes) Spread(table []Lanes, ids []uint32, values []float32) {
	n, values := vectorPart(len(ids), 1), values[:len(ids)]
	if n > 0 {
		spreadLanesAVX2(&l[0], &table[0][0], &ids[0], &values[0], n)
	}
	for i := n; i < len(ids); i++ {
		row, value := &table[ids[i]], values[i]
		for k := range row {
			row[k] += float32(l[k] * value)
		}
	}
}

// Hinge takes steps of coordinate descent on the duals of support vector machines with the squared hinge loss.
// The assembly knows this layout.
type Hinge struct {
	Steps      Lanes // what the last row's values are to be added to the weights by
	Intercepts Lanes
	Gains      Lanes // the sum of twice the least by which each step has improved the objective

	Constant float32 // the square of the feature whose weight is the intercept
	Least    float32 // a step that would not bring the derivative down by more than this is not taken
	Square   float32 // of the row's length, with Constant
	Ridge    float32 // half the inverse of the row's cost
}

// Step moves a row's multipliers to their optimum, and reports whether any has moved. A sign is 1 or −1,
// or 0 where the row is left out.
func (h *Hinge) Step(multipliers, signs, scores *Lanes) (moved bool) {
	if hasAVX2 {
		return hingeStepAVX2(&h.Steps[0], &multipliers[0], &signs[0], &scores[0]) != 0
	}
	curvature := h.Square + h.Ridge
	for k, old := range multipliers {
		sign := signs[k]
		derivative := float32(sign*(scores[k]-sign)) + float32(old*h.Ridge)
		change := max(old-derivative/curvature, 0) - old
		if float32(max(change, -change)*curvature) > h.Least {
			moved = true
		} else {
			change = 0
		}
		multipliers[k], h.Steps[k] = old+change, change*sign
		h.Intercepts[k] += float32(h.Steps[k] * h.Constant)
		h.Gains[k] += float32(float32(change*change) * curvature)
	}
	return moved
}
