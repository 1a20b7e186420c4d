// Package tfidf counts the words or runs of characters of some texts, and makes their matrix. Its rows
// have the values that a feature.Row gives the same texts.
package tfidf

import (
	"github.com/covey-ml/covey/internal/base/spill"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
)

// Texts is a column's rows.
type Texts struct {
	At     func(row int) []byte
	Firsts []int // the first row of each chunk, and then the number of rows
}

// Options is what counting needs beside the texts.
type Options struct {
	MinRows int // that must have a key
	Pool    *spill.Pool
	// Require is asked now and then whether the count may hold so many bytes.
	Require func(bytes int64) error
}

// Corpus is texts that have been counted. It keeps each as a list of units: words and phrases, which are
// their own keys, or fields, whose runs of characters are thus looked up only once.
type Corpus struct {
	// Keys has those that enough rows have, the most frequent first, and then by their bytes.
	Keys dict.List
	IDF  []uint8
	// Marginal is the first of the keys that would not be there if one row less had them.
	Marginal int
	// Coverage and Density are feature.Term's.
	Coverage, Density float64

	part   feature.Part
	firsts []int
	chunks []spill.Blob // the number of units of each row, and then all units
	ends   []uint32     // by unit, where its keys end in keysOf, after a first 0
	keysOf []uint32
}

// Size returns the memory held beside the pool, in bytes.
func (c *Corpus) Size() int64 { return c.Keys.Size() + int64(cap(c.IDF)+4*cap(c.ends)+4*cap(c.keysOf)) }

// Term returns the corpus's term under a scaling.
func (c *Corpus) Term(scaling feature.Scaling) *feature.Term {
	t := &feature.Term{Parts: []feature.Part{c.part}, Keys: c.Keys, Coverage: c.Coverage, Density: c.Density}
	t.Parts[0].Scaling = scaling
	if scaling == feature.ByTFIDF {
		t.IDF = c.IDF
	}
	return t
}
