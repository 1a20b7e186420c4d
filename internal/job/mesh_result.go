package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// MeshResult is how the nodes fared, as far as one of them has heard.
type MeshResult struct {
	Rank           int        `json:"rank"`
	Lambda         float64    `json:"lambda"`
	RoundsPerEpoch int64      `json:"rounds_per_epoch"`
	Nodes          []MeshNode `json:"nodes"`
	// Distance is the root mean square of the nodes', in the epoch that is kept.
	Distance *float64    `json:"distance"`
	Epochs   []MeshPoint `json:"epochs"`
	// Checks are the looks at the accuracy within epochs.
	Checks         []MeshPoint `json:"checks,omitempty"`
	ComputeSeconds float64     `json:"compute_seconds"`
	AirSeconds     *float64    `json:"air_seconds,omitempty"`
	Target         *MeshTarget `json:"target,omitempty"`
}

// MeshNode is one node in the epoch that is kept.
type MeshNode struct {
	Rank           int      `json:"rank"`
	Name           string   `json:"name,omitempty"`
	Finished       bool     `json:"finished"`
	Rows           int64    `json:"rows"`
	StepScale      float64  `json:"step_scale"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"validation_accuracy"`
	Distance       *float64 `json:"distance"` // see gossip.Mixer.Distance
	Sent           int64    `json:"bytes_sent"`
	Model          string   `json:"model,omitempty"` // set by whoever saves it
}

// MeshPoint is the mesh after some rounds. Losses and accuracy are means over the nodes' rows.
type MeshPoint struct {
	Epoch          int      `json:"epoch"`
	Rounds         int64    `json:"rounds"`
	Nodes          int      `json:"nodes"`
	Loss           float64  `json:"loss"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"validation_accuracy"`
	Distance       *float64 `json:"distance,omitempty"`
	// ComputeSeconds, of the slowest node, and AirSeconds count from the start of the epoch.
	ComputeSeconds float64  `json:"compute_seconds"`
	AirSeconds     *float64 `json:"air_seconds,omitempty"`
	// Elapsed is both together, from the start of training.
	Elapsed float64 `json:"elapsed_seconds"`
}

// MeshTarget says when the mean accuracy was first seen on target, if ever.
type MeshTarget struct {
	Accuracy float64  `json:"accuracy"`
	Rounds   *int64   `json:"rounds"`
	Seconds  *float64 `json:"seconds"`
}

// nodeReport is what a node tells the others about its epoch so far. Checkpoints hold it too.
type nodeReport struct {
	Rows           int64    `json:"rows"`
	Sent           int64    `json:"bytes_sent"`
	Loss           float64  `json:"loss"` // a sum over rows of so much Mass, in the net's units
	Mass           float64  `json:"mass"`
	Seconds        float64  `json:"seconds"`
	StepScale      float64  `json:"step_scale"`
	Judged         float64  `json:"validation_mass"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"accuracy"`
	Distance       *float64 `json:"distance"`
}

// ledger is what the nodes have reported, and what follows from it.
type ledger struct {
	reports  map[int64]map[int]nodeReport // by round and rank
	read     int                          // posts
	reached  bool                         // the target
	pace     float64                      // what is left of the rate
	kept     int                          // the epoch of this node's best parameters
	keptLoss *float64                     // the validation loss of all nodes in that epoch
	ruin     error                        // of a node that has diverged, and so spoilt the models of all
}

// ruinRound marks the post of a node that has diverged.
const ruinRound = -1

func (t *meshTrainer) post(round int64, r nodeReport) error {
	body, err := json.Marshal(r)
	if err == nil {
		t.node.Post(round, body)
	}
	return err
}

// readPosts returns the rounds of which there is news.
func (t *meshTrainer) readPosts() (rounds []int64) {
	if t.reports == nil {
		t.reports = map[int64]map[int]nodeReport{}
	}
	posts := t.node.Posts()
	for _, p := range posts[t.read:] {
		if p.Round == ruinRound {
			t.ruin = errors.New(string(p.Body))
			continue
		}
		var r nodeReport
		_ = json.Unmarshal(p.Body, &r) // from post, over a link that checks it
		if t.reports[p.Round] == nil {
			t.reports[p.Round] = map[int]nodeReport{}
		}
		t.reports[p.Round][p.Rank], rounds = r, append(rounds, p.Round)
	}
	t.read = len(posts)
	return rounds
}

// merge returns the point that the reports about a round make, without Elapsed.
func (t *meshTrainer) merge(round int64) MeshPoint {
	reports, rounds := t.reports[round], t.schedule.Rounds
	p := MeshPoint{Epoch: int(round/rounds) + 1, Rounds: round + 1, Nodes: len(reports)}
	var loss, validationLoss, accuracy, squares mean
	for _, rank := range slices.Sorted(maps.Keys(reports)) { // so that all nodes round alike
		r := reports[rank]
		loss.add(new(r.Loss/r.Mass*t.lossUnit()), r.Mass)
		validationLoss.add(r.ValidationLoss, r.Judged)
		accuracy.add(r.Accuracy, r.Judged)
		if r.Distance != nil {
			squares.add(new(*r.Distance**r.Distance), 1)
		}
		p.ComputeSeconds = max(p.ComputeSeconds, r.Seconds)
	}
	if p.ValidationLoss, p.Accuracy = validationLoss.value(), accuracy.value(); loss.weight > 0 {
		p.Loss = *loss.value()
	}
	if squares.weight > 0 {
		p.Distance = new(math.Sqrt(*squares.value()))
	}
	if t.Air != nil {
		p.AirSeconds = new(t.Air.Seconds(t.schedule.Bits(round%rounds + 1)))
	}
	return p
}

