// Package stack finds the weighted sum of several models' scores that has the least log loss on held-out rows.
// That both chooses among the models and turns their scores into probabilities.
package stack

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Problem is the members' scores for some rows.
type Problem struct {
	Outputs int
	// Softmax says that a row has one class among the outputs. Otherwise each is a yes or no of its own.
	Softmax bool
	Members []Member
	Labels  [][]uint16 // by row, the outputs that are true
	Weights []float64  // by row, about 1 on average
}

// Member is one model.
type Member struct {
	Scores []float32 // by row and then output; or by output, if they are the same for all rows
	Signed bool      // its weight may be negative, and it is never left out
}

func (m *Member) row(i, outputs int) []float32 { return m.Scores[i*outputs%len(m.Scores):][:outputs] }

// Scores sets a row's stacked scores.
func (p *Problem) Scores(dst []float32, weights []float64, row int) {
	clear(dst)
	for i, weight := range weights {
		if weight != 0 {
			kernel.AddScaled(dst, p.Members[i].row(row, p.Outputs), float32(weight))
		}
	}
}

// point is the loss at some weights, with its derivatives.
type point struct {
	weights, gradient []float64
	hessian           [][]float64
	loss              float64
}

// Solve returns the members' weights, by Newton's method. A member that gains less than chance would, or next
// to nothing, gets 0.
func (p *Problem) Solve(ctx context.Context) ([]float64, error) {
	const chance, slight = 1, 1e-3 // in the loss of all rows, and as a share of it
	used, needed := slices.Repeat([]bool{true}, len(p.Members)), make([]bool, len(p.Members))
	at := p.descend(ctx, p.measure(make([]float64, len(p.Members))), used)
	for ctx.Err() == nil {
		allowed := max(chance, slight*at.loss)
		weakest, start := p.weakest(at, used, needed, allowed)
		if weakest < 0 {
			break
		}
		// The parabola only suggests: where few rows are wrong, it understates what a member gains.
		used[weakest] = false
		if without := p.descend(ctx, p.measure(start), used); without.loss < at.loss+allowed {
			at = without
		} else {
			used[weakest], needed[weakest] = true, true
		}
	}
	return at.weights, ctx.Err()
}

// weakest returns the member that seems to gain the least, with the weights without it, or −1 if all that are not
// known to be needed gain enough.
func (p *Problem) weakest(at *point, used, needed []bool, enough float64) (weakest int, without []float64) {
	weakest = -1
	for i, m := range p.Members {
		if m.Signed || needed[i] || at.weights[i] == 0 {
			continue
		}
		used[i] = false
		if weights, change := p.minimum(at, used); change < enough {
			weakest, enough, without = i, change, weights
		}
		used[i] = true
	}
	return weakest, without
}

func (p *Problem) descend(ctx context.Context, at *point, used []bool) *point {
	const maxSteps, maxHalvings, tolerance = 50, 20, 1e-4
	for step := 0; step < maxSteps && ctx.Err() == nil; step++ {
		weights, change := p.minimum(at, used)
		if -change < tolerance*at.loss {
			break
		}
		next := p.measure(weights)
		for halvings := 0; !(next.loss < at.loss); halvings++ {
			if halvings == maxHalvings {
				return at
			}
			for i := range weights {
				weights[i] = (weights[i] + at.weights[i]) / 2
			}
			next = p.measure(weights)
		}
		at = next
	}
	return at
}

// minimum returns the lowest allowed point of the parabola at a point, and how much higher it lies.
func (p *Problem) minimum(at *point, used []bool) (weights []float64, change float64) {
	const sweeps, settled = 2000, 1e-6 // members are few, and much alike; the second is a share of the largest step
	weights, gradient := slices.Clone(at.weights), slices.Clone(at.gradient)
	largest := 0.0
	for range sweeps {
		longest := 0.0
		for i, curvatures := range at.hessian {
			next := 0.0
			if used[i] {
				next = weights[i] - gradient[i]/curvatures[i]
			}
			if !p.Members[i].Signed {
				next = max(next, 0)
			}
			step := next - weights[i]
			change += float64(step * (gradient[i] + float64(step*curvatures[i]/2)))
			for j, curvature := range curvatures {
				gradient[j] += float64(step * curvature)
			}
			weights[i], longest = next, max(longest, math.Abs(step))
		}
		if largest = max(largest, longest); longest <= settled*largest {
			break
		}
	}
	return weights, change
}

