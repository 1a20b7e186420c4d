package token

import (
	"bytes"
	"encoding/binary"
	"encoding/xml"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// clean sets t.text to a space, the text in its uniform spelling, and padding.
func (t *Tokenizer) clean(text []byte) {
	ascii, ampersands := t.setText(text)
	if ascii && !ampersands {
		return
	}
	var done bool
	if t.spare, done = appendIndependent(t.spare[:0], text); done {
		t.setText(t.spare)
		return
	}
	t.cleanInSteps(text)
}

// cleanInSteps is clean for any text.
func (t *Tokenizer) cleanInSteps(text []byte) {
	t.spare = appendDecoded(t.spare[:0], text)
	if ascii, _ := t.setText(t.spare); ascii {
		return
	}
	t.normalize()
	t.text, t.spare = t.spare, appendFolded(t.text[:0], t.spare)
	if !bytes.Equal(t.text, t.spare) {
		t.normalize() // some letters compose only in lower case
	}
	t.setText(t.spare)
}

// setText makes t.text a padded copy of text with ASCII letters in lower case.
func (t *Tokenizer) setText(text []byte) (ascii, ampersands bool) {
	padded := slices.Grow(t.text[:0], 1+len(text)+padding)[:1+len(text)+padding]
	t.text, padded[0] = padded, ' '
	copy(padded[1:], text)
	*(*[padding]byte)(padded[1+len(text):]) = [padding]byte{}
	var seen uint64
	for rest := padded[1:]; len(rest) > padding; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		seen |= word
		binary.LittleEndian.PutUint64(rest, word|between(word, 'A', 'Z')>>2)
	}
	return seen&highBits == 0, bytes.IndexByte(text, '&') >= 0
}

// appendIndependent is the fast path, for a text without entities whose characters can each be cleaned alone.
// It leaves ASCII as it is.
func appendIndependent(dst, text []byte) (_ []byte, done bool) {
	copied := 0
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf {
			if c == '&' {
				if _, size := entity(text[i:]); size > 1 {
					return dst, false
				}
			}
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		cleaned := independentForms.get(r, independentForm)
		if cleaned == 0 {
			return dst, false
		}
		if cleaned != r {
			dst, copied = utf8.AppendRune(append(dst, text[copied:i]...), cleaned), i+size
		}
		i += size
	}
	return append(dst, text[copied:]...), true
}

var independentForms runeCache

// independentForm returns the one character that r is cleaned to whatever its neighbours, or 0.
func independentForm(r rune) rune {
	standsAlone := func(r rune) bool {
		text := utf8.AppendRune(nil, r)
		return norm.NFKC.Properties(text).BoundaryBefore() && norm.NFKC.QuickSpan(text) == len(text) &&
			bytes.Equal(appendDecoded(nil, text), text)
	}
	if folded := fold(r); standsAlone(r) && (folded == r || standsAlone(folded)) {
		return folded
	}
	return 0
}

// appendDecoded decodes entities, and deals with the characters that must not reach NFKC.
func appendDecoded(dst, text []byte) []byte {
	previous := ' '
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		switch {
		case r == '&':
			r, size = entity(text)
		case r < utf8.RuneSelf:
			for size < len(text) && text[size] < utf8.RuneSelf && text[size] != '&' {
				size++
			}
			dst, text, previous = append(dst, text[:size]...), text[size:], r
			continue
		default:
			r, size = utf8.DecodeRune(text)
		}
		text = text[size:]
		switch class := classOf(r); {
		case r == '´' || r == '\u1ffd': // acute accents, which stand for apostrophes
			r = '\''
		case r == '™' || r == '℠': // their letters are no part of the word before
			dst = append(dst, ' ')
		case class == unusable:
			r = ' '
		case r == zeroWidthJoiner && (classOf(previous) == emoji || classOf(previous) == emojiTrait):
		case class == invisible:
			continue
		}
		dst, previous = utf8.AppendRune(dst, r), r
	}
	return dst
}

// entity decodes the HTML 4 entity at the start of text, or returns the ampersand itself.
func entity(text []byte) (r rune, size int) {
	const longest = len("&thetasym;")
	end := bytes.IndexByte(text[:min(len(text), longest)], ';')
	if end < 3 {
		return '&', 1
	}
	name := text[1:end]
	switch string(name) {
	case "apos":
		return '\'', end + 1
	case "AMP", "LT", "GT", "QUOT":
		var lowered [4]byte
		for i, c := range name {
			lowered[i] = c | 0x20
		}
		return rune(xml.HTMLEntity[string(lowered[:len(name)])][0]), end + 1
	}
	if value, ok := xml.HTMLEntity[string(name)]; ok {
		r, _ = utf8.DecodeRuneInString(value)
		return r, end + 1
	}
	if r, ok := numericEntity(name); ok {
		return r, end + 1
	}
	return '&', 1
}

// numericEntity reads "#39" or "#x27".
func numericEntity(name []byte) (r rune, ok bool) {
	base, digits := rune(10), name[1:]
	if digits[0]|0x20 == 'x' {
		base, digits = 16, digits[1:]
	}
	for _, c := range digits {
		switch {
		case c-'0' <= 9:
			r = r*base + rune(c-'0')
		case base == 16 && (c|0x20)-'a' < 6:
			r = r*base + rune((c|0x20)-'a') + 10
		default:
			return 0, false
		}
	}
	return r, name[0] == '#' && len(digits) > 0 && utf8.ValidRune(r)
}

// normalize puts t.spare in NFKC and spoils t.text. It uses an iterator because norm's other
// calls allocate.
func (t *Tokenizer) normalize() {
	done := norm.NFKC.QuickSpan(t.spare)
	if done == len(t.spare) {
		return
	}
	t.text = append(t.text[:0], t.spare[:done]...)
	for t.normalizer.Init(norm.NFKC, t.spare[done:]); !t.normalizer.Done(); {
		t.text = append(t.text, t.normalizer.Next()...)
	}
	t.text, t.spare = t.spare, t.text
}

// appendFolded maps the characters that mean the same to one of them.
func appendFolded(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf {
			if c-'A' < 26 {
				c |= 0x20
			}
			dst = append(dst, c)
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		i += size
		if classOf(r) != invisible || r == zeroWidthJoiner {
			dst = utf8.AppendRune(dst, fold(r))
		}
	}
	return dst
}

func fold(r rune) rune {
	switch r {
	case '‘', '’', '‛', 'ʼ', '′':
		return '\''
	case 'ς': // so that a word and its capitals agree
		return 'σ'
	case '؟':
		return '?'
	case '٪':
		return '%'
	case '⁄':
		return '/'
	case '−':
		return '-'
	}
	switch classOf(r) {
	case number: // every script has its digits in order, from a zero
		zero := r
		for classOf(zero-1) == number {
			zero--
		}
		return '0' + (r-zero)%10
	case letter:
		if lower := unicode.ToLower(r); classOf(lower) == letter {
			return lower
		}
	}
	return r
}
