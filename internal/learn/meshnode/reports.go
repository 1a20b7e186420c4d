package meshnode

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/neural"
)

// report is what a node tells the others about its epoch so far. Checkpoints hold it too.
type report struct {
	Rows           int64    `json:"rows"`
	Sent           int64    `json:"bytes_sent"`
	Bits           *int64   `json:"bits"` // broadcast; nil in a checkpoint of format version 1
	Loss           float64  `json:"loss"` // a sum over rows of so much Mass, in the net's units
	Mass           float64  `json:"mass"`
	Seconds        float64  `json:"seconds"`
	StepScale      float64  `json:"step_scale"`
	ValidationMass float64  `json:"validation_mass"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"accuracy"`
	Distance       *float64 `json:"distance"`
}

// reports is what the nodes have posted, and what follows from it. Its rounds are those that take a step.
type reports struct {
	byRound   map[int64]map[int]report // and by rank
	read      int                      // posts
	reached   bool                     // the target
	rateScale float64                  // what is left of the rate
	kept      int                      // the epoch of this node's best parameters
	keptLoss  *float64                 // the validation loss of all nodes in that epoch
	diverged  error                    // of any node, which has then spoilt the models of all
}

// divergedRound marks the post of a node that has diverged.
const divergedRound = -1

// update reads the new posts, and returns the rounds that they are about.
func (r *reports) update(posts []mesh.Post) (rounds []int64) {
	for _, p := range posts[r.read:] {
		if p.Round == divergedRound {
			r.diverged = errors.New(string(p.Body))
			continue
		}
		var posted report
		_ = json.Unmarshal(p.Body, &posted) // over a link that checks it
		if r.byRound[p.Round] == nil {
			r.byRound[p.Round] = map[int]report{}
		}
		r.byRound[p.Round][p.Rank] = posted
		rounds = append(rounds, p.Round)
	}
	r.read = len(posts)
	return rounds
}

// merge returns the point that the reports about a round make, without Elapsed.
func (n *node) merge(round int64) learn.MeshPoint {
	byRank, rounds := n.reports.byRound[round], n.schedule.Steps
	p := learn.MeshPoint{Epoch: int(round/rounds) + 1, Rounds: round + 1, Nodes: len(byRank)}
	var loss, validationLoss, accuracy, squares mean
	air := n.job.Mesh.Air
	if air != nil {
		p.AirSeconds = new(0.0)
	}
	for _, rank := range slices.Sorted(maps.Keys(byRank)) { // so that all nodes round alike
		r := byRank[rank]
		loss.add(new(r.Loss/r.Mass*n.training.Net.LossUnit()), r.Mass)
		validationLoss.add(r.ValidationLoss, r.ValidationMass)
		accuracy.add(r.Accuracy, r.ValidationMass)
		if d := r.Distance; d != nil {
			squares.add(new((*d)*(*d)), 1)
		}
		if r.ValidationMass > 0 {
			p.Validated++
		}
		if r.Bits == nil {
			r.Bits = new(n.schedule.StepBits(round%rounds + 1))
		}
		p.Bits += *r.Bits
		if air != nil {
			*p.AirSeconds += air.SecondsOf(rank, *r.Bits)
		}
		p.ComputeSeconds = max(p.ComputeSeconds, r.Seconds)
	}
	p.ValidationLoss, p.Accuracy = validationLoss.value(), accuracy.value()
	if loss.weight > 0 {
		p.Loss = *loss.value()
	}
	if squares.weight > 0 {
		p.Distance = new(math.Sqrt(*squares.value()))
	}
	return p
}

type mean struct{ sum, weight float64 }

func (m *mean) add(x *float64, weight float64) {
	if x != nil && weight > 0 {
		m.sum += float64(*x * weight)
		m.weight += weight
	}
}

func (m *mean) value() *float64 {
	if m.weight == 0 {
		return nil
	}
	return new(m.sum / m.weight)
}

func (n *node) meetsTarget(p learn.MeshPoint) bool {
	return n.target > 0 && p.Accuracy != nil && *p.Accuracy >= n.target
}

