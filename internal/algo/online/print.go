package online

import (
	"github.com/covey-ml/covey/internal/base/kernel"
)

// Print is the fingerprint of a feature: 56 bits of a hash of its term and key, then the bit adds, then
// seven bits that are set. Models store prints, so how they are computed never changes.
type Print uint64

const (
	named = 1<<7 - 1
	// adds says that the values of a feature add up where a row has it twice. Otherwise it counts once.
	adds = 1 << 7
)

// MaxMinCount is the most rows that a feature can be asked to have before it is named.
const MaxMinCount = named

// Printer makes the prints of one term.
type Printer struct{ kernel.Fingerprinter }

// NewPrinter returns the printer of the term with a name.
func NewPrinter(name string, valuesAdd bool) Printer {
	p := Printer{kernel.Fingerprinter{Seed: kernel.Fingerprinter{}.Of([]byte(name)), Low: named}}
	if valuesAdd {
		p.Low |= adds
	}
	return p
}

// Print returns that of a key.
func (p Printer) Print(key []byte) Print { return Print(p.Of(key)) }
