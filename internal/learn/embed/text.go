package embed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/word2vec"
	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// textReader makes a corpus of the text in an input, a sentence from each row of each column.
type textReader struct {
	env     *run.Env
	in      ingest.Input
	names   []string // of the columns, or none
	builder *word2vec.Builder
	skipped table.Skipped
	sizes   []int64 // by worker, of its distinct words
	room    int64   // for all of those

	mu      sync.Mutex
	columns []string // all that were met
}

// The parts of the free memory that the text and its distinct words may take. Merging those takes
// twice their size again.
const textShare, wordsShare = 4, 4

func newTextReader(env *run.Env, in ingest.Input, names []string) *textReader {
	pool := env.Budget.Derived
	if env.Ranks.Size() > 1 { // the text is kept only until the ranks have shuffled it
		pool = env.Budget.Cells
	}
	run.Allow(pool, env.Budget.Free()/textShare)
	return &textReader{
		env: env, in: in, names: names, builder: word2vec.NewBuilder(pool, env.Threads),
		sizes: make([]int64, env.Threads), room: env.Budget.Free() / wordsShare,
	}
}

func (t *textReader) read(ctx context.Context, minCount int) (*word2vec.Corpus, error) {
	if err := t.addInput(ctx); err != nil {
		return nil, ingest.WithRemedy(err)
	}
	columns, err := comm.AllGatherValue(ctx, t.env.Ranks, t.columns)
	if err != nil {
		return nil, err
	}
	total, err := ingest.Counts{Skipped: t.skipped}.Total(ctx, t.env.Ranks)
	if err != nil {
		return nil, err
	}
	t.skipped = total.Skipped
	ingest.WarnOfSkipped(t.env, t.skipped)
	t.noteColumns(slices.Concat(columns...))
	if err := t.checkNames("the data", t.columns); err != nil && len(t.columns) > 0 {
		return nil, err
	}
	corpus, err := t.builder.Finish(ctx, t.env.Ranks, int64(minCount))
	if errors.Is(err, word2vec.ErrNoWords) && len(t.in.Paths) > 0 {
		err = fmt.Errorf("%w in %s; check that it is the right data", err, feature.QuoteList(t.in.Paths))
	}
	return corpus, err
}

// hints tells a reader that only a column which may be the text has to be readable.
func (t *textReader) hints() format.Options {
	names := t.names
	if len(names) == 0 {
		names = []string{"text"}
	}
	return format.Options{Names: t.names, Spare: func(name string) bool { return !ingest.HasName(names, name) }}
}

