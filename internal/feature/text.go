package feature

import (
	"errors"
	"iter"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature/token"
)

// Scaling is how the keys of a text get their values. Without one, a key is 1 however often it occurs.
type Scaling string

// Under either, a key that occurs n times starts as 1 + ln n, and the values of a row's known keys are then
// brought to the length 1.
const (
	ByLength Scaling = "length"
	ByTFIDF  Scaling = "tf-idf" // which first multiplies each by its Term.IDF
)

// CharRange is the lengths of runs of characters. The zero value has none.
type CharRange struct {
	Shortest int `json:"shortest"`
	Longest  int `json:"longest"`
}

// NoChars is how the zero CharRange is written.
const NoChars = "none"

// ParseCharRange reads "2-5", "3" or NoChars.
func ParseCharRange(text string) (CharRange, error) {
	if text == NoChars {
		return CharRange{}, nil
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	var c CharRange
	c.Shortest, _ = strconv.Atoi(first) // a fault leaves a number out of range
	c.Longest, _ = strconv.Atoi(last)
	if !c.Valid() {
		return CharRange{}, errors.New("give lengths from 1 to " + strconv.Itoa(MaxNgrams) + ", such as 2-5, or none")
	}
	return c, nil
}

// Valid reports whether there are runs, and of possible lengths.
func (c CharRange) Valid() bool {
	return c.Shortest >= 1 && c.Shortest <= c.Longest && c.Longest <= MaxNgrams
}

func (c CharRange) String() string {
	if c == (CharRange{}) {
		return NoChars
	}
	return strconv.Itoa(c.Shortest) + "-" + strconv.Itoa(c.Longest)
}

// TextParts returns those of a text column, which has the given index.
func TextParts(index int, style Style) []Part {
	parts := []Part{{Column: index, Op: Words, Ngrams: style.Ngrams, Tokenizer: token.Version}}
	if style.Chars.Valid() {
		parts = append(parts, Part{Column: index, Op: Chars, Chars: style.Chars, Tokenizer: token.Version})
	}
	return parts
}

// TextKeys yields the keys of a text under Words or Chars, with their repeats.
func (p *Part) TextKeys(t *token.Tokenizer, text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if p.Op == Words {
			t.Phrases(text, max(p.Ngrams, 1), yield)
			return
		}
		for field := range t.Fields(text) {
			for run := range token.Runs(field, p.Chars.Shortest, p.Chars.Longest) {
				if !yield(run) {
					return
				}
			}
		}
	}
}

// IDF returns, in eighths, the inverse document frequency of a key that some of all rows have.
func IDF(some, all int) uint8 {
	return uint8(math.Round(8 * (1 + kernel.Log(float64(1+all)/float64(1+some)))))
}

// Scale turns the counts of some keys into their values. idf is that of all keys, or nil under ByLength.
func Scale(counts []float32, keys []uint32, idf []uint8) {
	for i, x := range counts {
		x = dampened(x)
		if idf != nil {
			x *= float32(idf[keys[i]])
		}
		counts[i] = x
	}
	Normalize(counts)
}

// Normalize brings values to the length 1.
func Normalize(values []float32) {
	squares := 0.0
	for _, x := range values {
		squares += float64(x) * float64(x) // the product is exact, fused or not
	}
	factor := float32(1 / math.Sqrt(squares))
	for i := range values {
		values[i] *= factor
	}
}

func dampened(count float32) float32 {
	if count < float32(len(dampenedCounts)) {
		return dampenedCounts[int(count)]
	}
	return float32(1 + kernel.Log(float64(count)))
}

var dampenedCounts = func() (table [64]float32) {
	for count := 1; count < len(table); count++ {
		table[count] = float32(1 + kernel.Log(float64(count)))
	}
	return table
}()

// keyCounter counts the keys of one text, and gives them in rising order without sorting.
type keyCounter struct {
	lookups       dict.Lookups
	byKey         []uint32
	present, some []uint64 // a bit for each key, and for each word of those bits that is not 0

	keys   []uint32
	counts []float32
}

func (c *keyCounter) prepare(keys int) {
	if len(c.byKey) < keys {
		c.byKey, c.present, c.some = make([]uint32, keys), make([]uint64, keys>>6+1), make([]uint64, keys>>12+1)
	}
}

func (c *keyCounter) add(keys []uint32) {
	for _, key := range keys {
		c.byKey[key]++
		c.present[key>>6] |= 1 << (key % 64)
		c.some[key>>12] |= 1 << (key >> 6 % 64)
	}
}

// drain moves what was added to keys and counts.
func (c *keyCounter) drain() {
	c.keys, c.counts = c.keys[:0], c.counts[:0]
	for high, some := range c.some {
		for ; some != 0; some &= some - 1 {
			word := high<<6 + bits.TrailingZeros64(some)
			for present := c.present[word]; present != 0; present &= present - 1 {
				key := word<<6 + bits.TrailingZeros64(present)
				c.keys, c.counts = append(c.keys, uint32(key)), append(c.counts, float32(c.byKey[key]))
				c.byKey[key] = 0
			}
			c.present[word] = 0
		}
	}
	clear(c.some)
}

// lookUpScaled appends the entries of a term that has a Scaling, for the row's one text.
func (r *Row) lookUpScaled(i int) (err error) {
	t, index, c := r.pipeline.Terms[i], r.pipeline.index()[i](), &r.counter
	c.prepare(t.Keys.Len())
	looked := 0
	for key := range t.Parts[0].TextKeys(&r.tokenizer, r.values[t.Parts[0].Column][0].Text) {
		c.lookups.Add(index, key)
		if looked++; looked%manyKeys != 0 {
			continue
		}
		c.add(c.lookups.Take(index))
		if r.Interrupted != nil {
			if err = r.Interrupted(); err != nil {
				break
			}
		}
	}
	c.add(c.lookups.Take(index))
	c.drain()
	Scale(c.counts, c.keys, t.IDF)
	for j, key := range c.keys {
		r.entries = append(r.entries, Entry{t.First + int(key), float64(c.counts[j])})
	}
	return err
}

// eachRuns gives visit the keys of a text under Chars.
func (r *Row) eachRuns(p *Part, text []byte, visit func([]Key) error) error {
	for field := range r.tokenizer.Fields(text) {
		for run := range token.Runs(field, p.Chars.Shortest, p.Chars.Longest) {
			if r.some = append(r.some, Key{run, 1}); len(r.some) < manyKeys {
				continue
			}
			if err := r.handOver(visit); err != nil {
				return err
			}
		}
		if err := r.handOver(visit); err != nil {
			return err
		}
	}
	return nil
}

// checkText refuses what a later release may have written of a part.
func (r *Pipeline) checkText(t *Term, p Part) error {
	switch {
	case p.Op.OfText() && p.Tokenizer != token.Version:
		return errors.New("tokenizer version " + strconv.Itoa(p.Tokenizer) + " is unknown; upgrade Covey")
	case p.Op == Chars && (!p.Chars.Valid() || len(t.Parts) > 1):
		return errors.New("the runs of characters are of an unknown kind; upgrade Covey")
	case p.Scaling == "":
	case p.Scaling != ByLength && p.Scaling != ByTFIDF, !p.Op.OfText(), len(t.Parts) > 1, r.Columns[p.Column].Many:
		return errors.New("the scaling " + strconv.Quote(string(p.Scaling)) + " is unknown; upgrade Covey")
	}
	return nil
}
