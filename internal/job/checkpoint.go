package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"strings"

	"github.com/covey-ml/covey/internal/frame"
	"github.com/covey-ml/covey/internal/linear"
	"github.com/covey-ml/covey/internal/storage"
)

// A checkpoint folder has a model for each iteration, and a state file for each stage. Training is
// deterministic, so resuming runs the job again and lets each stage pick up its saved state. A
// state's name is a digest of the job and one of the stage's members at their start; it is
// therefore used only where it would have arisen anyway.
//
// A state file, in the envelope of package frame, has only an index:
//
//	for each member: streak, iterations, outcome | bound, objective, remaining | weights | stepped
const checkpointVersion = 1

const stateSuffix = ".state"

// saver keeps a job's checkpoints. A nil saver keeps none.
type saver struct {
	*trainer
	job string
}

func (t *trainer) newSaver(ctx context.Context) (*saver, error) {
	if t.Checkpoint == "" {
		return nil, nil
	}
	digest, err := t.design.Digest(ctx)
	if err != nil {
		return nil, err
	}
	settings, err := json.Marshal([]any{digest, t.L1, t.L2, t.Members, t.Crosses, t.ClassWeight, t.Loss, t.NoIntercept, t.Solver, t.tolerance(), t.Seed})
	if err != nil {
		return nil, err
	}
	s := &saver{t, fmt.Sprintf("%.8x", sha256.Sum256(settings))}
	if err := storage.MakeFolder(ctx, t.Checkpoint); err != nil {
		return nil, err
	}
	return s, s.takeStock(ctx)
}

// takeStock checks the folder's states against the job when resuming, and else removes them.
func (s *saver) takeStock(ctx context.Context) error {
	entries, err := storage.List(ctx, s.Checkpoint)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ours, others := 0, 0
	for _, e := range entries {
		name := path.Base(strings.ReplaceAll(e.Path, `\`, "/"))
		isState, _ := path.Match("*-*"+stateSuffix, name)
		isModel, _ := path.Match("*iteration-[0-9][0-9][0-9][0-9]*.covey", name)
		switch {
		case e.Path != storage.Join(s.Checkpoint, name) || !isState && !isModel:
		case !s.Resume && s.Ranks.Rank() == 0 && KindOf(ctx, e.Path) != 0:
			if err := storage.Remove(ctx, e.Path); err != nil {
				return err
			}
		case isState && strings.HasPrefix(name, s.job):
			ours++
		case isState:
			others++
		}
	}
	switch {
	case s.Resume && ours == 0 && others > 0:
		return fmt.Errorf("the checkpoint in %s was made from other data or options; repeat that command, or drop --resume to start anew", s.Checkpoint)
	case s.Resume && ours == 0:
		s.warnf("%s has no checkpoint to resume, so training starts anew", s.Checkpoint)
	}
	return nil
}

// open restores a stage's members if it may, and returns the function that saves them.
func (s *saver) open(ctx context.Context, st stage, members []*linear.Member) (save func() error, err error) {
	if s == nil || len(members) == 0 {
		return func() error { return nil }, nil
	}
	start := sha256.New()
	fmt.Fprint(start, st.name, st.splits, st.tolerance)
	for _, m := range members {
		fmt.Fprint(start, m.Loss, m.L1, m.L2)
	}
	start.Write(encodeStates(members))
	name := storage.Join(s.Checkpoint, fmt.Sprintf("%s-%.8x%s", s.job, start.Sum(nil), stateSuffix))
	if s.Resume {
		if err := s.restore(ctx, name, st, members); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	// An interrupt must not cut short the saving of an iteration that has been done.
	ctx = context.WithoutCancel(ctx)
	saved := make([]int, len(st.candidates))
	save = func() error {
		if s.Ranks.Rank() > 0 {
			return nil
		}
		for i, c := range st.candidates {
			state, prefix := &c.fits[0].State, ""
			if !st.final {
				prefix = "search-"
			} else if len(st.candidates) > 1 {
				prefix = fmt.Sprintf("member-%d-", i+1)
			}
			if state.Iterations > saved[i] && (st.final || i == 0) {
				saved[i] = state.Iterations
				if err := SaveModel(ctx, storage.Join(s.Checkpoint, fmt.Sprintf("%siteration-%04d.covey", prefix, state.Iterations)), s.model(c, state)); err != nil {
					return err
				}
			}
		}
		return storage.Write(ctx, name, func(w io.Writer) error {
			_, err := frame.NewWriter(w, frame.Checkpoint, checkpointVersion).Close(encodeStates(members))
			return err
		})
	}
	return save, save()
}

func encodeStates(members []*linear.Member) []byte {
	var e frame.Encoder
	for _, m := range members {
		e.Int(m.Streak)
		e.Int(m.Iterations)
		e.Int(int(m.Outcome))
		e.Floats([]float64{m.Bound, m.Objective, m.Remaining})
		e.Floats(m.Weights)
		e.Floats(m.Stepped)
	}
	return e.Data
}

func (s *saver) restore(ctx context.Context, name string, st stage, members []*linear.Member) error {
	file, err := storage.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	_, payload, err := frame.Open(file, file.Size(), frame.Checkpoint, checkpointVersion)
	if err != nil {
		return err
	}
	d, states, furthest := frame.NewDecoder(payload), make([]linear.State, len(members)), 0
	for i, m := range members {
		state := linear.State{Streak: d.Int(math.MaxInt32), Iterations: d.Int(math.MaxInt32), Outcome: linear.Outcome(d.Int(int(linear.Stalled)))}
		numbers := d.Floats()
		state.Weights, state.Stepped = d.Floats(), d.Floats()
		steppedFits := len(state.Stepped) == len(m.Weights) || state.Stepped == nil && (state.Streak == 0 || s.Solver == linear.Boost)
		if !d.Require(len(numbers) == 3 && len(state.Weights) == len(m.Weights) && steppedFits) {
			return d.Err()
		}
		state.Bound, state.Objective, state.Remaining = numbers[0], numbers[1], numbers[2]
		states[i], furthest = state, max(furthest, state.Iterations)
	}
	if furthest > s.Iterations { // a run with this limit would never have got there
		return nil
	}
	for i, m := range members {
		m.State = states[i]
	}
	s.notef("resuming %s after %s", st.name, Count(furthest, "iteration"))
	return nil
}
