package token

import (
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/rangetable"
)

// class is the part that a character plays.
type class uint8

const (
	separator class = iota
	letter
	number
	mark
	unspaced // a letter of a script that is written without spaces
	sign
	emoji
	flagHalf   // a regional indicator
	emojiTrait // a skin tone, or a tag that names a flag's region
	invisible  // removed, so that it does not split a word
	unusable   // a control character, or not assigned; it separates
)

const zeroWidthJoiner = '\u200d'

// assigned fixes the repertoire, so that a Go release with newer Unicode tables gives the same tokens.
var assigned = rangetable.Assigned("15.0.0")

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classify(r rune) class {
	switch {
	case r >= 0x1f1e6 && r <= 0x1f1ff:
		return flagHalf
	case r >= 0x1f3fb && r <= 0x1f3ff, r >= 0xe0020 && r <= 0xe007f:
		return emojiTrait
	case r >= 0x1f000 && r <= 0x1faff, r >= 0x2600 && r <= 0x27bf, r >= 0x2b00 && r <= 0x2b55,
		r >= 0x2194 && r <= 0x2199, r >= 0x231a && r <= 0x23ff:
		return emoji // by block, which takes in emoji yet to come
	case r == utf8.RuneError, r == '\u200b', !unicode.Is(assigned, r), unicode.In(r, unicode.Cc, unicode.Co, unicode.Cs):
		return unusable
	case r == 'ـ', r == '\u034f', unicode.In(r, unicode.Cf, unicode.Variation_Selector): // tatweel, grapheme joiner
		return invisible
	case unicode.IsMark(r):
		return mark
	case unicode.IsDigit(r):
		return number
	case unicode.IsLetter(r) || unicode.IsNumber(r):
		if r == 'ー' || r == '〆' || unicode.In(r, unspacedScripts...) {
			return unspaced
		}
		return letter
	case r < utf8.RuneSelf:
		if asciiTraits[r]&meaningful != 0 {
			return sign
		}
	case r == '¡', r == '¿', r == '‽', r == '‰', unicode.In(r, unicode.Sc, unicode.Sm, unicode.So):
		return sign
	}
	return separator
}

// runeCache keeps what a function gives for the characters that have been met, plus one. The rest is never touched,
// and so takes no memory.
type runeCache [unicode.MaxRune + 1]atomic.Int32

func (c *runeCache) get(r rune, find func(rune) int32) int32 {
	known := c[r].Load()
	if known == 0 {
		known = find(r) + 1
		c[r].Store(known)
	}
	return known - 1
}

var runeClasses runeCache

func classOf(r rune) class {
	return class(runeClasses.get(r, func(r rune) int32 { return int32(classify(r)) }))
}

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for r := range classes {
		classes[r] = classify(rune(r))
	}
	return classes
}()

func classAt(text []byte, i int) (c class, size int) {
	if text[i] < utf8.RuneSelf {
		return asciiClasses[text[i]], 1
	}
	r, size := utf8.DecodeRune(text[i:])
	return classOf(r), size
}

func skipMarks(text []byte, i int) int {
	for {
		class, size := classAt(text, i)
		if class != mark {
			return i
		}
		i += size
	}
}

// traits are facts about an ASCII byte of cleaned text.
type traits uint8

const (
	lower      traits = 1 << iota
	digit             // 0 to 9
	joining           // may join a word to what follows, as one word or as an address
	local             // may be in a host name or before the @ of an e-mail address
	meaningful        // is a token
	inert             // separates, and never starts a token
	mouth             // of an emoticon

	alphanumeric = lower | digit
)

var asciiTraits = func() (table [256]traits) {
	for trait, members := range map[traits]string{
		lower | local: "abcdefghijklmnopqrstuvwxyz",
		digit | local: "0123456789",
		joining:       "'`_.-+@:",
		local:         "._-+",
		meaningful:    "!?$%&+=*@#",
		inert:         " \t\r\n,\"'`/\\_|~{}[]",
		mouth:         `)(][/\|*$@><dposx3`,
	} {
		for _, c := range members {
			table[c] |= trait
		}
	}
	return table
}()

func is(c byte, t traits) bool { return asciiTraits[c]&t != 0 }

func skip(text []byte, i int, t traits) int {
	for is(text[i], t) {
		i++
	}
	return i
}
