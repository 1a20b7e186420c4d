package dict_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

// samples returns lists of values, with repeats, that are hard to tell apart.
func samples() map[string][]string {
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func(n int, value func() string) (values []string) {
		for range n {
			values = append(values, value())
		}
		return values
	}
	letters := func(alphabet string, maxLength int) string {
		letter := func() string { return alphabet[rng.IntN(len(alphabet)):][:1] }
		return strings.Join(draw(rng.IntN(maxLength+1), letter), "")
	}
	prefix := func() string { return strings.Repeat("p", []int{7, 8, 63, 300}[rng.IntN(4)]) }
	return map[string][]string{
		"none":         nil,
		"few":          {"b", "", "a", "b"},
		"NUL bytes":    draw(5000, func() string { return letters("\x00\x00a\xff", 18) }),
		"only lengths": draw(3000, func() string { return "a" + letters("\x00", 90) }),
		"long prefix":  draw(3000, func() string { return prefix() + letters("ab", 9) }),
		"over 16 bits": draw(110_000, func() string { return fmt.Sprintf("%x", rng.IntN(150_000)*7919) }),
	}
}

func stringsOf(l *dict.List) []string {
	values := make([]string, l.Len())
	for id := range values {
		values[id] = string(l.At(id))
	}
	return values
}

func hasCounts(c *dict.Counted, want map[string]int64) bool {
	return slices.EqualFunc(c.Counts, stringsOf(&c.List), func(n int64, v string) bool { return n == want[v] })
}

func TestIndexAgainstAMap(t *testing.T) {
	for name, values := range samples() {
		t.Run(name, func(t *testing.T) {
			var single, batched dict.Index
			ids, counts := map[string]int{"": 0}, map[string]int64{}
			single.Add(nil)
			batched.Add(nil)
			for some := range slices.Chunk(values, 1013) {
				var b table.Batch
				var cells []table.Span
				var want []uint32
				for _, v := range some {
					id, known := ids[v]
					if found := single.Find([]byte(v)); known && found != id || !known && found != -1 {
						t.Fatalf("Find(%q) = %d; known: %v", v, found, known)
					}
					if !known {
						id = len(ids)
						ids[v] = id
					}
					if got := single.Add([]byte(v)); int(got) != id {
						t.Fatalf("Add(%q) = %d, want %d", v, got, id)
					}
					counts[v]++
					cells = append(cells, b.AddText([]byte(v)))
					want = append(want, uint32(id))
				}
				b.Pad()
				got := make([]uint32, len(cells))
				batched.Count(got, b.Text, cells)
				if !slices.Equal(got, want) {
					t.Fatal("Count gives other ids than Add")
				}
			}
			if len(values) > 0 {
				batched.Discount(uint32(ids[values[0]]))
				counts[values[0]]--
			}
			delete(counts, "")
			if !hasCounts(batched.Counted(), counts) {
				t.Error("the counts differ")
			}
			rebuilt := dict.NewIndex(batched.List)
			for v, id := range ids {
				if rebuilt.Find([]byte(v)) != id || batched.Find([]byte(v)) != id ||
					string(rebuilt.At(id)) != v || rebuilt.Find([]byte(v+"?")) != -1 {
					t.Fatalf("%q is not at %d", v, id)
				}
			}
		})
	}
}

func counted(values []string) *dict.Counted {
	var index dict.Index
	index.Add(nil)
	counts := make([]int64, 1+len(values))
	for _, v := range values {
		counts[index.Add([]byte(v))]++
	}
	counts[0] = 0
	return &dict.Counted{List: index.List, Counts: counts[:index.Len()]}
}