// ridge keeps the weights finite where the members make no mistake.
const ridge = 0.5

func (p *Problem) measure(weights []float64) *point {
	n := len(weights)
	at := &point{weights: weights, gradient: make([]float64, n)}
	at.hessian = slices.Collect(slices.Chunk(make([]float64, n*n), n))
	s := &scratch{z: make([]float32, p.Outputs), e: make([]float32, p.Outputs)}
	s.x, s.mean = make([]float64, n), make([]float64, n)
	for row, weight := range p.Weights {
		p.Scores(s.z, weights, row)
		s.rows = s.rows[:0]
		for i := range p.Members {
			s.rows = append(s.rows, p.Members[i].row(row, p.Outputs))
		}
		for _, output := range p.Labels[row] {
			at.loss -= float64(weight * float64(s.z[output]))
			at.addGradient(s.at(int(output)), -weight)
		}
		if p.Softmax {
			at.addSoftmax(s, weight)
		} else {
			at.addLogistic(s, weight)
		}
	}
	for i, weight := range weights {
		at.loss += float64(ridge / 2 * weight * weight)
		at.gradient[i] += float64(ridge * weight)
		at.hessian[i][i] += ridge
		for j := range i {
			at.hessian[j][i] = at.hessian[i][j]
		}
	}
	return at
}

// scratch is one row.
type scratch struct {
	rows    [][]float32 // by member
	z, e    []float32   // by output
	x, mean []float64   // by member
}

// at returns the members' scores for an output.
func (s *scratch) at(output int) []float64 {
	for i, scores := range s.rows {
		s.x[i] = float64(scores[output])
	}
	return s.x
}

func (at *point) addGradient(x []float64, by float64) {
	for i := range x {
		at.gradient[i] += float64(by * x[i])
	}
}

// addCurvature fills the lower triangle.
func (at *point) addCurvature(x []float64, by float64) {
	for i, curvatures := range at.hessian {
		factor := by * x[i]
		for j := range x[:i+1] {
			curvatures[j] += float64(factor * x[j])
		}
	}
}

// addSoftmax adds ln Σ exp(z). The derivatives leave out the improbable classes, which are most.
func (at *point) addSoftmax(s *scratch, weight float64) {
	const improbable = 1e-4 // beside the most probable
	top := slices.Max(s.z)
	for k, z := range s.z {
		s.e[k] = z - top
	}
	kernel.Exp(s.e)
	var all, probable float64
	for _, e := range s.e {
		if all += float64(e); e >= improbable {
			probable += float64(e)
		}
	}
	at.loss += float64(weight * (float64(top) + kernel.Log(all)))
	clear(s.mean)
	for k, e := range s.e {
		if e < improbable {
			continue
		}
		x, probability := s.at(k), float64(e)/probable
		at.addCurvature(x, weight*probability)
		for i := range x {
			s.mean[i] += float64(probability * x[i])
		}
	}
	at.addGradient(s.mean, weight)
	at.addCurvature(s.mean, -weight)
}

// addLogistic adds Σ ln(1 + exp(z)).
func (at *point) addLogistic(s *scratch, weight float64) {
	const improbable = 1e-6
	for k, z := range s.z {
		s.e[k] = -float32(math.Abs(float64(z)))
	}
	kernel.Exp(s.e)
	for k, z := range s.z {
		e := float64(s.e[k])
		probability := e / (1 + e)
		if z > 0 {
			probability = 1 - probability
		} else if probability < improbable {
			continue
		}
		at.loss += float64(weight * (float64(max(z, 0)) + kernel.Log(1+e)))
		x := s.at(k)
		at.addGradient(x, weight*probability)
		at.addCurvature(x, weight*probability*(1-probability))
	}
}
