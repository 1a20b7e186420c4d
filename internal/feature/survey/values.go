package survey

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// sampleValues is how many of a column's values are followed: those with the lowest keys.
const sampleValues = 2048

// value is the rows that have one key, with sums of their labels' levels.
type value struct {
	Key                uint64
	Number             float64
	Rows, Sum, Squares int64
	Runs               int64 // of consecutive rows
	First, Last        int64 // the numbers of its rows
}

// valueSample is a hash table of the values whose keys are under a limit, which falls as it fills.
type valueSample struct {
	slots *[4 * sampleValues]value
	used  int
	limit uint64
	spare []value
	rows  []int32
}

func (s *valueSample) reset() {
	if s.slots == nil {
		s.slots = new([4 * sampleValues]value)
	}
	clear(s.slots[:])
	s.used, s.limit = 0, math.MaxUint64
}

func (s *valueSample) slot(key uint64) *value {
	for i := key; ; i++ {
		if v := &s.slots[i%uint64(len(s.slots))]; v.Key == key || v.Key == 0 {
			return v
		}
	}
}

// add takes rows that are numbered from first.
func (s *valueSample) add(cells *Cells, labels []Label, first int64) {
	for _, row := range s.underLimit(cells.Keys) {
		key := cells.Keys[row]
		if key > s.limit { // it has fallen since
			continue
		}
		v, y := s.slot(key), int64(labels[row].Level)
		v.Rows, v.Sum, v.Squares = v.Rows+1, v.Sum+y, v.Squares+y*y
		number := first + int64(row)
		v.Runs += int64(kernel.OneIf(number != v.Last+1))
		v.Last = number
		if v.Key != 0 {
			continue
		}
		v.Key, v.Runs, v.First = key, 1, number
		if len(cells.Numbers) > 0 {
			v.Number = cells.Numbers[row]
		}
		s.used++
		if s.used == 2*sampleValues {
			s.halve()
		}
	}
}

// underLimit returns the rows that have a key which is not above the limit, until the next call.
func (s *valueSample) underLimit(keys []uint64) []int32 {
	s.rows = slices.Grow(s.rows[:0], len(keys))
	rows, kept, limit := s.rows[:len(keys)], int64(0), s.limit
	for row, key := range keys {
		rows[kept] = int32(row)
		kept += int64(kernel.OneIf(key-1 < limit))
	}
	return rows[:kept]
}

func (s *valueSample) halve() {
	all, keys := s.unsorted(), make([]uint64, s.used)
	for i, v := range all {
		keys[i] = v.Key
	}
	slices.Sort(keys)
	s.reset()
	s.used, s.limit = sampleValues, keys[sampleValues-1]
	for _, v := range all {
		if v.Key <= s.limit {
			*s.slot(v.Key) = v
		}
	}
}

// values returns the sample by key.
func (s *valueSample) values() []value { return mergeValues(s.unsorted(), nil) }

// unsorted returns the values, until the next call.
func (s *valueSample) unsorted() []value {
	s.spare = s.spare[:0]
	for i := range s.slots {
		if s.slots[i].Key != 0 {
			s.spare = append(s.spare, s.slots[i])
		}
	}
	return s.spare
}

func mergeValues(a, b []value) []value {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y value) int { return cmp.Or(cmp.Compare(x.Key, y.Key), cmp.Compare(x.First, y.First)) })
	merged := all[:0]
	for _, v := range all {
		if last := len(merged) - 1; last >= 0 && merged[last].Key == v.Key {
			m := &merged[last]
			m.Rows, m.Sum, m.Squares = m.Rows+v.Rows, m.Sum+v.Sum, m.Squares+v.Squares
			m.Runs += v.Runs - int64(kernel.OneIf(v.First == m.Last+1))
			m.Last = v.Last
		} else {
			merged = append(merged, v)
		}
	}
	return merged[:min(len(merged), sampleValues)]
}

// estimateDistinct is the estimator of the k minimum values.
func estimateDistinct(sample []value) float64 {
	if len(sample) < sampleValues {
		return float64(len(sample))
	}
	return (sampleValues - 1) / (float64(sample[sampleValues-1].Key) / math.MaxUint64)
}

// lifetime returns the mean number of rows from the first to the last of a value that comes back, if that is
// far less than in a shuffled table of so many rows, and else 0.
func lifetime(sample []value, rows int64) float64 {
	const minValues, farLess = 30, 0.4
	var values, spans, shuffled float64
	for _, v := range sample {
		if v.Runs > 1 {
			values++
			spans += float64(v.Last - v.First)
			shuffled += float64(rows) * float64(v.Runs-1) / float64(v.Runs+1)
		}
	}
	if values < minValues || spans > farLess*shuffled {
		return 0
	}
	return spans / values
}

// uniqueShare returns the share of cells whose value occurs once. The sample may lack a few frequent values.
func uniqueShare(sample []value, distinct float64, cells int64) float64 {
	var unique, rows int64
	for _, v := range sample {
		unique += int64(kernel.OneIf(v.Rows == 1))
		rows += v.Rows
	}
	const maxError = 1.1 // of the estimate of distinct values
	sampled := float64(cells) * float64(len(sample)) / max(distinct, 1)
	if len(sample) == sampleValues && sampled > maxError*float64(rows) {
		return float64(unique) / sampled
	}
	return float64(unique) / float64(max(rows, 1))
}
