// Package clicklog makes a synthetic click log shaped like Criteo's: a 0/1 label, 13 count
// columns and 26 categorical ones, with Zipf frequencies, empty cells, and columns that depend
// on each other (ad > campaign > advertiser) as they do in real logs.
//
// Labels come from one fixed logistic model, so logs with different seeds are samples of the
// same population. Of two logs with one seed, the shorter is the start of the longer.
package clicklog

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	counts     = 13
	categories = 26
)

// A column takes its value from one of three hidden entities (user, ad, page), or from
// none (entity -1), folded into size distinct values.
type column struct {
	entity int
	size   uint64
	empty  float64
}

const adEntity = 1

var entitySizes = [3]uint64{8_000_000, 300_000, 15_000}

var columns = [categories]column{
	{-1, 1400, 0}, {1, 580, 0}, {0, 8_000_000, .03}, {0, 2_000_000, .03}, {-1, 300, 0},
	{-1, 24, .12}, {2, 12_500, 0}, {-1, 630, 0}, {-1, 3, 0}, {2, 9000, 0},
	{2, 5600, 0}, {0, 6_000_000, .03}, {2, 3200, 0}, {1, 27, 0}, {1, 15_000, 0},
	{0, 4_000_000, .03}, {-1, 10, 0}, {1, 5600, 0}, {1, 2100, .44}, {-1, 4, .44},
	{0, 5_000_000, .03}, {-1, 18, .76}, {-1, 15, 0}, {1, 280_000, .03}, {1, 105, .44},
	{1, 140_000, .44},
}

func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// weight is the planted weight of a value: zero for 60% of values, else uniform in ±scale.
func weight(field int, value uint64, scale float64) float64 {
	h := mix(mix(value) ^ uint64(field)<<48)
	if h%5 < 3 {
		return 0
	}
	return scale * (float64(h>>11)/(1<<52) - 1)
}

type row struct {
	click    bool
	count    [counts]int        // -1 when empty
	category [categories]uint32 // 0 when empty
}

type population struct {
	rng    *rand.Rand
	entity [3]*rand.Zipf
	own    [categories]*rand.Zipf
}

func newPopulation(seed uint64) *population {
	p := &population{rng: rand.New(rand.NewPCG(seed, 1))}
	for e, size := range entitySizes {
		p.entity[e] = rand.NewZipf(p.rng, 1.15, 4, size-1)
	}
	for c, col := range columns {
		p.own[c] = rand.NewZipf(p.rng, 1.4, 1.5, col.size-1)
	}
	return p
}

// draw returns a row and the probability that the planted model gives its label.
func (p *population) draw() (row, float64) {
	var r row
	var entity [3]uint64
	for e := range entity {
		entity[e] = p.entity[e].Uint64()
	}
	score, activity := -1.2, p.rng.NormFloat64()
	for c := range r.count {
		r.count[c] = -1
		if p.rng.Float64() >= float64(c%4)*.15 {
			r.count[c] = int(math.Exp(float64(c%5) + activity + p.rng.NormFloat64()))
			score += weight(100+c, uint64(bucket(r.count[c])), .5)
		}
	}
	for c, col := range columns {
		if p.rng.Float64() < col.empty {
			continue
		}
		var value uint64
		if col.entity < 0 {
			value = p.own[c].Uint64()
		} else {
			value = mix(entity[col.entity]^uint64(c)<<40) % col.size
		}
		r.category[c] = uint32(mix(value^uint64(c)<<56)) | 1
		score += weight(c, value, .7)
	}
	score += weight(200, uint64(r.category[13])<<32|uint64(r.category[16]), 1.2) // C14 x C17
	chance := 1 / (1 + math.Exp(-score))
	r.click = p.rng.Float64() < chance
	if !r.click {
		chance = 1 - chance
	}
	return r, chance
}

func bucket(count int) int { return bits.Len(uint(count)) }
