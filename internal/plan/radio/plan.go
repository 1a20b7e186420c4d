package radio

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/topology"
)

// DefaultModelBits is the size of the reference CNN: 21,840 parameters of 32 bits.
const DefaultModelBits = 698_880

// Goal is what a plan must achieve.
type Goal struct {
	Lambda    float64 // the most that λ may be
	Margin    float64 // bit/s by which a rate must stay under a link's capacity
	ModelBits int64   // that a node sends in a round with a step, on average
	Epoch     Epoch
	// MaxStepScale is the most that any node's step scale may be; 0 is no limit.
	MaxStepScale float64
	Heuristic    bool // leave out the exact search, to measure the heuristic against it
}

// DefaultEpochRounds is an epoch of 10,000 rows a node, in batches of 64.
const DefaultEpochRounds = 157

// Epoch is what training sends in one. It bears on a plan's seconds, and not on its rates.
type Epoch struct {
	Rounds     int64 // with a step
	Compressed bool
	// AgreementRounds returns how many rounds follow those on a graph, if it is not nil. A node sends
	// AgreementBits in each.
	AgreementRounds func(g topology.Graph, lambda float64) int
	AgreementBits   int64
}

// Check returns an error, which names the flag, if a value makes no sense.
func (g Goal) Check() error {
	switch {
	case !(g.Lambda >= 0 && g.Lambda < 1):
		return fmt.Errorf("--lambda must be at least 0 (a full mesh) and below 1 (where nodes never agree), not %v", g.Lambda)
	case g.Margin != 0 && !positive(g.Margin):
		return fmt.Errorf("--margin must be 0 bit/s or more, not %v", g.Margin)
	case g.MaxStepScale != 0 && !(g.MaxStepScale >= 1 && positive(g.MaxStepScale)):
		return fmt.Errorf("--max-step-scale must be a number from 1 up, where 1 makes all nodes weigh the same, not %v", g.MaxStepScale)
	case g.ModelBits < 1:
		return fmt.Errorf("--model-bits must be at least 1, not %d", g.ModelBits)
	}
	return nil
}

// Plan is a rate for each node, and what follows from them. Its lists are in the order of the
// nodes' file, which is also that of their ranks.
type Plan struct {
	Names []string  `json:"names"`
	Rates []float64 `json:"rates_bps"` // 0 for a single node, which does not transmit
	Hears [][]int   `json:"hears"`     // the other nodes that each hears
	// Turns lists the nodes as they transmit: from west to east, or without positions in order.
	Turns      []int     `json:"turns"`
	StepScales []float64 `json:"step_scales"` // see topology.Graph.StepScales

	Target    float64 `json:"target"`
	Lambda    float64 `json:"lambda"`
	ModelBits int64   `json:"model_bits"`
	Seconds   float64 `json:"seconds_per_round"`
	Exact     bool    `json:"exact"` // no plan within the goal is quicker; if false, the heuristic made it

	// An epoch is EpochRounds of Seconds each, and then the rounds of agreement. Older files have none of these.
	Compress         bool    `json:"compress"`
	EpochRounds      int64   `json:"rounds_per_epoch"`
	AgreementRounds  int     `json:"agreement_rounds"`
	AgreementSeconds float64 `json:"agreement_seconds"`
	EpochSeconds     float64 `json:"seconds_per_epoch"`

	// The seconds a round of a full mesh, the share of them that the plan saves, and the seconds at
	// the best rate common to all nodes. Each is nil if the links do not allow such a plan.
	FullMeshSeconds   *float64 `json:"full_mesh_seconds"`
	Saving            *float64 `json:"saving"`
	CommonRateSeconds *float64 `json:"common_rate_seconds"`

	Margin       float64  `json:"margin_bps"`
	MaxStepScale float64  `json:"max_step_scale,omitempty"`
	Positions    []Point  `json:"positions,omitempty"` // nil, as is Channel, for measured capacities
	Channel      *Channel `json:"channel,omitempty"`
}

// Graph returns who hears whom.
func (p *Plan) Graph() topology.Graph {
	g, _ := topology.New(p.Hears) // a plan is checked when it is made or read
	return g
}

// AirTime returns the seconds of a round in which the nodes in turn send a model of so many bits.
func (p *Plan) AirTime(bits int64) float64 { return (&topology.Air{Rates: p.Rates}).Seconds(bits) }

// TrainingTime returns the seconds of so many rounds with a step, and of the agreement after each epoch
// and at their end.
func (p *Plan) TrainingTime(rounds int64) float64 {
	epochs := (rounds-1)/p.EpochRounds + 1
	return float64(rounds)*p.Seconds + float64(epochs)*p.AgreementSeconds
}

// Air returns what a trainer needs of the plan.
func (p *Plan) Air() *topology.Air {
	return &topology.Air{Graph: p.Graph(), Names: p.Names, Rates: p.Rates}
}

// unmetError says that the links join all nodes, but no plan was found that meets the target.
type unmetError struct {
	goal     Goal
	proven   bool
	allLinks float64 // λ with every link in use
}

