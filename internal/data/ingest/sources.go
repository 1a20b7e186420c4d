package ingest

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/run"
)

// Sources opens an input for reading in order: a source for each store, and for each run of other files. Of a
// store it loads the columns that want accepts. reading returns the input's Reading, once rows have been read.
func Sources(ctx context.Context, env *run.Env, in Input, o format.Options, stage string, want func(*colstore.Dataset, table.Field) bool) (
	sources []table.Source, reading func() (json.RawMessage, error), err error) {
	reading = func() (json.RawMessage, error) { return nil, nil }
	if in.Source != nil {
		return []table.Source{in.Source}, reading, nil
	}
	groups, err := List(ctx, env, in)
	if err != nil {
		return nil, nil, err
	}
	for i, group := range groups {
		if group.Store == nil {
			reader := format.NewReader(ctx, group.Files, in.Options(env, o))
			sources = append(sources, Source(ctx, env, reader))
			if i == 0 {
				reading = func() (json.RawMessage, error) { return encodeReading(in.Flags, reader.Format()) }
			}
			continue
		}
		set, err := group.OpenStore(nil)
		if err != nil {
			return nil, nil, err
		}
		if i == 0 {
			reading = func() (json.RawMessage, error) { return set.Reading, nil }
		}
		columns := slices.DeleteFunc(set.Columns(), func(i int) bool { return !want(set, set.Fields[i]) })
		sources = append(sources, WithProgress(env, run.Stage{Name: stage}, &storeSource{
			Source: set.Source(columns),
			load:   sync.OnceValue(func() error { return loadStore(ctx, env, set, columns) }),
		}))
	}
	return sources, reading, nil
}

// storeSource loads a store's dictionaries when its turn comes.
type storeSource struct {
	*colstore.Source
	load func() error
}

func (s *storeSource) Next(b *table.Batch) error {
	if err := s.load(); err != nil {
		b.Index = 0
		return err
	}
	return s.Source.Next(b)
}

func loadStore(ctx context.Context, env *run.Env, set *colstore.Dataset, columns []int) error {
	if env.Budget.Pages(set.LoadCost(columns, env.Threads), set.PagedLoadCost(columns, env.Threads)) {
		set.Pager = env.Budget.Pager
	}
	return set.Load(ctx, env.Workers, comm.Alone(), columns)
}
