package meshnode

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/run"
)

// Each node has a checkpoint of its own, with a model for each epoch and the state after the latest:
//
//	sections  as those of package neural | the mixer's state | under --l1, what the weights are made from
//	index     savedState as JSON | the place of each section
const stage = "node"

type savedState struct {
	Epochs  int   `json:"epochs"`
	Best    int   `json:"best_epoch"`
	Steps   int64 `json:"steps"`
	Settled bool  `json:"settled,omitempty"` // see gossip.Mixer.Settled
	// Posts are the reports of all nodes about those epochs, from which the rate and the result follow.
	Posts []mesh.Post `json:"posts"`
}

func (n *node) openCheckpoints(ctx context.Context, rejoins bool) error {
	o, data := n.job.Options, n.training.Data
	n.checkpoints = checkpoint.OfNode(n.env, o, n.place.Rank, rejoins)
	if n.checkpoints == nil {
		return nil
	}
	var files []string
	for _, option := range []config.Key[string]{config.Radio, config.Init, config.Vectors} {
		sum, err := run.Checksum(ctx, option.Get(o))
		if err != nil {
			return err
		}
		files = append(files, sum)
	}
	f := n.training.Fingerprint("node", func(f checkpoint.Fingerprint) {
		f.Add("files", files)
		f.Add("rows", []int64{data.Total.Rows, int64(data.Train.Checksum)})
		f.Add("held", []int64{data.Total.Held, int64(data.Held.Checksum)})
	})
	f.Add("target", n.target).Add("rank", n.place.Rank)
	if n.pace.Corrected { // whose state has more sections
		f.Chosen(config.Update, config.Corrected)
	} else {
		f.Chosen(config.Update, config.Plain)
	}
	for rank := range n.graph.Size() {
		for _, sender := range n.graph.Senders(rank) {
			f.Add("link", []int{sender, rank})
		}
	}
	if !rejoins {
		if err := n.training.Adopt(ctx, f, stage); err != nil {
			return err
		}
	}
	return n.checkpoints.Open(ctx, f)
}

// findOrigin makes the job go on from a checkpoint of format version 1, if any node resumes from one.
func (n *node) findOrigin(ctx context.Context, group comm.Group) error {
	origin, err := checkpoint.OfNode(n.env, n.job.Options, n.place.Rank, false).FindOrigin(ctx, stage)
	if err != nil {
		return err
	}
	origin, err = checkpoint.ShareOrigin(ctx, group, origin)
	n.job = n.job.From(origin)
	if o := n.job.Options; err == nil && origin != nil {
		err = cmp.Or(
			origin.Same("--update", config.Plain, config.Update.Or(o, config.Plain)),
			origin.Same("--compress", false, config.Compress.Get(o)),
		)
	}
	return public(err)
}

func (n *node) saveState(ctx context.Context) error {
	if n.checkpoints == nil {
		return nil
	}
	t := n.training
	state := savedState{Epochs: len(t.History.Epochs), Best: n.reports.kept, Steps: t.Optimizer.Steps}
	state.Settled = n.mixer.Settled()
	for _, p := range n.links.Posts() {
		if p.Round != divergedRound && p.Round < n.stepsDone() {
			state.Posts = append(state.Posts, p)
		}
	}
	return t.Save(ctx, n.checkpoints, stage, state, func(context.Context) error { return nil })
}

// restoreState returns what this node saved, or a state of no epochs.
func (n *node) restoreState(ctx context.Context) (state savedState, err error) {
	if n.checkpoints == nil {
		return state, nil
	}
	err = n.checkpoints.Restore(ctx, stage, func(file *container.Reader, index *container.Decoder) error {
		if json.Unmarshal(index.Bytes(), &state) != nil || !n.valid(state) {
			return container.ErrDamaged
		}
		if state.Epochs > n.training.Settings.Epochs { // a run with this limit would never have got there
			saved := state.Epochs
			state = savedState{}
			return n.training.RefuseFewerEpochs(saved)
		}
		return n.training.DecodeVectors(ctx, file, index)
	})
	return state, err
}

func (n *node) valid(s savedState) bool {
	for _, p := range s.Posts {
		inRange := p.Rank >= 0 && p.Rank < n.place.Size && p.Round >= 0 && p.Round/n.schedule.Steps < int64(s.Epochs)
		if !inRange || n.target == 0 && (p.Round+1)%n.schedule.Steps != 0 {
			return false
		}
	}
	return s.Best >= 1 && s.Best <= s.Epochs && s.Steps > 0 && s.Steps < math.MaxInt64/2
}

// resume has the nodes go on from the latest epoch that any of them saved. One that is behind, as it
// was lost earlier or has no checkpoint, takes the model of the first that is not. It reports whether
// all had settled in that epoch.
func (n *node) resume(ctx context.Context, group comm.Group, mine savedState) (settled bool, err error) {
	t := n.training
	epochs, err := comm.AllGatherValue(ctx, group, mine.Epochs)
	if err != nil || slices.Max(epochs) == 0 {
		return false, err
	}
	haveSettled, err := comm.AllGatherValue(ctx, group, mine.Settled && mine.Epochs == slices.Max(epochs))
	if err != nil {
		return false, err
	}
	var latest struct {
		State            savedState
		Parameters, Best []float32
	}
	leader := slices.Index(epochs, slices.Max(epochs))
	if leader == n.place.Rank {
		latest.State = mine
		if slices.Min(epochs) < mine.Epochs {
			latest.Parameters, latest.Best = n.mixed, t.Best
		}
	}
	all, err := comm.AllGatherValue(ctx, group, latest)
	if err != nil {
		return false, err
	}
	latest = all[leader]
	t.Optimizer.Steps = mine.Steps
	n.reports.kept = mine.Best
	if mine.Epochs < latest.State.Epochs {
		n.env.Warnf("rank %d has not saved epoch %d, so it goes on from the model of rank %d",
			n.place.Rank, latest.State.Epochs, leader)
		n.reports.kept = latest.State.Best
		copy(n.mixed, latest.Parameters)
		copy(t.Best, latest.Best)
	}
	n.links.RestorePosts(latest.State.Posts)
	n.replayHistory(int64(latest.State.Epochs) * n.schedule.Steps)
	n.summary(n.stepsDone()) // which tells whether the target has been reached
	n.reports.keptLoss = t.History.Epochs[n.reports.kept-1].ValidationLoss
	n.env.Notef("resuming after %s", plural.Count(len(t.History.Epochs), "epoch"))
	return !slices.Contains(haveSettled, false), nil
}