type mean struct{ sum, weight float64 }

func (m *mean) add(x *float64, weight float64) {
	if x != nil && weight > 0 {
		m.sum, m.weight = m.sum+float64(*x*weight), m.weight+weight
	}
}

func (m *mean) value() *float64 {
	if m.weight == 0 {
		return nil
	}
	return new(m.sum / m.weight)
}

func (t *meshTrainer) meetsTarget(p MeshPoint) bool {
	return t.TargetAccuracy != nil && p.Accuracy != nil && *p.Accuracy >= *t.TargetAccuracy
}

// onTarget reports whether so many nodes are known to have reached the target together.
func (t *meshTrainer) onTarget(nodes int) bool {
	for _, round := range t.readPosts() {
		t.reached = t.reached || len(t.reports[round]) >= nodes && t.meetsTarget(t.merge(round))
	}
	return t.reached
}

// followCourse works out the history, the best epoch and the pace after so many rounds, by the rule
// of a single machine. It needs only the reports, so a node that rejoins comes to the same.
func (t *meshTrainer) followCourse(rounds int64) {
	t.readPosts()
	t.History, t.Best, t.pace = t.History[:0], 0, 1
	least := math.Inf(1)
	for end := t.schedule.Rounds; end <= rounds; end += t.schedule.Rounds {
		p := t.merge(end - 1)
		t.History = append(t.History, Epoch{p.Epoch, *t.Rate * t.pace, p.Loss, p.ValidationLoss, p.Accuracy, p.ComputeSeconds})
		switch {
		case *t.Patience == 0 || p.ValidationLoss == nil:
			t.Best = p.Epoch
		case *p.ValidationLoss < least:
			t.Best, least = p.Epoch, *p.ValidationLoss
		case t.slows():
			t.pace /= 2
		}
	}
}

// summary returns the result after the epochs that so many rounds make, without its nodes.
func (t *meshTrainer) summary(rounds int64) *MeshResult {
	r := &MeshResult{Rank: t.Place.Rank, Lambda: t.lambda, RoundsPerEpoch: t.schedule.Rounds}
	if t.TargetAccuracy != nil {
		r.Target = &MeshTarget{Accuracy: *t.TargetAccuracy}
	}
	for _, round := range slices.Sorted(maps.Keys(t.reports)) {
		if round >= rounds {
			break
		}
		p := t.merge(round)
		if p.Elapsed = r.ComputeSeconds + p.ComputeSeconds; t.Air != nil {
			r.AirSeconds = new(t.Air.Seconds(t.schedule.Bits(p.Rounds)))
			p.Elapsed += *r.AirSeconds
		}
		switch end := int64(p.Epoch) * t.schedule.Rounds; {
		case p.Rounds == end:
			r.Epochs, r.ComputeSeconds = append(r.Epochs, p), r.ComputeSeconds+p.ComputeSeconds
		case p.Nodes < len(t.reports[end-1]) || r.Target.Rounds != nil: // some had heard that the target was reached
			continue
		default:
			r.Checks = append(r.Checks, p)
		}
		if t.meetsTarget(p) && r.Target.Rounds == nil {
			r.Target.Rounds, r.Target.Seconds, t.reached = &p.Rounds, &p.Elapsed, true
		}
	}
	return r
}

func (t *meshTrainer) describeNodes(finished []bool) []MeshNode {
	nodes := make([]MeshNode, t.Place.Size)
	for rank := range nodes {
		n := &nodes[rank]
		if n.Rank, n.Finished = rank, finished[rank]; t.Air != nil {
			n.Name = t.Air.Names[rank]
		}
		for epoch := 1; epoch <= len(t.History); epoch++ {
			r, there := t.reports[int64(epoch)*t.schedule.Rounds-1][rank]
			if there {
				n.Rows, n.Sent, n.StepScale = r.Rows, r.Sent, r.StepScale
			}
			if epoch == t.kept {
				n.ValidationLoss, n.Accuracy, n.Distance = r.ValidationLoss, r.Accuracy, r.Distance
			}
		}
	}
	return nodes
}

func (p MeshPoint) describe(slowed bool, rate float64) string {
	line := describeEpoch(p.Epoch, p.Loss, p.ValidationLoss, p.Accuracy)
	if p.Distance != nil {
		line += fmt.Sprintf(", distance %.2g", *p.Distance)
	}
	if p.AirSeconds != nil {
		line += fmt.Sprintf("; %.3g s of compute and %.5g s on air", p.ComputeSeconds, *p.AirSeconds)
	}
	if slowed {
		line += fmt.Sprintf("; the rate is now %.3g", rate)
	}
	return line
}
