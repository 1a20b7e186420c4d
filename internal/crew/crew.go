// Package crew runs loops on a fixed set of goroutines, with a hand-over cheap enough for loops
// that last well under a millisecond.
package crew

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// spin is how long an idle member polls before it sleeps. Waking a sleeping core costs about as
// much as the short loops that a solver issues one after another.
const spin = 300 * time.Microsecond

// Crew is a set of goroutines, numbered from 0, of which the caller of Each is the first.
type Crew struct {
	size    int
	current atomic.Pointer[loop]
	asleep  atomic.Int32
	mu      sync.Mutex
	wake    sync.Cond
}

type loop struct {
	n          int64
	body       func(worker, i int)
	dismiss    bool
	next, done atomic.Int64
	panicked   atomic.Pointer[any]
}

// New starts a crew; Close ends it.
func New(size int) *Crew {
	c := &Crew{size: size}
	c.wake.L = &c.mu
	for worker := 1; worker < size; worker++ {
		go c.serve(worker)
	}
	return c
}

// Size returns the number of goroutines.
func (c *Crew) Size() int { return c.size }

// Close lets the goroutines end.
func (c *Crew) Close() { c.publish(&loop{dismiss: true}) }

// Each calls body for every i below n, handing them out in rising order, and returns when all
// calls have. A panic in body reaches the caller. Calls of Each must not overlap or nest.
func (c *Crew) Each(n int, body func(worker, i int)) {
	if n == 1 || c.size == 1 {
		for i := range n {
			body(0, i)
		}
		return
	}
	l := &loop{n: int64(n), body: body}
	c.publish(l)
	l.run(0)
	c.await(func() bool { return l.done.Load() == l.n })
	l.body = func(int, int) {} // let go of what the loop held
	if p := l.panicked.Load(); p != nil {
		panic(*p)
	}
}

// Try is Each for a body that can fail. It stops early, and returns the context's error or that
// of the lowest i.
func (c *Crew) Try(ctx context.Context, n int, body func(worker, i int) error) error {
	var mu sync.Mutex
	var first error
	var failedAt atomic.Int64
	failedAt.Store(int64(n))
	c.Each(n, func(worker, i int) {
		if int64(i) > failedAt.Load() || ctx.Err() != nil {
			return
		}
		if err := body(worker, i); err != nil {
			mu.Lock()
			defer mu.Unlock()
			if int64(i) < failedAt.Load() {
				failedAt.Store(int64(i))
				first = err
			}
		}
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	return first
}

func (c *Crew) serve(worker int) {
	var last *loop
	for {
		c.await(func() bool { return c.current.Load() != last })
		if last = c.current.Load(); last.dismiss {
			return
		}
		last.run(worker)
		c.rouse()
	}
}

func (l *loop) run(worker int) {
	for i := l.next.Add(1) - 1; i < l.n; i = l.next.Add(1) - 1 {
		l.call(worker, int(i))
	}
}

func (l *loop) call(worker, i int) {
	defer func() {
		if p := recover(); p != nil {
			kept := p
			l.panicked.CompareAndSwap(nil, &kept)
		}
		l.done.Add(1)
	}()
	l.body(worker, i)
}

func (c *Crew) publish(l *loop) {
	c.current.Store(l)
	c.rouse()
}

func (c *Crew) rouse() {
	if c.asleep.Load() > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.wake.Broadcast()
	}
}

func (c *Crew) await(ready func() bool) {
	for start := time.Now(); time.Since(start) < spin; runtime.Gosched() {
		for range 1000 {
			if ready() {
				return
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asleep.Add(1)
	defer c.asleep.Add(-1)
	for !ready() {
		c.wake.Wait()
	}
}
