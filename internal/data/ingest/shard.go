package ingest

import (
	"context"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/run"
)

// Shard is this rank's part of a FileGroup. The files of an input are laid end to end, and each rank
// takes an equal run of their stored bytes.
type Shard struct {
	FileGroup
	Range    *format.Shard // of files
	From, To float64       // of a store, as fractions
}

// OpenStore is FileGroup.OpenStore for the shard's rows.
func (s Shard) OpenStore(want func(table.Field) bool) (*colstore.Dataset, error) {
	set, err := s.FileGroup.OpenStore(want)
	if err == nil {
		set.Narrow(s.From, s.To)
	}
	return set, err
}

// divide lists an input and finds this rank's shards of it.
func divide(ctx context.Context, env *run.Env, in Input) ([]Shard, error) {
	const unevenness = 32 // a shard may be off by one part in so many, to keep a file whole
	groups, err := List(ctx, env, in)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, group := range groups {
		total += format.Length(group.Files...)
	}
	rank, size := env.Ranks.Rank(), env.Ranks.Size()
	start := func(rank int) int64 { return int64(math.Round(float64(rank) / float64(size) * float64(total))) }
	from, to := start(rank), start(rank+1)
	slack := total / int64(size*unevenness)
	shards := make([]Shard, len(groups))
	for i, group := range groups {
		length := format.Length(group.Files...)
		fraction := func(at int64) float64 { return float64(min(max(at, 0), length)) / float64(length) }
		shards[i] = Shard{group, format.NewShard(group.Files, from, to, slack), fraction(from), fraction(to)}
		from -= length
		to -= length
	}
	return shards, nil
}

// reconcile has read go through each shard that is not a store until the shards of all ranks join
// up, and returns their formats. Every rank fails with the first fault in the data.
func reconcile(ctx context.Context, ranks comm.Group, shards []Shard, note, warn func(string),
	read func(i int) (*format.Reader, error)) ([]string, error) {
	boundaries := make([]format.Boundary, len(shards))
	faults := make([]error, len(shards))
	attempt := func(i int) {
		reader, err := read(i)
		faults[i] = WithRemedy(err)
		boundaries[i] = reader.Boundary(faults[i])
		_ = reader.Close()
	}
	for i, shard := range shards {
		if shard.Store != nil {
			continue
		}
		attempt(i)
		if faults[i] != nil && ranks.Rank() == 0 { // nothing comes before it, so there is no need to wait
			shard.Range.Reconcile(boundaries[i:i+1], 0, note, warn)
			return nil, faults[i]
		}
	}
	formats := make([]string, len(shards))
	for i, shard := range shards {
		var state format.Reconciled
		for shard.Store == nil && !state.Done {
			if state.Reread {
				attempt(i)
			}
			all, err := comm.AllGatherValue(ctx, ranks, boundaries[i])
			if err != nil {
				return nil, err
			}
			state = shard.Range.Reconcile(all, ranks.Rank(), note, warn)
			if state.Faulty == ranks.Rank() {
				return nil, faults[i]
			}
			if state.Fault != nil {
				return nil, state.Fault
			}
		}
		formats[i] = state.Format
	}
	return formats, nil
}

// readShard is Read for this rank's shard.
func readShard(ctx context.Context, env *run.Env, in Input, r Request) (*colstore.Dataset, error) {
	shards, err := divide(ctx, env, in)
	if err != nil {
		return nil, err
	}
	sets := make([]*colstore.Dataset, len(shards))
	r.Hints.Flags, r.Hints.SkipBadRows = in.Flags, in.SkipBadRows
	formats, err := reconcile(ctx, env.Ranks, shards, env.Note, env.Warn, func(i int) (reader *format.Reader, err error) {
		reader = shards[i].Range.Reader(ctx, r.Hints)
		sets[i], err = r.Import(ctx, env, WithProgress(env, ReadingStage, reader))
		return reader, err
	})
	if err != nil {
		return nil, err
	}
	for i, shard := range shards {
		if shard.Store != nil {
			sets[i], err = shard.OpenStore(r.Want)
		} else {
			sets[i].Renumber(shard.Range.Line)
			sets[i].Reading, err = encodeReading(in.Flags, formats[i])
		}
		if err != nil {
			return nil, err
		}
	}
	if err := agreeOnImages(ctx, env, in, sets); err != nil {
		return nil, err
	}
	set, err := colstore.Concat(sets)
	if err != nil {
		return nil, err
	}
	if err := set.Agree(ctx, env.Ranks); err != nil {
		return nil, err
	}
	noteNewColumns(env, set)
	return set, noteImbalance(ctx, env, set.Rows())
}

// noteImbalance tells when bytes were a poor measure of rows.
func noteImbalance(ctx context.Context, env *run.Env, mine int64) error {
	const excess, manyRows = 1.5, 2 * table.MaxRows
	rows, err := comm.AllGatherValue(ctx, env.Ranks, mine)
	if err != nil {
		return err
	}
	var mean float64
	for _, n := range rows {
		mean += float64(n) / float64(len(rows))
	}
	if most := slices.Max(rows); most >= manyRows && float64(most) > excess*mean {
		env.Notef("rank %d has %d rows where the mean is %.0f, and the others will wait for it; "+
			"shards go by stored bytes, so store all rows alike, or import them first", slices.Index(rows, most), most, mean)
	}
	return nil
}

// Shards finds this rank's shards of an input by skimming them, for a caller that cannot take back
// rows once it has read them.
func Shards(ctx context.Context, env *run.Env, in Input, hints format.Options) ([]Shard, error) {
	shards, err := divide(ctx, env, in)
	if err != nil {
		return nil, err
	}
	hints.Flags, hints.SkipBadRows = in.Flags, in.SkipBadRows
	_, err = reconcile(ctx, env.Ranks, shards, nil, nil, func(i int) (*format.Reader, error) {
		reader := shards[i].Range.Reader(ctx, hints)
		return reader, reader.Skim()
	})
	return shards, err
}
