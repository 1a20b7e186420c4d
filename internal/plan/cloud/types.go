package cloud

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/sheet"
)

// TypeOptions says how to read a file of instance types.
type TypeOptions struct {
	sheet.Options
	Price          string             // the column; by default price, or else the price on demand
	ThreadsPerCore int                // divides the cores of every type; 0 for each type's own number
	Speeds         map[string]float64 // by name or by a pattern with *; they replace the file's
	Job            Job                // its architecture is the default, and memory is read only if it has some
	Arch           string             // as ParseArch gives it, or AnyArch
	Burstable      bool               // such types may be rented
	Reserve        *float64           // the share of an instance's memory that is not for ranks; nil for the default
}

// Catalog is a file of instance types.
type Catalog struct {
	Types []Type // those that a plan may rent
	path  string
	rows  map[string]int // of every type, by the key of its name
}

// Each column goes by the first of its names that the file has.
var (
	nameColumns      = []string{"API Name", "name", "Instance type", "type"}
	coreColumns      = []string{"cores", "vCPUs", "vCPU"}
	priceColumns     = []string{"price", "On Demand", "Linux On Demand cost", "price_per_hour"}
	archColumns      = []string{"arch", "architecture"}
	processorColumns = []string{"Physical Processor", "processor"}
	threadColumns    = []string{"threads_per_core", "threads per core"}

	hourly     = lazy.Regexp(`(?i)^(\pL{0,2}\p{Sc}|(?-i:[A-Z]{3}))? ?(hourly|(/ ?|per )(h|hr|hour))?$`)
	coreUnit   = lazy.Regexp(`(?i)^((v?cpu|core)s?\b|$)`)
	notOffered = lazy.Regexp(`(?i)^(unavailable|not available)$`)
)

const (
	maxCores = 1 << 20
	// One machine's cores are seldom so many times as fast as another's.
	oddSpeed = 10.0
	// A provider lists all of an instance's memory, of which the kernel and the system's services take a part.
	exportReserve = 0.1
)

type typeReader struct {
	*sheet.Sheet
	TypeOptions
	name, cores, price                     int // columns
	speed, limit, arch, processor, threads int // columns, or −1
	memory                                 memoryColumn
	currency                               string
}

// ReadTypes reads a file of name,cores,price,speed[,max], or a provider's export. It leaves out,
// and says so, the types that lack a figure or that the options rule out.
func ReadTypes(ctx context.Context, path string, o TypeOptions) (*Catalog, error) {
	r, err := newTypeReader(ctx, path, o)
	if err != nil {
		return nil, err
	}
	c := &Catalog{path: r.Path, rows: map[string]int{}}
	speeds, err := newGivenSpeeds(o.Speeds)
	if err != nil {
		return nil, err
	}
	var types []listed
	for row := range r.Rows {
		t, err := r.read(row)
		if err != nil {
			return nil, err
		}
		key := table.Key(t.Name)
		if earlier, twice := c.rows[key]; twice {
			return nil, r.Errorf(row, r.name, "%s is on line %d too; keep one of them", table.Quote(t.Name), r.Line(earlier))
		}
		c.rows[key] = row
		speed, err := speeds.of(t.Name)
		if err != nil {
			return nil, err
		}
		t.Speed = cmp.Or(speed, t.Speed)
		types = append(types, t)
	}
	for _, s := range speeds {
		if !s.matched {
			return nil, fmt.Errorf("--speed names %s, which is not in column %s of %s; check its spelling, and write a family as in 'c5.*'",
				table.Quote(s.name), table.Quote(r.Header[r.name]), r.Path)
		}
	}
	c.Types, err = r.choose(types)
	return c, err
}

func newTypeReader(ctx context.Context, path string, o TypeOptions) (*typeReader, error) {
	o.Names = slices.Concat(nameColumns, coreColumns, priceColumns, []string{"speed", "max"})
	s, err := sheet.Read(ctx, path, o.Without("--no-header"))
	if err != nil {
		return nil, err
	}
	plain := []string{"name", "cores", "price", "speed", "max"}
	if err := s.Assume(plain[:min(max(s.Width(), 4), 5)]...); err != nil {
		return nil, err
	}
	r := &typeReader{Sheet: s, TypeOptions: o, name: s.Find(nameColumns...), speed: s.Find("speed"), limit: s.Find("max")}
	if r.name < 0 {
		_, err := s.Column("name")
		return nil, err
	}
	if r.cores, err = s.Column(coreColumns[0], coreColumns[1:]...); err != nil {
		return nil, err
	}
	r.arch, r.processor, r.threads = s.Find(archColumns...), s.Find(processorColumns...), s.Find(threadColumns...)
	if r.memory = findMemory(s); o.Job.Memory == nil {
		r.memory.index = -1
	}
	if o.Price != "" {
		r.price, err = s.Column(o.Price)
	} else if r.price, err = s.Column(priceColumns[0], priceColumns[1:]...); err != nil {
		err = fmt.Errorf("%w, or name it with --price", err)
	}
	return r, err
}

