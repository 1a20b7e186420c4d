package job

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"time"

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

// saver keeps a job's checkpoints. A nil saver keeps none. Only rank 0 touches the folder, and it
// hands what it restores to the others, so that all go on from the same state.
type saver struct {
	*trainer
	job, folder string
	outline     string // the job's name in a spare folder, if that differs
	spare       bool   // the user did not ask for it
	resume      bool

	started, lastSaved time.Time
	spent              time.Duration // on saving
}

func (t *trainer) newSaver(ctx context.Context) (*saver, error) {
	s := &saver{trainer: t, folder: cmp.Or(t.Checkpoint, t.Spare), spare: t.Checkpoint == "", resume: t.Resume || t.Restarted}
	if s.folder == "" {
		return nil, nil
	}
	// A restart reads what the same command read a moment ago, so a spare checkpoint does without the
	// pass over the rows that a digest takes.
	d := t.design
	outline, err := t.identify([]any{t.in.Paths, d.Live, d.Features, d.Label, t.style})
	if s.job, s.outline = outline, outline; err == nil && !s.spare {
		var digest []byte
		if digest, err = d.Digest(ctx); err == nil {
			s.job, err = t.identify(digest)
		}
	}
	if err != nil || t.Ranks.Rank() > 0 {
		return s, err
	}
	s.started, s.lastSaved = time.Now(), time.Now()
	if err := t.Files.MakeFolder(ctx, s.folder); err != nil {
		return nil, err
	}
	return s, s.takeStock(ctx)
}

// identify names a job by its data and settings.
func (t *trainer) identify(data any) (string, error) {
	settings, err := json.Marshal([]any{data, t.L1, t.L2, t.Members, t.Crosses, t.ClassWeight, t.Loss, t.NoIntercept, t.Solver, t.tolerance(), t.Seed})
	return fmt.Sprintf("%.8x", sha256.Sum256(settings)), err
}

// takeStock checks the folder's states against the job when resuming, and else removes them.
func (s *saver) takeStock(ctx context.Context) error {
	names, err := s.Files.Names(ctx, s.folder)
	if err != nil {
		return err
	}
	if s.Resume && s.outline != "" && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, s.outline) }) {
		s.job = s.outline // the user goes on from a spare folder
	}
	var found []string
	ours, others := 0, 0
	for _, name := range names {
		isState, _ := path.Match("*-*"+stateSuffix, name)
		isModel, _ := path.Match("*iteration-[0-9][0-9][0-9][0-9]*.covey", name)
		if isState || isModel {
			found = append(found, storage.Join(s.folder, name))
		}
		if isState && strings.HasPrefix(name, s.job) {
			ours++
		} else if isState {
			others++
		}
	}
	switch {
	case s.resume && ours > 0:
		return nil
	case s.Resume && others > 0:
		return fmt.Errorf("the checkpoint in %s was made from other data or options; repeat that command, or drop --resume to start anew", s.folder)
	case s.Resume:
		s.warnf("%s has no checkpoint to resume, so training starts anew", s.folder)
		return nil
	}
	for _, file := range found {
		if s.Files.Kind(ctx, file) == 0 {
			continue
		}
		if err := s.Files.Remove(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// open restores a stage's members if it may, and returns the function that saves them.
func (s *saver) open(ctx context.Context, st stage, members []*linear.Member) (save func() error, err error) {
	save = func() error { return nil }
	if s == nil || len(members) == 0 {
		return save, nil
	}
	var name string
	if s.Ranks.Rank() == 0 {
		began, start := time.Now(), sha256.New()
		fmt.Fprint(start, st.name, st.splits, st.tolerance)
		for _, m := range members {
			fmt.Fprint(start, m.Loss, m.L1, m.L2)
		}
		start.Write(encodeStates(members))
		name = storage.Join(s.folder, fmt.Sprintf("%s-%.8x%s", s.job, start.Sum(nil), stateSuffix))
		s.spent += 2 * time.Since(began) // and a guess at what the first save will take
	}
	if s.resume {
		if err := s.restore(ctx, name, st, members); err != nil {
			return nil, err
		}
	}
	if s.Ranks.Rank() > 0 {
		return save, nil
	}
	// An interrupt must not cut short the saving of an iteration that has been done.
	ctx = context.WithoutCancel(ctx)
	saved := make([]int, len(st.candidates))
	save = func() error {
		if !s.spare {
			if err := s.saveModels(ctx, st, saved); err != nil {
				return err
			}
		} else if !s.due(members) {
			return nil
		}
		defer func(start time.Time) { s.lastSaved, s.spent = time.Now(), s.spent+time.Since(start) }(time.Now())
		return s.Files.Write(ctx, name, func(w io.Writer) error {
			_, err := frame.NewWriter(w, frame.Checkpoint, checkpointVersion).Close(encodeStates(members))
			return err
		})
	}
	return save, save()
}

// due reports whether a spare checkpoint is worth its time, of which it may take 2%. A stage's last
// state may take as much again, because a restart need not repeat any of a stage that has it.
func (s *saver) due(members []*linear.Member) bool {
	const pause = time.Second
	elapsed := time.Since(s.started)
	if slices.ContainsFunc(members, func(m *linear.Member) bool {
		return m.Err == nil && m.Outcome == linear.Unfinished && m.Iterations < s.Iterations
	}) {
		return time.Since(s.lastSaved) >= pause && s.spent < elapsed/50
	}
	return elapsed >= 5*pause && s.spent < elapsed/25
}

// saveModels writes the models that have gone beyond the iterations in saved.
func (s *saver) saveModels(ctx context.Context, st stage, saved []int) error {
	for i, c := range st.candidates {
		state, prefix := &c.fits[0].State, ""
		if !st.final {
			prefix = "search-"
		} else if len(st.candidates) > 1 {
			prefix = fmt.Sprintf("member-%d-", i+1)
		}
		if state.Iterations > saved[i] && (st.final || i == 0) {
			saved[i] = state.Iterations
			name := fmt.Sprintf("%siteration-%04d.covey", prefix, state.Iterations)
			if err := s.Files.Write(ctx, storage.Join(s.folder, name), s.model(c, state).Write); err != nil {
				return err
			}
		}
	}
	return nil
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

// restore gives the members the states in the file that rank 0 names, if it exists.
func (s *saver) restore(ctx context.Context, name string, st stage, members []*linear.Member) error {
	var payload []byte
	if s.Ranks.Rank() == 0 {
		file, err := s.Files.Read(ctx, name)
		if err == nil {
			_, payload, err = frame.Open(bytes.NewReader(file), int64(len(file)), frame.Checkpoint, checkpointVersion)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	all, err := s.Ranks.Gather(ctx, payload)
	if err != nil || len(all[0]) == 0 {
		return err
	}
	if err := s.decodeStates(all[0], st, members); err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(name, s.folder), err)
	}
	return nil
}

func (s *saver) decodeStates(payload []byte, st stage, members []*linear.Member) error {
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
