package kernel

//go:generate go run -C gen . -set tree -out ../tree_amd64.s -stubs ../tree_amd64.go -pkg kernel

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// RowBlock is the number of rows that a word of a bit set stands for. The arrays of Quantize and Route have
// whole blocks.
const RowBlock = 32

// Pair is a first and a second derivative as integers in one word, so that one addition sums both.
// The second is not negative.
type Pair = uint64

// MakePair packs two derivatives.
func MakePair(r, h int32) Pair { return uint64(r)<<32 | uint64(uint32(h)) }

// Unpair returns the derivatives.
func Unpair(p Pair) (r, h int32) { return int32(p >> 32), int32(p) }

// Quantizer samples rows and rounds their derivatives, both at random and without bias. A row is kept with
// the chance max(|r|·RChance, h·HChance), up to 1, and its derivatives are divided by that.
// The assembly knows this layout.
type Quantizer struct {
	Seed             uint32
	RChance, HChance float32
	RScale, HScale   float32 // the units in 1
}

// Quantize sets each row's pair, and its bit in active if it is kept. A row's key is its source of chance.
func (q *Quantizer) Quantize(pairs []Pair, active []uint32, r, h []float32, keys []uint32) {
	n := len(pairs)
	active, r, h, keys = active[:n/RowBlock], r[:n], h[:n], keys[:n]
	if hasAVX2 && n > 0 {
		quantizeAVX2(&pairs[0], &View[byte](active)[0], &r[0], &h[0], &keys[0], &q.Seed, n)
		return
	}
	q.quantizeGo(pairs, active, r, h, keys)
}

func (q *Quantizer) quantizeGo(pairs []Pair, active []uint32, r, h []float32, keys []uint32) {
	clear(active)
	for i, key := range keys {
		x := (key ^ q.Seed) * 0x7feb352d
		x = (x ^ x>>15) * 0x846ca68b
		x ^= x >> 15
		draw, dither := (float32(x>>16)+0.5)/65536, float32((float32(x&0xffff)+0.5)/65536)
		chance := min(max(max(r[i], -r[i])*q.RChance, h[i]*q.HChance), 1)
		pairs[i] = 0
		if draw < chance {
			round := func(x float32) int32 { return int32(math.Floor(float64(x/chance + dither))) }
			pairs[i] = MakePair(round(r[i]*q.RScale), round(h[i]*q.HScale))
			active[i/RowBlock] |= 1 << (i % RowBlock)
		}
	}
}

// Rule moves the rows of the leaf From to the leaf To if their bin less Shift, as a byte, is above Threshold.
type Rule struct{ From, To, Shift, Threshold uint8 }

// Route applies the rule to each row's leaf. It sets chosen to the rows that moved, or else to those that stayed.
func (r Rule) Route(leaves, bins []uint8, chosen []uint32, moved bool) {
	bins, chosen = bins[:len(leaves)], chosen[:len(leaves)/RowBlock]
	if !hasAVX2 || len(leaves) == 0 {
		r.routeGo(leaves, bins, chosen, moved)
		return
	}
	signed := [5]byte{r.From, r.From ^ r.To, 128 - r.Shift, r.Threshold + 128, 0xff}
	if moved {
		signed[4] = 0
	}
	routeAVX2(&leaves[0], &bins[0], &chosen[0], &signed, len(leaves))
}

// routeGo takes eight rows at a time, and keeps what it knows of each in the high bit of its byte.
func (r Rule) routeGo(leaves, bins []uint8, chosen []uint32, moved bool) {
	const ones, high, low = 0x0101010101010101, 0x8080808080808080, 0x7f7f7f7f7f7f7f7f
	from, shift, room, flip := uint64(r.From)*ones, uint64(r.Shift)*ones, uint64(^r.Threshold)*ones, uint64(high)
	if moved {
		flip = 0
	}
	clear(chosen)
	for i := 0; i < len(leaves); i += 8 {
		leaf, x := binary.LittleEndian.Uint64(leaves[i:]), binary.LittleEndian.Uint64(bins[i:])
		x = (x | high - shift&low) ^ (x^^shift)&high
		above := (x&room | (x|room)&(x&low+room&low)) & high // the carry of x + 255 − threshold
		other := leaf ^ from
		inside := ^(other&low + low | other) & high
		binary.LittleEndian.PutUint64(leaves[i:], leaf^(above&inside>>7)*uint64(r.From^r.To))
		chosen[i/RowBlock] |= uint32((above^flip)&inside>>7*0x0102040810204080>>56) << (i % RowBlock)
	}
}

// RowSlack is the capacity that a list of rows needs past its length, for Select and Histogram.
const RowSlack = 32

// places lists the set bits of each byte.
var places = func() (places [256][8]uint16) {
	for set := range places {
		selectGo(places[set][:0], []uint32{uint32(set)}, []uint32{0xff})
	}
	return places
}()