// cell returns "" for a column that the file lacks.
func (r *typeReader) cell(row, column int) string {
	if column < 0 || r.Missing(row, column) {
		return ""
	}
	return r.Rows[row][column]
}

func (r *typeReader) read(row int) (t listed, err error) {
	t.Name, t.processor = r.Rows[row][r.name], r.cell(row, r.processor)
	if t.Name == "" {
		return t, r.Errorf(row, r.name, "the type has no name; give it one")
	}
	t.Arch = archOfType(t.Name, r.cell(row, r.arch), t.processor)
	if err := r.readCores(row, &t); err != nil {
		return t, err
	}
	if r.cell(row, r.memory.index) != "" {
		if t.Memory, err = r.readMemory(row, t.virtual); err != nil {
			return t, err
		}
	}
	if !r.Missing(row, r.price) && !notOffered().MatchString(r.Rows[row][r.price]) {
		if t.Price, err = r.readPrice(row); err != nil {
			return t, err
		}
	}
	if r.cell(row, r.speed) != "" {
		if t.Speed, err = r.Number(row, r.speed); err != nil {
			return t, err
		}
		if t.Speed < 1/largest || t.Speed > largest {
			return t, r.Errorf(row, r.speed, "%g cannot be a speed; give one above 0, or leave the cell empty", t.Speed)
		}
	}
	if r.cell(row, r.limit) != "" {
		var limit int
		limit, err = wholeNumber(r.Sheet, row, r.limit)
		t.Max = &limit
	}
	return t, err
}

// readCores sets what the count of cores or vCPUs tells of a type.
func (r *typeReader) readCores(row int, t *listed) error {
	count, unit, err := r.Quantity(row, r.cores)
	if err != nil {
		return err
	}
	if count < 1 || count > maxCores || count != math.Trunc(count) || !coreUnit().MatchString(unit) {
		return r.Errorf(row, r.cores, "%s is not a count of cores; give a whole number from 1 up", table.Quote(r.Rows[row][r.cores]))
	}
	unit = strings.ToLower(unit)
	t.virtual, t.Burstable = r.cores != r.Find("cores") || strings.HasPrefix(unit, "vcpu"), strings.Contains(unit, "burst")
	switch {
	case t.virtual && r.cell(row, r.threads) != "":
		if t.ThreadsPerCore, err = wholeNumber(r.Sheet, row, r.threads); err != nil {
			return err
		}
		if t.ThreadsPerCore == 0 || int(count)%t.ThreadsPerCore != 0 {
			return r.Errorf(row, r.threads, "%g vCPUs cannot be cores of %d threads; correct one of them", count, t.ThreadsPerCore)
		}
	case t.virtual:
		t.ThreadsPerCore = threadsOfType(t.Name, t.Arch, t.processor, int(count))
	}
	t.Cores = max(1, int(count)/cmp.Or(r.ThreadsPerCore, t.ThreadsPerCore, 1))
	t.CoresAreThreads = r.ThreadsPerCore > 0 && r.ThreadsPerCore < t.ThreadsPerCore
	return nil
}

// readMemory returns the bytes that ranks may use.
func (r *typeReader) readMemory(row int, export bool) (float64, error) {
	bytes, err := r.memory.bytes(row)
	if err == nil && bytes == 0 {
		err = r.Errorf(row, r.memory.index, "an instance cannot have no memory; correct it, or leave the cell empty")
	}
	switch {
	case r.Reserve != nil:
		bytes *= 1 - *r.Reserve
	case export:
		bytes *= 1 - exportReserve
	}
	return math.Ceil(bytes), err
}

func (r *typeReader) readPrice(row int) (float64, error) {
	price, unit, err := r.Quantity(row, r.price)
	if err != nil {
		return 0, err
	}
	cell, match := table.Quote(r.Rows[row][r.price]), hourly().FindStringSubmatch(unit)
	switch {
	case match == nil:
		return 0, r.Errorf(row, r.price, "%s is not a price per hour; give hourly prices, or name their column with --price", cell)
	case price < 1/largest || price > largest:
		return 0, r.Errorf(row, r.price, "%s cannot be a price; give one above 0, or leave the cell empty if the type is not on offer", cell)
	case match[1] != "" && r.currency != "" && match[1] != r.currency:
		return 0, r.Errorf(row, r.price, "%s is not in %s, as earlier prices are; use one currency", cell, r.currency)
	case match[1] != "":
		r.currency = match[1]
	}
	return price, nil
}