func TestMergeAgainstASort(t *testing.T) {
	for name, values := range samples() {
		counts := map[string]int64{}
		for _, v := range values {
			counts[v]++
		}
		delete(counts, "")
		want := append([]string{""}, slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
			return cmp.Or(cmp.Compare(counts[b], counts[a]), strings.Compare(a, b))
		})...)
		for _, n := range []int{1, 3, 100} {
			var parts []*dict.Counted
			for p := range n {
				parts = append(parts, counted(values[p*len(values)/n:(p+1)*len(values)/n]))
			}
			merged, renumber := dict.Merge(parts)
			if !slices.Equal(stringsOf(&merged.List), want) || !hasCounts(merged, counts) {
				t.Fatalf("%s in %d parts: other values or counts", name, n)
			}
			for p, part := range parts {
				if !slices.EqualFunc(renumber[p], stringsOf(&part.List),
					func(id uint32, v string) bool { return want[id] == v }) {
					t.Fatalf("%s in %d parts: part %d is renumbered wrongly", name, n, p)
				}
			}
		}
	}
}

func TestEncodingRoundTrip(t *testing.T) {
	for name, values := range samples() {
		sorted, _ := dict.Merge([]*dict.Counted{counted(values)})
		for _, want := range []*dict.Counted{counted(values), sorted} {
			var e container.Encoder
			want.Encode(&e)
			got, err := dict.DecodeCounted(e.Data, dict.NoLimit, nil)
			if err != nil || !slices.Equal(stringsOf(&got.List), stringsOf(&want.List)) ||
				!slices.Equal(got.Counts, want.Counts) {
				t.Errorf("%s comes back changed: %v", name, err)
			}
			if _, err := dict.DecodeCounted(e.Data[:len(e.Data)-1], dict.NoLimit, nil); err == nil {
				t.Errorf("%s decodes without its last byte", name)
			}
		}
	}
}

func FuzzDecodeCounted(f *testing.F) {
	var e container.Encoder
	counted([]string{"abc", "abd", "abd", "a long value", "a long way"}).Encode(&e)
	f.Add(e.Data)
	f.Fuzz(func(t *testing.T, payload []byte) {
		if c, err := dict.DecodeCounted(payload, dict.NoLimit, nil); err == nil && len(stringsOf(&c.List)) != len(c.Counts) {
			t.Errorf("%d values and %d counts", c.Len(), len(c.Counts))
		}
	})
}

func TestPlainSeesEveryByteAtEveryPlace(t *testing.T) {
	for place := range 19 {
		for c := range 256 {
			text := bytes.Repeat([]byte("!"), 19)
			text[place] = byte(c)
			var l dict.List
			l.Append(text)
			if l.Plain() != (c > ' ' && c < 0x80) {
				t.Fatalf("wrong for %q", text)
			}
		}
	}
}

func FuzzCutPlain(f *testing.F) {
	f.Add(counted([]string{"abc", "abd", "abd", "a long value"}).AppendPlain(nil, nil))
	f.Fuzz(func(t *testing.T, message []byte) {
		testenv.LimitAllocation(t, func() {
			c, _, err := dict.CutPlain(message)
			if err != nil {
				return
			}
			if merged, renumber := dict.Merge([]*dict.Counted{c}); int(slices.Max(renumber[0])) >= merged.Len() {
				t.Errorf("%d values have the ids %v", merged.Len(), renumber[0])
			}
		})
	})
}

func TestSharedStartsClaimNothingWithoutTheirStrings(t *testing.T) {
	const strings = 1 << 20
	var e container.Encoder
	e.Packed(bytes.Repeat([]byte{255}, strings))
	e.Packed(nil)
	e.Packed(nil)
	d := container.NewDecoder(e.Data)
	if allocated := testenv.Allocated(func() { dict.DecodeList(d, strings) }); allocated > 4*strings || d.Err() == nil {
		t.Errorf("%d bytes took %d: %v", len(e.Data), allocated, d.Err())
	}
}

func TestLookupsFindWhatAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() []byte {
		text := make([]byte, random.IntN(12))
		for i := range text {
			text[i] = "\x00a"[random.IntN(2)]
		}
		return text
	}
	var index dict.Index
	var lookups dict.Lookups
	ids := map[string]uint32{}
	for range 100 {
		var want []uint32
		for range random.IntN(200) {
			text := word()
			if id, known := ids[string(text)]; known {
				want = append(want, id)
			}
			lookups.Add(&index, text)
		}
		got := lookups.Take(&index)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("found %v, not %v", got, want)
		}
		text := word()
		ids[string(text)] = index.Add(text)
	}
}
