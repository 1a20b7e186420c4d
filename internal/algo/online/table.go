package online

import (
	"iter"
	"math/bits"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// slot is a feature's state. Slots are saved as they are, so this layout is part of the model file.
type slot struct {
	key              uint64 // a Print, with the count of its rows in place of named until it has enough; 0 if free
	weight, variance float32
}

// SlotSize is the bytes of a feature's state.
const SlotSize = 16

// table holds slots by open addressing. Homes rise with the prints, and probes do not wrap around, so
// the slots are nearly in the order of their prints.
type table struct {
	slots []slot // one for each home, some that probes ran into, and a free one
	homes uint64
	count int
	// maxHomes bounds the growth, except for what one row needs.
	maxHomes uint64
}

// A table grows when it is three quarters full.
func capacityOf(homes uint64) int { return int(homes / 4 * 3) }

func (t *table) home(print Print) int {
	home, _ := bits.Mul64(uint64(print), t.homes)
	return int(home)
}

// find returns the slot of a feature, or the free one where it belongs.
func (t *table) find(print Print) int {
	i := t.home(print)
	for t.slots[i].key != 0 && Print(t.slots[i].key|named) != print {
		i++
	}
	return i
}

func (t *table) put(i int, s slot) {
	t.slots[i] = s
	if i == len(t.slots)-1 {
		t.slots = append(t.slots, slot{})
	}
}

func (t *table) insert(s slot) { t.put(t.find(Print(s.key|named)), s) }

// reserve makes room for n more features. The sizes halve down from maxHomes, so that the last growth
// takes no more than half as much again.
func (t *table) reserve(n int) {
	if t.count+n <= capacityOf(t.homes) {
		return
	}
	const smallest, overrun = 1 << 12, 1 << 10
	homes := max(t.maxHomes, smallest)
	for capacityOf(homes) < t.count+n {
		homes += homes / 8
	}
	for homes/2 >= smallest && capacityOf(homes/2) >= t.count+n {
		homes /= 2
	}
	old := t.slots
	t.slots, t.homes = kernel.MakeTable[slot](int(homes) + overrun)[:homes+1], homes
	for _, s := range old {
		if s.key != 0 {
			t.insert(s)
		}
	}
}

// keep removes the slots that fail a test.
func (t *table) keep(test func(s slot) bool) {
	for i, s := range t.slots {
		if s.key == 0 {
			continue
		}
		t.slots[i] = slot{}
		if test(s) {
			t.insert(s) // at i or before
		} else {
			t.count--
		}
	}
}

// sorted yields the slots in the order of their prints, in blocks of a size that are valid until the next.
func (t *table) sorted(size int) iter.Seq[[]slot] {
	return func(yield func([]slot) bool) {
		block := make([]slot, 0, min(size, t.count)+1)
		for _, s := range t.slots {
			if s.key != 0 {
				i := len(block)
				for block = append(block, s); i > 0 && block[i-1].key > s.key; i-- {
					block[i] = block[i-1]
				}
				block[i] = s
				continue
			}
			for len(block) >= size { // no slot after a free one sorts before it
				if !yield(block[:size]) {
					return
				}
				block = block[:copy(block, block[size:])]
			}
		}
		if len(block) > 0 {
			yield(block)
		}
	}
}
