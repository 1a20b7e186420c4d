package job

import (
	"context"

	"github.com/covey-ml/covey/internal/comm"
	"github.com/covey-ml/covey/internal/format"
	"github.com/covey-ml/covey/internal/store"
	"github.com/covey-ml/covey/internal/table"
)

// streams finds this rank's share of an input, or all of it unless that is shared, and returns
// a function that opens those rows anew for each pass. The sources follow each other, and the
// session closes them. All ranks call streams together, but need not open together.
func (s *session) streams(ctx context.Context, in Input, o format.Options) (open func() []table.Source, err error) {
	if in.Source != nil {
		return func() []table.Source { return []table.Source{in.Source} }, nil
	}
	portions, err := s.settledPortions(ctx, in, o)
	if err != nil {
		return nil, err
	}
	sets := make([]*store.Dataset, len(portions))
	for i, p := range portions {
		if p.store == nil {
			continue
		}
		if sets[i], err = p.openStore(func(f table.Field) bool { return o.Want == nil || o.Want(f.Name) }); err != nil {
			return nil, err
		}
		if err := sets[i].Load(ctx, s.crew, comm.Alone(), sets[i].Columns()); err != nil {
			return nil, err
		}
	}
	o.Flags, o.SkipBadRows, o.Note, o.Warn = in.Flags, in.SkipBadRows, s.Note, s.Warn
	return func() []table.Source {
		sources := make([]table.Source, len(portions))
		for i, p := range portions {
			switch {
			case p.store != nil:
				sources[i] = sets[i].Source(sets[i].Columns())
			case p.share != nil:
				sources[i] = s.own(ctx, p.share.Reader(ctx, o))
			default:
				sources[i] = s.own(ctx, format.NewReader(ctx, p.files, o))
			}
		}
		o.Note, o.Warn = func(string) {}, nil // the first pass has said it all
		return sources
	}, nil
}

func (s *session) settledPortions(ctx context.Context, in Input, o format.Options) (portions []portion, err error) {
	if !s.shares(in) {
		stretches, err := s.list(ctx, in)
		for _, st := range stretches {
			portions = append(portions, portion{stretch: st, to: 1})
		}
		return portions, err
	}
	if portions, err = s.divide(ctx, in); err != nil {
		return nil, err
	}
	o.Flags = in.Flags
	_, err = s.settle(ctx, portions, nil, nil, func(i int) (*format.Reader, error) {
		reader := portions[i].share.Reader(ctx, o)
		return reader, reader.Skim()
	})
	return portions, err
}