// onTarget reports whether so many nodes are known to have reached the target together.
func (n *node) onTarget(nodes int) bool {
	r := &n.reports
	for _, round := range r.update(n.links.Posts()) {
		r.reached = r.reached || len(r.byRound[round]) >= nodes && n.meetsTarget(n.merge(round))
	}
	return r.reached
}

// replayHistory works out the history and the rate after so many rounds, by the rule of a single
// machine. It needs only the reports, so a node that rejoins comes to the same.
func (n *node) replayHistory(rounds int64) {
	t := n.training
	n.reports.update(n.links.Posts())
	n.reports.rateScale = 1
	t.History = neural.History{StartLoss: t.History.StartLoss}
	for end := n.schedule.Steps; end <= rounds; end += n.schedule.Steps {
		p := n.merge(end - 1)
		_, lowerRate := t.AddEpoch(learn.Epoch{
			Epoch: p.Epoch, Rate: n.rate(), Loss: p.Loss, ValidationLoss: p.ValidationLoss, Accuracy: p.Accuracy, Seconds: p.ComputeSeconds,
		})
		if lowerRate {
			n.reports.rateScale /= 2
		}
	}
}

func (n *node) rate() float64 { return n.training.Settings.Rate * n.reports.rateScale }

// stepsDone counts those of whole epochs.
func (n *node) stepsDone() int64 { return int64(len(n.training.History.Epochs)) * n.schedule.Steps }

// summary returns the result after the epochs that so many rounds make, without its nodes.
func (n *node) summary(rounds int64) *learn.MeshResult {
	r := &learn.MeshResult{
		Rank: n.place.Rank, Lambda: n.lambda, RoundsPerEpoch: n.schedule.Steps, AgreementRounds: n.schedule.Agreement,
	}
	var airSeconds float64
	if n.job.Mesh.Air != nil {
		r.AirSeconds = &airSeconds
	}
	if n.target > 0 {
		r.Target = &learn.MeshTarget{Accuracy: n.target}
	}
	for _, round := range slices.Sorted(maps.Keys(n.reports.byRound)) {
		if round >= rounds {
			break
		}
		p := n.merge(round)
		p.Elapsed = r.ComputeSeconds + p.ComputeSeconds
		bits, onAir := r.Bits+p.Bits, airSeconds+*cmp.Or(p.AirSeconds, new(0.0))
		p.Elapsed += onAir
		switch end := int64(p.Epoch) * n.schedule.Steps; {
		case p.Rounds == end:
			r.Epochs = append(r.Epochs, p)
			r.ComputeSeconds += p.ComputeSeconds
			r.Bits, airSeconds = bits, onAir
		case p.Nodes < len(n.reports.byRound[end-1]) || r.Target.Rounds != nil:
			continue // some had heard that the target was reached
		default:
			r.Checks = append(r.Checks, p)
		}
		if n.meetsTarget(p) && r.Target.Rounds == nil {
			r.Target.Rounds, r.Target.Seconds = &p.Rounds, &p.Elapsed
			r.Target.Bits, r.Target.Validated = &bits, &p.Validated
			n.reports.reached = true
		}
	}
	return r
}

func (n *node) describeNodes(finished []bool) []learn.MeshNode {
	nodes := make([]learn.MeshNode, n.place.Size)
	for rank := range nodes {
		other := &nodes[rank]
		other.Rank, other.Finished = rank, finished[rank]
		if air := n.job.Mesh.Air; air != nil {
			other.Name = air.Names[rank]
		}
		for _, e := range n.training.History.Epochs {
			r, posted := n.reports.byRound[int64(e.Epoch)*n.schedule.Steps-1][rank]
			if posted {
				other.Rows, other.Sent, other.StepScale = r.Rows, r.Sent, r.StepScale
			}
			if e.Epoch == n.reports.kept {
				other.ValidationLoss, other.Accuracy, other.Distance = r.ValidationLoss, r.Accuracy, r.Distance
			}
		}
	}
	return nodes
}