func (e *unmetError) Error() string {
	verdict, remedy := "the heuristic found no plan that meets", "add nodes between those that are far apart"
	if e.proven {
		verdict = "no plan meets"
	}
	if e.goal.Margin > 0 {
		remedy = "lower --margin"
	}
	if e.allLinks <= e.goal.Lambda+slack {
		return fmt.Sprintf("%s --max-step-scale %v, since some nodes cannot hear each other at any rate; raise it, or %s", verdict, e.goal.MaxStepScale, remedy)
	}
	return fmt.Sprintf("%s --lambda %v, since some nodes cannot hear each other at any rate; raise it to %v, which using every link meets, or %s",
		verdict, e.goal.Lambda, enough(e.allLinks), remedy)
}

// enough rounds a λ up to a short target that it meets.
func enough(lambda float64) float64 {
	scale := math.Pow(10, 2+math.Ceil(-math.Log10(max(1-lambda, slack))))
	return math.Ceil((lambda-slack/2)*scale) / scale
}

// Plan returns the quickest plan that it can find. It is the same for the same network and goal.
func (n *Network) Plan(ctx context.Context, goal Goal) (*Plan, error) {
	if err := n.check(goal); err != nil {
		return nil, err
	}
	if len(n.Names) == 1 {
		plan := n.describe(goal, topology.Full(1), []float64{0})
		plan.Exact, plan.FullMeshSeconds, plan.Saving, plan.CommonRateSeconds = true, new(0.0), new(0.0), new(0.0)
		return plan, nil
	}
	p := newProblem(ctx, n, goal)
	allLinks := p.graph(p.slowest())
	if from, to, found := allLinks.Gap(); found {
		return nil, n.cutError(goal, from, to)
	}
	commonRate := p.bestCommonRate()
	if goal.Heuristic || p.n > surelyExact {
		p.searchHeuristically()
	}
	exact := !goal.Heuristic && p.searchExactly()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if p.best == nil {
		return nil, &unmetError{goal, exact, allLinks.Lambda()}
	}

	rates := make([]float64, p.n)
	for j, r := range p.best {
		rates[j] = p.levels[j][r].rate
	}
	plan, bits := n.describe(goal, p.graph(p.best), rates), float64(goal.ModelBits)
	plan.Exact = exact
	if commonRate > 0 {
		plan.CommonRateSeconds = new(bits * float64(p.n) / commonRate)
	}
	if !slices.ContainsFunc(p.need, func(row []int) bool { return slices.Contains(row, never) }) {
		full := p.cost(p.slowest())
		plan.FullMeshSeconds, plan.Saving = new(bits*full), new(1-p.bestCost/full)
	}
	return plan, nil
}

func (n *Network) check(goal Goal) error {
	if len(n.Names) < 1 || len(n.Names) > maxNodes {
		return fmt.Errorf("a plan can have 1 to %d nodes, not %d; plan them in groups", maxNodes, len(n.Names))
	} else if n.Measured != nil {
		return goal.Check()
	}
	return cmp.Or(goal.Check(), n.Channel.Check())
}

func (n *Network) describe(goal Goal, g topology.Graph, rates []float64) *Plan {
	p := &Plan{
		Names: n.Names, Rates: rates, StepScales: g.StepScales(), Target: goal.Lambda, Lambda: g.Lambda(),
		ModelBits: goal.ModelBits, Margin: goal.Margin, MaxStepScale: goal.MaxStepScale,
	}
	p.Seconds = p.AirTime(goal.ModelBits)
	p.Compress, p.EpochRounds = goal.Epoch.Compressed, cmp.Or(goal.Epoch.Rounds, DefaultEpochRounds)
	if goal.Epoch.AgreementRounds != nil {
		p.AgreementRounds = goal.Epoch.AgreementRounds(g, p.Lambda)
	}
	p.AgreementSeconds = float64(p.AgreementRounds) * p.AirTime(goal.Epoch.AgreementBits)
	p.EpochSeconds = p.TrainingTime(p.EpochRounds)
	for i := range n.Names {
		p.Hears, p.Turns = append(p.Hears, g.Senders(i)), append(p.Turns, i)
	}
	if n.Measured == nil {
		p.Positions, p.Channel = n.Positions, new(n.Channel)
		slices.SortStableFunc(p.Turns, func(a, b int) int { return cmp.Compare(n.Positions[a].X, n.Positions[b].X) })
	}
	return p
}

// cutError explains why no links lead from one node to another.
func (n *Network) cutError(goal Goal, from, to int) error {
	ends := fmt.Sprintf("from %s to %s", table.Quote(n.Names[from]), table.Quote(n.Names[to]))
	capacities := make([][]float64, len(n.Names)) // by listener and sender
	for i := range capacities {
		for j := range n.Names {
			capacities[i] = append(capacities[i], n.capacity(j, i))
		}
	}
	cut := func(least float64) bool {
		return !topology.Where(len(n.Names), func(i, j int) bool { return capacities[i][j] >= max(least, minRate) }).StronglyConnected()
	}
	sorted := slices.Sorted(slices.Values(slices.Concat(capacities...)))
	switch firstCut := sort.Search(len(sorted), func(k int) bool { return cut(sorted[k]) }); {
	case firstCut > 0:
		return fmt.Errorf("--margin %g leaves no links that lead %s; it must be below %.4g bit/s, the capacity of the weakest link that the mesh needs", goal.Margin, ends, sorted[firstCut-1])
	case n.Measured != nil:
		return fmt.Errorf("no links lead %s, directly or through other nodes; add the missing capacities, or leave a node out", ends)
	}
	return fmt.Errorf("no signal gets %s; check that the positions are in metres, and --power and --path-loss", ends)
}
