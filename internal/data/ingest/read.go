package ingest

import (
	"cmp"
	"context"
	"io"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/colstore"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/run"
)

// Measured is a source that knows how far it is.
type Measured interface {
	table.Source
	Progress() (done, total int64)
}

// WithProgress returns a source that reports its progress as it is read.
func WithProgress(env *run.Env, stage run.Stage, source Measured) table.Source {
	return reporting{env, stage, source}
}

type reporting struct {
	env    *run.Env
	stage  run.Stage
	source Measured
}

func (r reporting) Next(b *table.Batch) error {
	err := r.source.Next(b)
	done, total := r.source.Progress()
	r.env.Progress(r.stage, done, total)
	return err
}

// ReadingStage is the stage in which files are read.
var ReadingStage = run.Stage{Name: "reading", Bytes: true}

// Source returns a reader's rows, reports their progress, and closes the reader with env.
func Source(ctx context.Context, env *run.Env, reader *format.Reader) table.Source {
	// Closing the reader frees a goroutine that waits on a silent pipe.
	stop := context.AfterFunc(ctx, func() { _ = reader.Close() })
	env.OnClose(func() {
		stop()
		_ = reader.Close()
	})
	return WithProgress(env, ReadingStage, reader)
}

// Request says what to keep of an input, and where.
type Request struct {
	Hints format.Options
	Pool  *spill.Pool            // nil is the budget's Cells
	Want  func(table.Field) bool // the columns whose cells to keep; nil is all
}

// Import builds a dataset of a source.
func (r Request) Import(ctx context.Context, env *run.Env, source table.Source) (*colstore.Dataset, error) {
	return colstore.Import(ctx, source, colstore.ImportOptions{
		Workers: env.Threads, Pool: cmp.Or(r.Pool, env.Budget.Cells), DictionaryMemory: env.Budget.Free() / 2, Want: r.Want,
		RequireColumns: func(columns int, bytes int64) error {
			if err := env.Budget.Require(bytes, plural.Count(columns, "column"), "use fewer with --columns"); err != nil {
				return WideError{err, columns}
			}
			return nil
		},
	})
}

// Read builds a dataset of an input, or of this rank's shard of it.
func Read(ctx context.Context, env *run.Env, in Input, r Request) (*colstore.Dataset, error) {
	if in.Source != nil {
		return r.Import(ctx, env, in.Source)
	}
	r.Hints.SpacedTables, r.Hints.Require, r.Hints.Hold = true, env.Budget.RequireForRow, env.Budget.RequireForPart
	r.Hints.ImageSides = imageSides(env, in, r.Hints.ImageSides)
	if r.Want != nil {
		r.Hints.Want = func(name string) bool { return r.Want(table.Field{Name: name}) }
	}
	if in.Sharded(env) {
		return readShard(ctx, env, in, r)
	}
	groups, err := List(ctx, env, in)
	if err != nil {
		return nil, err
	}
	sets := make([]*colstore.Dataset, len(groups))
	for i, group := range groups {
		sets[i], err = readGroup(ctx, env, in, r, group)
		if err != nil {
			return nil, WithRemedy(err)
		}
	}
	if err := agreeOnImages(ctx, env, in, sets); err != nil {
		return nil, err
	}
	set, err := colstore.Concat(sets)
	if err == nil {
		noteNewColumns(env, set)
	}
	return set, err
}

func noteNewColumns(env *run.Env, set *colstore.Dataset) {
	for _, c := range set.New {
		env.Notef("column %s is new, so it is empty in %s and any other earlier store that lacks it",
			table.Quote(c.Name), c.Store)
	}
}

func readGroup(ctx context.Context, env *run.Env, in Input, r Request, group FileGroup) (*colstore.Dataset, error) {
	if group.Store != nil {
		return group.OpenStore(r.Want)
	}
	reader := format.NewReader(ctx, group.Files, in.Options(env, r.Hints))
	set, err := r.Import(ctx, env, Source(ctx, env, reader))
	if err != nil {
		return nil, err
	}
	set.Reading, err = encodeReading(in.Flags, reader.Format())
	return set, err
}

// LoadLocal makes every column of this rank's rows readable, with ids of its own.
func LoadLocal(ctx context.Context, env *run.Env, set *colstore.Dataset) error {
	if err := env.Budget.Reserve(set.LoadCost(set.Columns(), env.Threads), set.DescribeValues(set.Columns())); err != nil {
		return err
	}
	return set.Load(ctx, env.Workers, comm.Alone(), set.Columns())
}

// Untype turns the typed cells of a column that was loaded on this rank alone into text.
func Untype(ctx context.Context, env *run.Env, set *colstore.Dataset, column int) error {
	if !set.Typed(column) {
		return nil
	}
	text, err := AsText(ctx, env, set, column)
	if err == nil {
		set.Replace(column, text)
	}
	return err
}

// AsText returns a loaded dataset that has only such a column, as text.
func AsText(ctx context.Context, env *run.Env, set *colstore.Dataset, column int) (*colstore.Dataset, error) {
	text, err := set.AsText(ctx, column, colstore.ImportOptions{
		Workers: env.Threads, Pool: env.Budget.Cells, DictionaryMemory: env.Budget.Free() / 2,
	})
	if err != nil {
		return nil, err
	}
	if err := env.Budget.Require(text.LoadCost(text.Columns(), 1), text.DescribeValues(text.Columns())); err != nil {
		return nil, err
	}
	return text, text.Load(ctx, env.Workers, comm.Alone(), text.Columns())
}

// Decompressed lets use read a file's content.
func Decompressed(ctx context.Context, path string, use func(file vfs.File, c *chunk.Cutter) error) error {
	file, err := vfs.Open(ctx, path)
	if err != nil {
		return err
	}
	defer file.Close()
	var source io.Reader = file
	if file.Size() < 0 { // a stream can stall, and must not hold up an interrupt
		ahead := chunk.ReadAhead(ctx, file)
		defer ahead.Stop()
		source = ahead
	}
	c := chunk.NewCutter(path, source)
	stop, err := c.Decompress(ctx)
	if err != nil {
		return err
	}
	if stop != nil {
		defer stop()
	}
	return use(file, c)
}

// WideError is the refusal of so many columns for lack of memory.
type WideError struct {
	error
	Columns int
}

func (e WideError) Unwrap() error { return e.error }