func (t *textReader) addInput(ctx context.Context) error {
	if t.in.Source != nil {
		return t.add(ctx, t.in.Source)
	}
	groups, err := ingest.List(ctx, t.env, t.in)
	if err != nil {
		return err
	}
	if t.in.Sharded(t.env) {
		return t.addShard(ctx, groups)
	}
	for _, group := range groups {
		if group.Store != nil {
			err = t.addStore(ctx, ingest.Shard{FileGroup: group, To: 1})
		} else {
			err = t.addFiles(ctx, group.Files)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addShard reads this rank's shard of the text. A file that is one long line has no place at which
// to divide it, so it goes to one rank whole.
func (t *textReader) addShard(ctx context.Context, groups []ingest.FileGroup) error {
	ranks := t.env.Ranks
	var paths []string
	var oneLine []int64
	for _, group := range groups {
		for _, file := range group.Files {
			mine := len(paths)%ranks.Size() == ranks.Rank()
			paths = append(paths, file.Path)
			oneLine = append(oneLine, 0)
			if !mine || group.Store != nil || !t.isOneLine(ctx, file) {
				continue
			}
			oneLine[len(oneLine)-1] = 1
			if err := t.addLongLines(ctx, file.Path); err != nil {
				return err
			}
		}
	}
	if err := ranks.AllReduce(ctx, oneLine); err != nil || !slices.Contains(oneLine, 0) {
		return err
	}
	rest := t.in
	if slices.Contains(oneLine, 1) {
		rest.Paths = nil
		for i, path := range paths {
			if oneLine[i] == 0 {
				rest.Paths = append(rest.Paths, path)
			}
		}
	}
	hints := t.hints()
	shards, err := ingest.Shards(ctx, t.env, rest, hints)
	for _, shard := range shards {
		switch {
		case err != nil:
		case shard.Store != nil:
			err = t.addStore(ctx, shard)
		default:
			err = t.add(ctx, ingest.Source(ctx, t.env, shard.Range.Reader(ctx, rest.Options(t.env, hints))))
		}
	}
	return err
}

func (t *textReader) addStore(ctx context.Context, shard ingest.Shard) error {
	set, err := shard.OpenStore(nil)
	if err != nil {
		return err
	}
	columns, err := t.choose(shard.Files[0].Path, set.Fields, set.Naming)
	if err != nil {
		return err
	}
	if err := t.env.Budget.Require(set.LoadCost(columns, t.env.Threads), "the store's text"); err != nil {
		return err
	}
	if err := set.Load(ctx, t.env.Workers, comm.Alone(), columns); err != nil {
		return err
	}
	return t.add(ctx, ingest.WithProgress(t.env, run.Stage{Name: "reading"}, set.Source(columns)))
}

func (t *textReader) add(ctx context.Context, source table.Source) error {
	sizes := make([]int64, t.env.Threads)
	return table.Each(ctx, source, t.env.Threads, func(worker int, b *table.Batch) (err error) {
		if err := t.addBatch(worker, b); err != nil {
			return err
		}
		sizes[worker], err = t.builder.Store(worker)
		return err
	}, func(worker int, b *table.Batch) error {
		t.builder.Commit(worker)
		t.skipped.Merge(b.Skipped)
		t.room -= sizes[worker] - t.sizes[worker]
		t.sizes[worker] = sizes[worker]
		if t.room < 0 {
			return fmt.Errorf("the memory budget of %s is too small to count the text's distinct words; "+
				"raise --memory, or lower --threads", memory.Format(t.env.Memory))
		}
		return nil
	})
}

func (t *textReader) addBatch(worker int, b *table.Batch) error {
	if b.Rows == 0 {
		return nil
	}
	fields := make([]table.Field, len(b.Columns))
	for i := range fields {
		fields[i] = b.Columns[i].Field
	}
	columns, err := t.choose(b.Origin.Path, fields, b.Naming)
	var list []byte
	for _, i := range columns {
		b.Untype(i)
		c, cursor := &b.Columns[i], 0
		for row := range b.Rows {
			from, to := c.CellsOf(row, &cursor)
			if to == from+1 {
				t.builder.Add(worker, b.Cell(c.Cells[from]))
				continue
			}
			list = list[:0]
			for _, cell := range c.Cells[from:to] {
				list = append(append(list, b.Cell(cell)...), ' ')
			}
			t.builder.Add(worker, list)
		}
	}
	return err
}

// choose returns the columns of text.
func (t *textReader) choose(path string, fields []table.Field, naming table.Naming) (chosen []int, err error) {
	if chosen, err = score.TextColumns(path, fields, t.names); err != nil {
		return nil, err
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
		if len(t.names) == 0 && f.Form != table.Prose && slices.Contains(chosen, i) {
			t.env.Notef("taking the text from column %s (--text overrides)", table.Quote(f.Name))
		}
	}
	t.noteColumns(names)
	if naming == table.ByKey { // an absent column is empty, and may come later
		return chosen, nil
	}
	return chosen, t.checkNames(path, names)
}

// noteColumns remembers those that were named, and enough of the others for a message.
func (t *textReader) noteColumns(names []string) {
	const listed = 100
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range names {
		if (len(t.columns) < listed || ingest.HasName(t.names, name)) && !slices.Contains(t.columns, name) {
			t.columns = append(t.columns, name)
		}
	}
}

func (t *textReader) checkNames(path string, columns []string) error {
	for _, name := range t.names {
		if !ingest.HasName(columns, name) {
			return usage.Errorf("%s has no column %s for --text; it has %s", path, table.Quote(name), feature.QuoteList(columns))
		}
	}
	return nil
}