// Select returns, in the buffer, the rows that are in both bit sets.
func Select(buffer []uint16, chosen, active []uint32) []uint16 {
	buffer, active = buffer[:RowBlock*len(chosen)+RowSlack], active[:len(chosen)]
	if !hasAVX2 || len(chosen) == 0 {
		return selectGo(buffer[:0], chosen, active)
	}
	n := selectAVX2(&buffer[0], &chosen[0], &active[0], &places, len(chosen))
	clear(buffer[n:][:2]) // which Histogram reads as rows
	return buffer[:n]
}

func selectGo(rows []uint16, chosen, active []uint32) []uint16 {
	for i, set := range chosen {
		for set &= active[i]; set != 0; set &= set - 1 {
			rows = append(rows, uint16(i*RowBlock+bits.TrailingZeros32(set)))
		}
	}
	return rows
}

// The shape of a Panel.
const (
	PanelInputs = 8
	BinStride   = 256 + 8 // not a power of two, so that the inputs' bins fall into different sets of the cache
)

// Panel is the histograms of as many inputs as stay in the nearest cache.
type Panel [PanelInputs][BinStride]Pair

// Histogram adds each listed row's pair to its bin of each input. A row's bins start at stride times its
// number. The rows must be a part of what Select returned, and lie within the arrays, which the assembly
// does not check.
func (p *Panel) Histogram(bins []uint8, stride int, pairs []Pair, rows []uint16) {
	if hasAVX2 && len(rows) > 0 {
		histogramAVX2(&p[0][0], &bins[0], stride, &pairs[0], &rows[:len(rows)+RowSlack][0], len(rows))
		return
	}
	p.histogramGo(bins, stride, pairs, rows)
}

func (p *Panel) histogramGo(bins []uint8, stride int, pairs []Pair, rows []uint16) {
	for _, row := range rows {
		word, pair := binary.LittleEndian.Uint64(bins[int(row)*stride:]), pairs[row]
		p[0][uint8(word)] += pair
		p[1][uint8(word>>8)] += pair
		p[2][uint8(word>>16)] += pair
		p[3][uint8(word>>24)] += pair
		p[4][uint8(word>>32)] += pair
		p[5][uint8(word>>40)] += pair
		p[6][uint8(word>>48)] += pair
		p[7][uint8(word>>56)] += pair
	}
}

// BinBlock divides the length of the arrays of Cumulate and Search.
const BinBlock = 8

// Cumulate sets small to the running totals of sums, takes those from large, and clears sums.
func Cumulate(small, large, sums []Pair) {
	large, sums = large[:len(small)], sums[:len(small)]
	if hasAVX2 {
		cumulateAVX2(&small[0], &large[0], &sums[0], len(small))
		return
	}
	cumulateGo(small, large, sums)
}

func cumulateGo(small, large, sums []Pair) {
	var total Pair
	for i, sum := range sums {
		total += sum
		small[i], sums[i] = total, 0
		large[i] -= total
	}
}

// Search rates the ways to part a leaf in two: by the sum over both sides of r²/(h + Penalty).
// The assembly knows this layout.
type Search struct {
	Skipped  Pair    // what the running totals hold that is never on the low side
	All      Pair    // of the leaf
	Penalty  float32 // above 0
	TooLight int32   // each side's h must be more
}

// Gain returns the best rating among running totals, or 0 if none is allowed.
func (s *Search) Gain(totals []Pair) float32 {
	if hasAVX2 {
		return bestGainAVX2(&totals[0], (*[6]uint32)(unsafe.Pointer(s)), len(totals))
	}
	gain, _ := s.Best(totals)
	return gain
}

// Best is Gain with the first place that has it.
func (s *Search) Best(totals []Pair) (best float32, place int) {
	allR, allH := Unpair(s.All)
	for i, total := range totals {
		r, h := Unpair(total - s.Skipped)
		if min(h, allH-h) <= s.TooLight {
			continue
		}
		lowR, highR := float32(r), float32(allR-r)
		lowH, highH := float32(h)+s.Penalty, float32(allH-h)+s.Penalty
		if gain := (float32(lowR*lowR*highH) + float32(highR*highR*lowH)) / (lowH * highH); gain > best {
			best, place = gain, i
		}
	}
	return best, place
}

// Node is a step of a tree: to the node Low, or to the one after that if a row's byte at Slot is above Threshold.
// A leaf leads to itself. The assembly knows this layout.
type Node struct {
	Low       uint32
	Slot      uint16
	Threshold uint8
	_         uint8
}

// WalkLanes is the number of trees that Walk takes at once.
const WalkLanes = 12

// Walk takes some steps from each of the places. Slots must lie in the row and steps among the nodes, which the
// assembly does not check.
func Walk(places *[WalkLanes]uint32, nodes []Node, row []uint8, steps int) {
	if hasAVX2 && steps > 0 {
		walkAVX2(places, (*uint64)(unsafe.Pointer(&nodes[0])), &row[0], steps)
		return
	}
	walkGo(places, nodes, row, steps)
}

func walkGo(places *[WalkLanes]uint32, nodes []Node, row []uint8, steps int) {
	for range steps {
		for k, place := range places {
			node := &nodes[place]
			places[k] = node.Low + (uint32(node.Threshold)-uint32(row[node.Slot]))>>31
		}
	}
}
