package run

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/spill"
)

// Budget divides a rank's memory. Dictionaries, weights and per-row state are reserved; where that would
// take much of it, those that can be are paged. Rows get part of what is left, and spill to disk beyond it.
type Budget struct {
	Cells   *spill.Pool // the cells of datasets
	Derived *spill.Pool // what is made from them
	Pager   *spill.Pager

	total, reserved int64
	threads         int
	limitHeap       func(budget int64)
}

// usable is the part of a budget that is planned for. The rest is slack for the garbage collector.
const usable = 0.8

// newBudget reserves what the program and its threads take, and returns the number of threads.
func newBudget(total int64, threads int) (*Budget, int, error) {
	const program, thread, littleData = 24 << 20, 10 << 20, 32 << 20
	if total == 0 {
		total = memory.Available()
	}
	b := &Budget{Cells: spill.NewPool(0), Derived: spill.NewPool(0), Pager: new(spill.Pager), total: total}
	if threads == 0 { // the default leaves half of a small budget to the data
		threads = int(max(1, min(int64(runtime.GOMAXPROCS(0)), (b.Free()/2-program)/thread)))
	}
	b.reserved, b.threads = program+thread*int64(threads), threads
	if b.Free() < 0 {
		needed := int64(float64(b.reserved+littleData) / usable)
		return nil, 0, fmt.Errorf("the memory budget of %s is too small: even a little data needs %s on %s; raise --memory, or lower --threads",
			memory.Format(total), memory.Format(needed), plural.Count(threads, "thread"))
	}
	b.Cells.SetLimit(b.Free() / 8)
	return b, threads, nil
}

// Free returns the bytes that are neither reserved nor taken by rows.
func (b *Budget) Free() int64 {
	cells, _ := b.Cells.Sizes()
	derived, _ := b.Derived.Sizes()
	return int64(usable*float64(b.total)) - b.reserved - cells - derived
}

// Spilled returns the bytes of Derived that are on disk.
func (b *Budget) Spilled() int64 {
	_, spilled := b.Derived.Sizes()
	return spilled
}

// Allow lets a pool grow by bytes.
func Allow(p *spill.Pool, bytes int64) {
	resident, _ := p.Sizes()
	p.SetLimit(resident + bytes)
}

// RequireForRow returns an error unless every thread could read a row of so many bytes. The error tells the
// budget for a row of the most bytes. It is safe for concurrent use.
func (b *Budget) RequireForRow(bytes, most int64) error {
	const copies = 6 // while a row is cut, sampled, counted and spilled
	each := copies * int64(max(2, b.threads))
	if each*bytes <= b.total {
		return nil
	}
	return fmt.Errorf("the memory budget of %s is too small to read so long a row on %s; raise --memory to %s, or shorten the row",
		memory.Format(b.total), plural.Count(b.threads, "thread"), memory.Format(each*most))
}

// RequireForPart returns an error unless a reader may hold so many bytes of a file at once. It is safe for
// concurrent use.
func (b *Budget) RequireForPart(bytes int64) error {
	const share = 3 // the rest is for the program, and for what is made of the part
	if share*bytes <= b.total {
		return nil
	}
	return fmt.Errorf("the memory budget of %s is too small; raise --memory to %s or more",
		memory.Format(b.total), memory.Format(share*bytes))
}

// Require returns a *BudgetError unless bytes are free. Remedies are what a user can do beside raising the budget.
func (b *Budget) Require(bytes int64, purpose string, remedies ...string) error {
	if bytes <= b.Free() {
		return b.Pager.Err()
	}
	return &BudgetError{wanted: bytes, purpose: purpose, remedies: remedies, total: b.total, reserved: b.reserved}
}

// Reserve takes bytes from the budget, or returns a *BudgetError.
func (b *Budget) Reserve(bytes int64, purpose string, remedies ...string) error {
	if err := b.Require(bytes, purpose, remedies...); err != nil {
		return err
	}
	b.reserved += bytes
	spare := b.Free()
	if b.Pager.Started() { // what cannot be paged is still to come
		spare /= 16
	}
	Allow(b.Cells, spare/8)
	Allow(b.Derived, spare/4)
	return nil
}

// Pages reports whether something is to be paged, given what it takes without and with that. The pager starts
// once that saves a third of what is free.
func (b *Budget) Pages(resident, paged int64) bool {
	return b.Pager.Started() || resident-paged > max(b.Free()/3, b.pagesInUse()) && b.StartPaging()
}

// pagesInUse is what a pager's arrays may have resident.
func (b *Budget) pagesInUse() int64 { return max(40<<20, b.total/8) }

// StartPaging starts the pager, unless the system cannot or even its pages in use do not fit.
func (b *Budget) StartPaging() bool {
	if b.Pager.Started() {
		return true
	}
	slack := b.total - int64(usable*float64(b.total))
	if b.pagesInUse()-slack/2 > b.Free() || !b.Pager.Start() {
		return false
	}
	b.reserved += max(0, b.pagesInUse()-slack/2)
	if b.limitHeap != nil {
		b.limitHeap(b.total - b.pagesInUse())
	}
	return true
}

// Release gives reserved bytes back.
func (b *Budget) Release(bytes int64) { b.reserved -= bytes }

// BudgetError says that the budget is too small, and what would do.
type BudgetError struct {
	wanted, later   int64 // the bytes that did not fit, and those that may follow
	foreseen        bool
	purpose         string
	remedies        []string
	total, reserved int64
}

// Foresee returns err. If that is a *BudgetError which is yet to learn what the rest of the job may take, it asks
// later, with the bytes that did not fit. Nil says that nothing follows.
func Foresee(err error, later func(wanted int64) int64) error {
	if e, is := errors.AsType[*BudgetError](err); is && !e.foreseen {
		if e.foreseen = true; later != nil {
			e.later = later(e.wanted)
		}
	}
	return err
}

func (e *BudgetError) Error() string {
	const margin = 1.5 // a larger budget also keeps more rows in memory
	budgetFor := func(bytes int64) string { return memory.Format(int64(float64(e.reserved+bytes) / usable * margin)) }
	needs := budgetFor(e.wanted+e.later) + " in all"
	if e.later > 0 {
		needs += " with what may follow, and " + budgetFor(e.wanted) + " without"
	}
	remedies := strings.Join(append([]string{"raise --memory"}, e.remedies...), ", or ")
	return fmt.Sprintf("the memory budget of %s is too small: holding %s needs about %s; %s",
		memory.Format(e.total), e.purpose, needs, remedies)
}
