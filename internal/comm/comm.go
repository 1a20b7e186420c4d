// Package comm joins the ranks of one job. A single machine is a group of one.
package comm

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// Group is one rank's view of its job. Every rank makes the same calls in the same order.
type Group interface {
	Rank() int
	Size() int
	// Sum replaces x by its sum over all ranks, wrapping on overflow.
	Sum(ctx context.Context, x []int64) error
	// Gather returns every rank's bytes in the order of ranks. Nobody may change them afterwards.
	Gather(ctx context.Context, mine []byte) ([][]byte, error)
}

// Alone returns a group of one.
func Alone() Group { return InMemory(1)[0] }

// InMemory returns the ranks of a group whose members are goroutines. A rank that fails must
// cancel the context of the others.
func InMemory(size int) []Group {
	h := &hub{size: size}
	ranks := make([]Group, size)
	for rank := range ranks {
		ranks[rank] = member{h, rank}
	}
	return ranks
}

type hub struct {
	size int
	mu   sync.Mutex
	open *round
}

type round struct {
	gifts   []any
	arrived int
	full    chan struct{}
}

type member struct {
	hub  *hub
	rank int
}

func (m member) Rank() int { return m.rank }
func (m member) Size() int { return m.hub.size }

func (m member) Sum(ctx context.Context, x []int64) error {
	if m.Size() == 1 {
		return nil
	}
	all, err := exchange(ctx, m, slices.Clone(x))
	if err != nil {
		return err
	}
	clear(x)
	for rank, theirs := range all {
		if len(theirs) != len(x) {
			return fmt.Errorf("rank %d sums %d numbers and rank %d sums %d", rank, len(theirs), m.rank, len(x))
		}
		for i, v := range theirs {
			x[i] += v
		}
	}
	return nil
}

func (m member) Gather(ctx context.Context, mine []byte) ([][]byte, error) {
	return exchange(ctx, m, mine)
}

func exchange[T any](ctx context.Context, m member, gift T) ([]T, error) {
	h := m.hub
	h.mu.Lock()
	if h.open == nil {
		h.open = &round{gifts: make([]any, h.size), full: make(chan struct{})}
	}
	r := h.open
	r.gifts[m.rank] = gift
	if r.arrived++; r.arrived == h.size {
		h.open = nil
		close(r.full)
	}
	h.mu.Unlock()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-r.full:
	}
	all := make([]T, h.size)
	for rank, g := range r.gifts {
		var ok bool
		if all[rank], ok = g.(T); !ok {
			return nil, fmt.Errorf("ranks %d and %d are out of step", rank, m.rank)
		}
	}
	return all, nil
}
