package holdout

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/feature/survey"
)

// A learner of one pass scores each row before it learns it. That flatters it where a row has a copy, or another
// row of its session, among those before.

// Unit is the columns in which rows agree if they must stay on one side of a hold-out.
type Unit struct {
	Columns []string
	Copies  bool // the columns are all that do not identify rows; otherwise there is one
	// Effect is set for an entity that recurs in use, to its share of the label's variance. Its rows need stay together
	// only for the score on new entities.
	Effect float64
}

// UnitOfStream returns that of a stream which starts with a table, or nil if each row stands alone.
func UnitOfStream(ctx context.Context, t *survey.Table, columns []*survey.Column) (*Unit, error) {
	p := &Plan{table: t}
	profiles, err := t.Profiles(ctx, surveyed(columns))
	if err != nil {
		return nil, err
	}
	for _, profile := range profiles {
		profile.Identifies = len(columns) > 1 && (profile.IsCounter() || profile.IsUniqueID())
	}
	order, err := p.chooseOrder(ctx, profiles)
	if err != nil {
		return nil, err
	}
	if _, err := p.chooseUnits(ctx, columns, profiles, order == nil); err != nil {
		return nil, err
	}
	lasts := func(p *survey.Profile) bool { return !p.InRuns() && p.Lifetime == 0 }
	session := strongestEntity(slices.DeleteFunc(slices.Clone(profiles), lasts))
	switch {
	case p.Group != "":
		return &Unit{Columns: []string{p.Group}}, nil
	case session != nil:
		return &Unit{Columns: []string{session.Name}}, nil
	case !p.Copies && p.Entity != nil:
		return &Unit{Columns: []string{p.Entity.Name}, Effect: p.Entity.Own}, nil
	case !p.Copies:
		return nil, nil
	}
	unit := &Unit{Copies: true}
	for _, c := range columns {
		if !c.Identifies {
			unit.Columns = append(unit.Columns, c.Name)
		}
	}
	return unit, nil
}

// StreamSample is the rows of a stream whose hashes are lowest. It shows copies that lie too far apart for the first
// rows to have any. The zero value has no rows.
type StreamSample struct {
	Rows  []StreamRow // in their order
	level int         // one hash in 2^level is taken
}

// MaxStreamRows is the most that a StreamSample has.
const MaxStreamRows = 1 << 14

// StreamRow is a row as it was scored before it was learned.
type StreamRow struct {
	Hash                 uint64 // of its features
	Score, Label, Weight float64
}

// Takes reports whether a row with a hash belongs to the sample.
func (s *StreamSample) Takes(hash uint64) bool { return hash != 0 && hash <= math.MaxUint64>>s.level }

// Add appends a row that the sample takes.
func (s *StreamSample) Add(row StreamRow) {
	for s.Rows = append(s.Rows, row); len(s.Rows) > MaxStreamRows; {
		s.level++
		s.Rows = slices.DeleteFunc(s.Rows, func(r StreamRow) bool { return !s.Takes(r.Hash) })
	}
}

// ScoreCopiesAsFirst gives each copy the score of the first of its kind, and reports whether there are copies. It takes
// rows that are alike for copies only if nearly all of the stream's first rows differ.
func (s *StreamSample) ScoreCopiesAsFirst() bool {
	const early, few = 20, 10 // one row in so many
	firsts, classes := make(map[uint64]int, len(s.Rows)), map[float64]int32{}
	alike, earlyRepeats := make([]sampledRow, len(s.Rows)), 0
	for i, r := range s.Rows {
		if _, known := firsts[r.Hash]; !known {
			firsts[r.Hash] = i
		} else if i < len(s.Rows)/early {
			earlyRepeats++
		}
	}
	if !manyRepeat(len(s.Rows), len(firsts)) || earlyRepeats > len(s.Rows)/early/few {
		return false
	}
	for i, r := range s.Rows {
		classes[r.Label] = cmp.Or(classes[r.Label], int32(len(classes)+1))
		alike[i] = sampledRow{r.Hash, survey.Label{Class: classes[r.Label]}}
	}
	slices.SortFunc(alike, func(a, b sampledRow) int { return cmp.Compare(a.Key, b.Key) })
	if labelsDiffer(alike) {
		return false
	}
	for i, r := range s.Rows {
		s.Rows[i].Score = s.Rows[firsts[r.Hash]].Score
	}
	return true
}

// hashed returns the rows whose hashes are under a limit. Those from a place on are held out, and all are trained on.
func (s *StreamSample) hashed(limit float64, firstHeld int) (rows []hashedRow) {
	for i, r := range s.Rows {
		if fraction(r.Hash) < limit {
			rows = append(rows, hashedRow{Hash: r.Hash, Trained: true, Held: i >= firstHeld})
		}
	}
	return rows
}

// WithStream returns the sketch of its own rows and of a stream's.
func (s Sketch) WithStream(sample *StreamSample) (Sketch, error) {
	limit := min(s.limitFor(int64(len(sample.Rows))<<sample.level), math.Ldexp(1, -sample.level))
	return s.withRows(limit, sample.hashed(limit, 0))
}

// HasSomeOf reports whether some of a sample's rows from a place on are the sketch's.
func (s Sketch) HasSomeOf(sample *StreamSample, from int) bool {
	limit, pairs := s.decode()
	return newOverlap(sample.hashed(limit, from), pairs, false).heldAreSeen()
}
