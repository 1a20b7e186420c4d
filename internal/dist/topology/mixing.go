package topology

import (
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Weight returns Wᵢⱼ: one over the number of nodes that i hears if j is among them, and else 0.
func (g Graph) Weight(i, j int) float64 {
	if !g.Linked(i, j) {
		return 0
	}
	return 1 / float64(len(g.hears[i]))
}

// Matrix returns W. Its rows sum to 1, but for those of nodes that are gone, which are zero.
func (g Graph) Matrix() *mat.Dense {
	w := mat.NewDense(g.Size(), g.Size(), nil)
	for i, row := range g.hears {
		for _, j := range row {
			w.Set(i, j, 1/float64(len(row)))
		}
	}
	return w
}

// Lambda returns λ, the second largest modulus among W's eigenvalues: the factor by which the
// nodes' disagreement shrinks each round, in the long run. It is 0 for a full mesh or one node, and
// NaN in the rare case that the eigenvalues cannot be found. A λ below 1 does not prove strong
// connectivity: nodes also agree if they all follow one that hears nobody.
func (g Graph) Lambda() float64 {
	nodes := g.alive()
	if !slices.ContainsFunc(nodes, func(i int) bool { return len(g.hears[i]) < len(nodes) }) {
		return 0
	}
	values := g.Eigenvalues()
	if values == nil {
		return math.NaN()
	}
	moduli := make([]float64, g.Size())
	for k, value := range values {
		moduli[k] = cmplx.Abs(value)
	}
	slices.Sort(moduli)
	return min(moduli[len(moduli)-2], 1)
}

// Eigenvalues returns those of W, or nil in the rare case that they cannot be found.
func (g Graph) Eigenvalues() []complex128 {
	var eigen mat.Eigen
	if !eigen.Factorize(g.Matrix(), mat.EigenNone) {
		return nil
	}
	return eigen.Values(nil)
}

// AgreementRounds returns how many rounds of averaging leave a hundredth of the nodes' disagreement, if each
// leaves the given share. They are at least as many as take every node's model to every other.
func (g Graph) AgreementRounds(share float64) int {
	const left, mostRounds = 0.01, 1 << 20
	const slack = 1e-3 // so that a share such as 0.1 gives the same however it was rounded
	rounds := 0
	for _, first := range g.alive() {
		rounds = max(rounds, g.farthest(first))
	}
	if rounds == 0 || !(share > 0 && share < 1) {
		return rounds
	}
	return max(rounds, int(min(math.Ceil(math.Log(left)/math.Log(share)-slack), mostRounds)))
}

// farthest returns the most hops that a model takes to get to a node.
func (g Graph) farthest(node int) int {
	hops := make([]int, g.Size()) // counted from 1
	hops[node] = 1
	queue := []int{node}
	for at := 0; at < len(queue) && len(queue) < g.Size(); at++ {
		for _, j := range g.hears[queue[at]] {
			if hops[j] == 0 {
				hops[j], queue = hops[queue[at]]+1, append(queue, j)
			}
		}
	}
	return slices.Max(hops) - 1
}

// Stationary returns π, for which πW = π: the share of each node's model in the consensus. It sums
// to 1, and is 0 for a node that is gone.
//
// Without strong connectivity that vector is not unique, or is 0 for nodes that still train. Each
// strongly connected group then gets the π that it would have alone, times its share of the nodes.
func (g Graph) Stationary() []float64 {
	pi, living := make([]float64, g.Size()), len(g.alive())
	for _, group := range g.components() {
		own := Where(len(group), func(i, j int) bool { return g.Linked(group[i], group[j]) })
		for k, share := range stationary(own.Matrix()) {
			pi[group[k]] = share * float64(len(group)) / float64(living)
		}
	}
	return pi
}

// stationary overwrites an irreducible stochastic matrix to find its π, by the elimination of
// Grassmann, Taksar and Heyman. Unlike a general solver it never subtracts, so that even a tiny
// share is positive and accurate, as its reciprocal needs.
func stationary(w *mat.Dense) []float64 {
	n, _ := w.Dims()
	for k := n - 1; k > 0; k-- {
		last := w.RawRowView(k)[:k]
		leaving := floats.Sum(last)
		for i := range k {
			if row := w.RawRowView(i); row[k] != 0 {
				row[k] /= leaving
				floats.AddScaled(row[:k], row[k], last)
			}
		}
	}
	pi := make([]float64, n)
	pi[0] = 1
	for k := 1; k < n; k++ {
		for i := range k {
			pi[k] += pi[i] * w.At(i, k)
		}
		floats.Scale(1/floats.Sum(pi[:k+1]), pi[:k+1]) // at every step, lest it overflow
	}
	return pi
}

// StepScales returns 1/(n·πᵢ) for each of the n living nodes, and 0 for the others. Steps that are
// scaled by it give all nodes' data the same weight. It has no upper limit: a node that few others
// hear can have a scale of ten or more.
func (g Graph) StepScales() []float64 {
	scales, nodes := g.Stationary(), g.alive()
	for _, i := range nodes {
		scales[i] = min(1/(float64(len(nodes))*scales[i]), math.MaxFloat64)
	}
	return scales
}
