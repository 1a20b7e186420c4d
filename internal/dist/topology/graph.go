// Package topology says who hears whom in a mesh, and gives the mixing matrix W that follows: in a
// round each node takes the plain mean of the models that it hears, its own among them. The radio
// planner and the trainer both take W from here.
package topology

import (
	"errors"
	"fmt"
	"slices"
)

// Graph is a directed graph of nodes numbered from 0. It never changes, nor may the slices that
// its methods return.
type Graph struct {
	hears [][]int // rising, with the node itself; nil for a node that is gone
}

// New returns the graph in which node i hears itself and the nodes of hears[i].
func New(hears [][]int) (Graph, error) {
	if len(hears) == 0 {
		return Graph{}, errors.New("there are no nodes")
	}
	for i, senders := range hears {
		for _, j := range senders {
			if j < 0 || j >= len(hears) {
				return Graph{}, fmt.Errorf("node %d hears node %d, but the nodes are 0 to %d", i, j, len(hears)-1)
			}
		}
	}
	return build(len(hears), func(i int) []int { return slices.Clone(hears[i]) }), nil
}

func build(n int, senders func(i int) []int) Graph {
	g := Graph{make([][]int, n)}
	for i := range g.hears {
		row := append(senders(i), i)
		slices.Sort(row)
		g.hears[i] = slices.Compact(row)
	}
	return g
}

// Where returns the graph of n nodes in which i hears itself, and j if hears(i, j).
func Where(n int, hears func(i, j int) bool) Graph {
	g, row := Graph{make([][]int, n)}, make([]int, 0, n)
	for i := range n {
		row = row[:0]
		for j := range n {
			if i == j || hears(i, j) {
				row = append(row, j)
			}
		}
		g.hears[i] = slices.Clone(row)
	}
	return g
}

// Full returns the graph in which every node hears every other.
func Full(n int) Graph { return Where(n, func(int, int) bool { return true }) }

// Ring returns the graph in which each node hears the one before it and the one after.
func Ring(n int) Graph {
	return build(n, func(i int) []int { return []int{(i + n - 1) % n, (i + 1) % n} })
}

// Exponential returns the graph in which each node hears those 1, 2, 4, … places before it in a
// ring. Most of its links are one-way, but every node weighs the same.
func Exponential(n int) Graph {
	return build(n, func(i int) (senders []int) {
		for hop := 1; hop < n; hop *= 2 {
			senders = append(senders, (i+n-hop)%n)
		}
		return senders
	})
}

// Named returns the ring, full or exponential graph of n nodes, or false for any other name.
func Named(name string, n int) (Graph, bool) {
	graph, known := map[string]func(int) Graph{"ring": Ring, "full": Full, "exponential": Exponential}[name]
	if !known {
		return Graph{}, false
	}
	return graph(n), true
}

// Size returns the number of nodes, counting those that are gone.
func (g Graph) Size() int { return len(g.hears) }

// Equal reports whether two graphs have the same nodes and links.
func (g Graph) Equal(other Graph) bool { return slices.EqualFunc(g.hears, other.hears, slices.Equal) }

// Hears returns, in rising order, the nodes whose models node i averages: itself and its senders.
func (g Graph) Hears(i int) []int { return g.hears[i] }

// Linked reports whether node i hears node j.
func (g Graph) Linked(i, j int) bool {
	_, found := slices.BinarySearch(g.hears[i], j)
	return found
}

// Senders returns the other nodes that node i hears, in rising order.
func (g Graph) Senders(i int) []int {
	return slices.DeleteFunc(append([]int{}, g.hears[i]...), func(j int) bool { return j == i })
}

// Listeners returns the other nodes that hear node j, in rising order.
func (g Graph) Listeners(j int) (listeners []int) {
	for i := range g.hears {
		if i != j && g.Linked(i, j) {
			listeners = append(listeners, i)
		}
	}
	return listeners
}

// Restrict returns the graph without the nodes that are not alive. Nodes keep their numbers; one
// that is gone hears nobody, not even itself, and counts for nothing in λ, π and connectivity.
func (g Graph) Restrict(alive []bool) Graph {
	r := Graph{make([][]int, g.Size())}
	for i, row := range g.hears {
		if alive[i] {
			r.hears[i] = slices.DeleteFunc(slices.Clone(row), func(j int) bool { return !alive[j] })
		}
	}
	return r
}

func (g Graph) alive() (nodes []int) {
	for i, row := range g.hears {
		if len(row) > 0 {
			nodes = append(nodes, i)
		}
	}
	return nodes
}

// StronglyConnected reports whether every node's model gets to every other, in one hop or more.
func (g Graph) StronglyConnected() bool {
	_, _, found := g.Gap()
	return !found
}

// Gap finds a node whose model never gets to another, if the graph is not strongly connected.
func (g Graph) Gap() (from, to int, found bool) {
	nodes := g.alive()
	if len(nodes) == 0 {
		return 0, 0, false
	}
	first := nodes[0]
	upstream, downstream := g.upstream(first), g.reversed().upstream(first)
	for _, i := range nodes {
		if !upstream[i] {
			return i, first, true
		} else if !downstream[i] {
			return first, i, true
		}
	}
	return 0, 0, false
}

// components returns the strongly connected groups of the living nodes, each in rising order.
func (g Graph) components() (groups [][]int) {
	reversed, placed := g.reversed(), make([]bool, g.Size())
	for _, first := range g.alive() {
		if placed[first] {
			continue
		}
		var group []int
		downstream := reversed.upstream(first)
		for i, upstream := range g.upstream(first) {
			if upstream && downstream[i] {
				group = append(group, i)
				placed[i] = true
			}
		}
		groups = append(groups, group)
	}
	return groups
}

func (g Graph) reversed() Graph {
	heardBy := make([][]int, g.Size())
	for i, row := range g.hears {
		for _, j := range row {
			heardBy[j] = append(heardBy[j], i)
		}
	}
	return Graph{heardBy}
}

// upstream marks the nodes whose models get to node i.
func (g Graph) upstream(i int) []bool { return Reachable(g.Size(), i, g.Hears) }

// Reachable marks, among n nodes, the first and those that edges lead to from it.
func Reachable(n, first int, edges func(from int) []int) []bool {
	seen := make([]bool, n)
	seen[first] = true
	for queue := []int{first}; len(queue) > 0; queue = queue[1:] {
		for _, j := range edges(queue[0]) {
			if !seen[j] {
				seen[j] = true
				queue = append(queue, j)
			}
		}
	}
	return seen
}

// Air is a mesh whose nodes take turns on a radio channel: what a trainer needs of a plan.
type Air struct {
	Graph Graph
	Names []string
	Rates []float64 // in bits a second; 0 for a node that does not send
}

// Seconds returns the time of a round in which each node sends the given bits.
func (a *Air) Seconds(bits int64) (seconds float64) {
	for rank := range a.Rates {
		seconds += a.SecondsOf(rank, bits)
	}
	return seconds
}

// SecondsOf returns the time in which one node sends the given bits.
func (a *Air) SecondsOf(rank int, bits int64) float64 {
	if a.Rates[rank] == 0 {
		return 0
	}
	return float64(bits) / a.Rates[rank]
}
