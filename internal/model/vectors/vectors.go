// Package vectors holds word vectors: their files, Covey's and other tools', their nearest
// neighbours, and their scores on word pairs and analogies.
package vectors

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/token"
)

// MaxDim is the most numbers in a vector.
const MaxDim = 1 << 16

// Vectors is distinct words, by custom the most frequent first, each with Dim finite numbers.
type Vectors struct {
	Words     dict.List
	Dim       int
	Values    []float32 // by word
	Tokenizer int       // the token.Version that made the words, or 0 for another tool's
	// Chars, if valid, gives an unknown word a vector from the words that share such runs with it.
	Chars    feature.CharRange
	Training string // how Covey trained them, for people to read

	// These describe the file that was read, and are not written.
	Format  string
	Repeats int // entries left out because their word came before
}

// Len returns the number of words.
func (v *Vectors) Len() int { return v.Words.Len() }

// Row returns a word's vector.
func (v *Vectors) Row(id int) []float32 { return v.Values[id*v.Dim:][:v.Dim] }

// A vectors file, as a container:
//
//	sections  the values, word after word, as little-endian float32
//	index     tokenizer, dimensions | training | words | the place of each section | in version 2, Chars
//
// Vectors without Chars are written as version 1.
const (
	version       = 2
	sectionValues = 1 << 18
)

// Write writes Covey's own format.
func (v *Vectors) Write(w io.Writer) error {
	needed := uint16(1)
	if v.Chars.Valid() {
		needed = version
	}
	file := container.NewWriter(w, container.Vectors, needed)
	var index container.Encoder
	index.Int(v.Tokenizer)
	index.Int(v.Dim)
	index.Bytes([]byte(v.Training))
	v.Words.Encode(&index)
	WriteValues(file, &index, v.Values)
	if v.Chars.Valid() {
		index.Int(v.Chars.Shortest)
		index.Int(v.Chars.Longest)
	}
	_, err := file.Close(index.Data)
	return err
}

// Read reads what Write wrote.
func Read(r io.ReaderAt, size int64) (*Vectors, error) {
	file, payload, err := container.Open(r, size, container.Vectors, version)
	if err != nil {
		return nil, err
	}
	index := container.NewDecoder(payload)
	v := &Vectors{Tokenizer: index.Int(math.MaxInt32), Dim: index.Int(MaxDim), Training: string(index.Bytes()), Format: "covey"}
	v.Words = dict.DecodeList(index, int(size)/4/max(v.Dim, 1))
	if !index.Require(v.Dim > 0 && v.Len() > 0) {
		return nil, index.Err()
	}
	if v.Tokenizer > token.Version {
		return nil, fmt.Errorf("these vectors need tokenizer version %d, and this Covey has version %d; upgrade Covey", v.Tokenizer, token.Version)
	}
	v.Values = make([]float32, v.Len()*v.Dim)
	if err := ReadValues(file, index, v.Values); err != nil {
		return nil, err
	}
	if file.Version() > 1 {
		v.Chars = feature.CharRange{Shortest: index.Int(feature.MaxNgrams), Longest: index.Int(feature.MaxNgrams)}
		index.Require(v.Chars.Valid())
	}
	if !index.Require(index.Len() == 0) {
		return nil, index.Err()
	}
	return v, nil
}

// WriteValues writes numbers as sections, and their places to the index.
func WriteValues(file *container.Writer, index *container.Encoder, values []float32) {
	var buffer []byte
	for part := range slices.Chunk(values, sectionValues) {
		buffer = appendFloats(buffer[:0], part)
		index.Ref(file.Section(buffer))
	}
}

// ReadValues fills values with the finite numbers that WriteValues wrote.
func ReadValues(file *container.Reader, index *container.Decoder, values []float32) (err error) {
	var buffer []byte
	for part := range slices.Chunk(values, sectionValues) {
		if buffer, err = file.Section(index.Ref(), buffer); err != nil {
			return err
		}
		if len(buffer) != 4*len(part) || !decodeFloats(part, buffer) {
			return container.ErrDamaged
		}
	}
	return nil
}

func appendFloats(dst []byte, values []float32) []byte {
	dst = slices.Grow(dst, 4*len(values))
	for _, x := range values {
		dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(x))
	}
	return dst
}

// decodeFloats reports whether all the numbers are finite.
func decodeFloats(dst []float32, data []byte) bool {
	for i := range dst {
		x := math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		dst[i] = x
		if x-x != 0 {
			return false
		}
	}
	return true
}
