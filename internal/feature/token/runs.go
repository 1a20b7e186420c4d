package token

import (
	"bytes"
	"iter"
	"math/bits"
)

// Fields yields the stretches between the spaces of the cleaned text, signs included, each with a space on
// either side. Each is valid until the next.
func (t *Tokenizer) Fields(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(text) > 0 {
			end := pieceEnd(text, pieceSize)
			t.clean(text[:end])
			text = text[end:]
			cleaned, start := t.text[:len(t.text)-padding+1], 0
			for i, c := range cleaned {
				if c > ' ' {
					continue
				}
				cleaned[i] = ' '
				if i > start+1 && !yield(cleaned[start:i+1]) {
					return
				}
				start = i
			}
		}
	}
}

// pieceEnd returns the offset after the first space from size on. No token depends on what is past a space.
func pieceEnd(text []byte, size int) int {
	if space := bytes.IndexByte(text[min(size, len(text)):], ' '); space >= 0 {
		return size + space + 1
	}
	return len(text)
}

// maxSyllables is the most Chinese characters or Korean syllables in a run. Each says as much as several
// letters, so longer runs of them seldom recur.
const maxSyllables = 3

// Runs yields the runs of so many characters in one of Fields, without its lone spaces.
func Runs(field []byte, shortest, longest int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for start := 0; start < len(field)-1; start += sizeOf(field[start]) {
			end, syllables := start, 0
			for n := 1; n <= longest && end < len(field); n++ {
				if field[end] >= 0xe4 && field[end] <= 0xed { // U+4000 to U+D7FF
					syllables++
				}
				if syllables > max(maxSyllables, shortest) {
					break
				}
				end += sizeOf(field[end])
				if n >= shortest && end > 1 && !yield(field[start:end]) {
					return
				}
			}
		}
	}
}

// sizeOf returns the length of the character that starts with a byte of valid UTF-8.
func sizeOf(first byte) int { return max(1, bits.LeadingZeros8(^first)) }
