package featurize

import (
	"context"
	"errors"
	"slices"

	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// derive imports, as new columns, the keys of terms that do not follow from a single value:
// words, lists and crosses. The keys come from the code that scoring uses.
func (d *Design) derive(ctx context.Context, terms []*termData) ([]*codedColumn, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	workers, room := d.env.Workers.Size(), d.env.DictionaryMemory()
	src := &keySource{design: d, terms: terms, interrupted: ctx.Err, rowMemory: max(threadScratch, room/int64(workers))}
	for _, t := range terms {
		for _, p := range t.Parts {
			src.columns = append(src.columns, p.Column)
		}
	}
	slices.Sort(src.columns)
	src.columns = slices.Compact(src.columns)
	if err := src.withholdRare(ctx); err != nil {
		return nil, err
	}
	set, err := colstore.Import(ctx, src, colstore.ImportOptions{
		Workers: workers, Pool: d.env.Cells, DictionaryMemory: room, Derived: true, Within: d.Set.Groups,
	})
	if long, is := errors.AsType[*longRowError](err); is {
		bytes := 2 * int64(workers) * long.bytes // by which room would do
		if refusal := d.env.Reserve(bytes, long.what, d.remedies(long.term.Term)...); refusal != nil {
			long.what = refusal.Error() // its figure is an upper bound, which no caller is to raise
		}
		return nil, long
	}
	if err != nil {
		return nil, err
	}
	if err := set.Agree(ctx, d.env.Ranks); err != nil {
		return nil, err
	}
	largest := terms[set.Costliest(set.Columns())].Term
	if err := d.load(ctx, set, set.Columns(), d.describeKeys(largest), d.remedies(largest)...); err != nil {
		return nil, err
	}
	if extra := bytesToDeal*src.maxInGroup - threadScratch; extra > 0 && !d.options.pipelineOnly {
		extra *= int64(min(workers, len(set.Groups)))
		d.reserved += extra
		if err := d.env.Reserve(extra, d.describeKeys(largest), d.remedies(largest)...); err != nil {
			return nil, err
		}
	}
	summaries, err := d.summarise(ctx, set, set.Columns())
	columns := make([]*codedColumn, len(terms))
	for i := range columns {
		columns[i] = &codedColumn{set: set, index: i, summary: summaries[i], terms: terms[i : i+1]}
	}
	return columns, err
}

// withholdRare makes a rank of a private group yield only the combinations that several of its own rows have.
func (s *keySource) withholdRare(ctx context.Context) error {
	d := s.design
	if _, private := d.env.Ranks.(colstore.PrivateGroup); !private {
		return nil
	}
	s.allowed = map[*termData]*dict.Index{}
	for _, t := range s.terms {
		if len(t.Parts) == 1 {
			continue
		}
		counts, err := countKeys(ctx, d.Set, d.Pipeline, t.Term, new(dict.Index), max(2, int64(d.options.MinCount)))
		if err != nil {
			return err
		}
		s.allowed[t] = new(dict.Index)
		for _, key := range counts.Keys {
			s.allowed[t].Add([]byte(key))
		}
	}
	return nil
}

// describeKeys names what a derived term takes memory for.
func (d *Design) describeKeys(t *feature.Term) string {
	title := table.Quote(d.Pipeline.Title(t))
	switch {
	case len(t.Parts) > 1:
		return "the combinations of the cross " + title
	case t.IsText():
		return "the words and phrases of column " + title
	}
	return "the values of column " + title
}

// remedies returns what makes a term's keys fewer. --min-count and --l1 do not, as keys are counted first.
func (d *Design) remedies(t *feature.Term) (all []string) {
	if len(t.Parts) > 1 {
		return []string{"do without that cross (--cross)"}
	}
	if t.Parts[0].Ngrams > 1 {
		all = append(all, "use single words with --ngrams 1")
	}
	if len(d.Columns) > 1 {
		all = append(all, ignoring(d.Pipeline.Title(t)))
	}
	return all
}

func ignoring(column string) string { return "leave it out with --ignore " + table.Quote(column) }
