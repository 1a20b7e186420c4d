package online

import (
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

func (t *table) home(fingerprint Print) int {
	home, _ := bits.Mul64(uint64(fingerprint), t.homes)
	return int(home)
}

// find returns the slot of a feature, or the free one where it belongs.
func (t *table) find(fingerprint Print) int {
	i := t.home(fingerprint)
	for t.slots[i].key != 0 && Print(t.slots[i].key|named) != fingerprint {
		i++
	}
	return i
}

// guess sets where features most likely are: at home, or else in the next slot.
func (t *table) guess(places []int, prints []Print) {
	slots, homes := t.slots, t.homes
	for i, fingerprint := range prints[:len(places)] {
		home, _ := bits.Mul64(uint64(fingerprint), homes)
		places[i] = int(home) + kernel.OneIf(Print(slots[home].key) != fingerprint)
	}
}

func (t *table) put(i int, s slot) {
	t.slots[i] = s
	if i == len(t.slots)-1 {
		t.slots = append(t.slots, slot{})
	}
}

func (t *table) insert(s slot) { t.put(t.find(Print(s.key|named)), s) }

// reserve makes room for n more features. The last growth is from half of maxHomes or less.
func (t *table) reserve(n int) {
	if t.count+n > capacityOf(t.homes) {
		t.grow(t.count + n)
	}
}

func (t *table) grow(features int) {
	const smallest, overrun = 1 << 12, 1 << 10
	homes := uint64(smallest)
	for capacityOf(homes) < features {
		if homes *= 2; homes > t.maxHomes/2 && capacityOf(t.maxHomes) >= features {
			homes = t.maxHomes
		}
	}
	old := t.slots
	t.slots, t.homes = kernel.MakeLarge[slot](int(homes) + overrun)[:homes+1], homes
	// Both tables are in the order of the prints, so the old one can go part by part as the new one fills.
	const parts = 8
	for i := range parts {
		kernel.Claim(t.slots[i*len(t.slots)/parts : (i+1)*len(t.slots)/parts])
		part := old[i*len(old)/parts : (i+1)*len(old)/parts]
		for _, s := range part {
			if s.key != 0 {
				t.insert(s)
			}
		}
		kernel.Discard(part)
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

// drain returns the slots in the order of their prints, in the table's own memory, and leaves it without any.
func (t *table) drain() []slot {
	slots, n := t.slots, 0
	for _, s := range slots {
		slots[n] = s
		n += int((s.key | -s.key) >> 63)
	}
	for i, s := range slots[:n] {
		for ; i > 0 && slots[i-1].key > s.key; i-- {
			slots[i] = slots[i-1]
		}
		slots[i] = s
	}
	kernel.Discard(slots[n:])
	*t = table{maxHomes: t.maxHomes}
	return slots[:n]
}
