// Package word2vec trains word vectors by skip-gram or CBOW with negative sampling (Mikolov,
// Sutskever, Chen, Corrado, Dean). For a word w and an input x from its window it lowers
//
//	−ln σ(x·out[w]) − Σ ln σ(−x·out[n]),  the negatives n being drawn by count^0.75.
//
// In skip-gram each word of the window is an input; in CBOW their mean is. The inputs of a window
// share their negatives (Ji, Satish, Li, Dubey), so that it is one small matrix product. Goroutines
// update the tables without locks.
package word2vec

import (
	"fmt"
	"math"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// Settings says how to train.
type Settings struct {
	CBOW      bool
	Dim       int
	Window    int     // the most words on each side
	Negatives int     // for each window
	Sample    float64 // the frequency from which words are thinned out; 0 keeps all
	Rate      float64 // at the start
	Seed      uint64
}

// Model is the parameters, with what is needed to train them.
type Model struct {
	Settings
	// Parameters has rows of Stride numbers: each word's vector, then each word's output vector.
	// The numbers of a row after the first Dim are 0, and stay so.
	Parameters  []float32
	Stride      int
	ErrDiverged error // names the rate

	words int
	keep  []uint32 // chances by merged id, with one for all rare words at the end
	noise noise
	group int // the most inputs in one step
}

// Cost returns the bytes that a model of the given number of words takes, with its workers.
func (s Settings) Cost(words, workers int) int64 {
	const perWord = 32 // tables for sampling, and what makes them
	return int64(words)*int64(2*4*s.stride()+perWord) + int64(workers*4*roundLength*(s.width()+4))
}

func (s Settings) stride() int { return kernel.RoundUp(s.Dim, kernel.WindowLanes) }

// width is the number of a window's targets, with the padding that fills the kernel's last step.
func (s Settings) width() int { return kernel.RoundUp(1+s.Negatives, kernel.WindowTargets) }

// NewModel returns an untrained model, which depends only on its arguments.
func NewModel(v *Vocabulary, s Settings) *Model {
	m := &Model{Settings: s, Stride: s.stride(), words: len(v.Counts)}
	m.Parameters, m.keep = kernel.MakeLarge[float32](2*m.words*m.Stride), make([]uint32, m.words+2)
	m.ErrDiverged = fmt.Errorf("training diverged at --rate %g; lower the rate", s.Rate)
	total := 0.0
	for _, count := range v.Counts {
		total += float64(count)
	}
	r := newRandom(s.Seed)
	m.noise = newNoise(v.Counts, &r)
	var kept, maxKept float64
	for word, count := range v.Counts {
		m.keep[word+1] = math.MaxUint32
		if s.Sample > 0 {
			ratio := s.Sample * total / float64(count)
			m.keep[word+1] = chance(math.Sqrt(ratio) + ratio)
		}
		n := float64(count) * float64(m.keep[word+1])
		kept, maxKept = kept+n, max(maxKept, n)
		for k := range s.Dim {
			m.Parameters[word*m.Stride+k] = float32(int32(r.next())) / (1 << 31) / float32(s.Dim)
		}
	}
	// The updates of a word that is repeated within a step add up and overshoot, so a step is
	// short enough to hold the most frequent word about once.
	m.group = max(1, int(min(kept/max(maxKept, 1), kernel.WindowInputs)))
	return m
}

// Vectors appends the words' vectors, without padding, to dst. That may be Parameters[:0], at the
// cost of the model. Their mean is taken off: negative sampling pushes all of them one way, which
// says nothing of any word and blurs their cosines (Mu, Viswanath).
func (m *Model) Vectors(dst []float32) []float32 {
	mean := make([]float64, m.Dim)
	for word := range m.words {
		for k, x := range m.Parameters[word*m.Stride:][:m.Dim] {
			mean[k] += float64(x) / float64(m.words)
		}
	}
	for word := range m.words {
		for k, x := range m.Parameters[word*m.Stride:][:m.Dim] {
			dst = append(dst, x-float32(mean[k]))
		}
	}
	return dst
}

// Loss sums the loss over a sample of the pairs trained on. An untrained model's mean is ln 2.
type Loss struct {
	Sum   float64
	Pairs int64
}

// Add counts more pairs.
func (l *Loss) Add(more Loss) { l.Sum, l.Pairs = l.Sum+more.Sum, l.Pairs+more.Pairs }

// Mean returns the loss of a pair, or 0 if there was none.
func (l Loss) Mean() float64 { return l.Sum / float64(max(l.Pairs, 1)) }

// Check returns ErrDiverged if training, which had this loss, has diverged.
func (m *Model) Check(l Loss) error {
	const worst, enough, largest = 2 * math.Ln2, 100, 1e3
	if l.Pairs >= enough && l.Mean() > worst || !(kernel.MaxAbs(m.Parameters) < largest) {
		return m.ErrDiverged
	}
	return nil
}
