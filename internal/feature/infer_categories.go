package feature

import (
	"bytes"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/data/dict"
	"github.com/covey-ml/covey/internal/data/table"
)

// inferSpellings decides which of a categorical column's values are the same, and which are missing.
func (c *Column) inferSpellings(s *Summary, rows int64) {
	c.Apart = meantMissingWords(s, rows)
	_ = c.Prepare() // it has no date format or zone
	c.Boolean = isBoolean(c, s)
	c.ByValue = distinctNumerals(c, s)
	c.AnyCase = !c.ByValue && !hasCasedIDs(s)
	if c.ByValue {
		return
	}
	merges := false
	for _, group := range c.sameSpellings(s) {
		if c.Boolean || isOneCategory(group) {
			merges = true
		} else {
			c.Apart = append(c.Apart, group...)
		}
	}
	slices.Sort(c.Apart)
	_ = c.Prepare()
	if merges {
		all := c.newSpellings(c.categories(s), false)
		c.spellings = func() *spellings { return all }
	}
}

// categories yields the values that are not missing, the most frequent first.
func (c *Column) categories(s *Summary) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var v Value
		for _, cell := range s.ByWeight() {
			if present, _ := c.Parse(cell, &v); present && !yield(v.Text) {
				return
			}
		}
	}
}

// meantMissingWords returns the words, such as NA and None, that are categories here. They are where
// the column says "no value" in another way, and NA is among other codes of two capitals.
func meantMissingWords(s *Summary, rows int64) (words []string) {
	otherWay := s.Cells < rows
	codes, others := 0, 0
	for _, cell := range s.All() {
		switch {
		case !table.IsMissing(cell) && len(cell) == 2 && cell[0]-'A' < 26 && cell[1]-'A' < 26:
			codes++
		case !table.IsMissing(cell):
			others++
		case table.IsNull(cell):
			otherWay = true
		default:
			words = append(words, string(cell))
		}
	}
	switch {
	case otherWay || len(words) > 1:
		return words
	case codes > others && slices.Contains(words, "NA"):
		return []string{"NA"}
	}
	return nil
}

// isBoolean reports whether all values are words for true and false. F beside N is not enough.
func isBoolean(c *Column, s *Summary) bool {
	met := make([][2]bool, len(truthWords))
	for _, cell := range s.All() {
		if c.isMissing(cell) {
			continue
		}
		pair, truth := findTruth(category(cell))
		if pair < 0 {
			return false
		}
		met[pair][truth] = true
	}
	const firstLetters = 3 // the pairs before are no initials of anything else
	pairs, halves := 0, 0
	for pair, both := range met {
		pairs += kernel.OneIf(both[0] || both[1])
		halves += kernel.OneIf(pair >= firstLetters && both[0] != both[1])
	}
	return pairs == 1 || pairs > 1 && halves == 0
}

// distinctNumerals reports whether all categories are numerals and no two have equal value.
func distinctNumerals(c *Column, s *Summary) bool {
	var buffer []byte
	respelled, some := false, false
	for _, cell := range s.All() {
		if c.isMissing(cell) {
			continue
		}
		if cell = table.Respell(cell); !isNumeral(cell, true) {
			return false
		}
		buffer = appendByValue(buffer[:0], cell)
		respelled, some = respelled || len(buffer) != len(category(cell)), true
	}
	return some && (!respelled || len(c.sameSpellings(s)) == 0)
}

// sameSpellings returns the groups of different categories that have one folded form.
func (c *Column) sameSpellings(s *Summary) (groups [][]string) {
	var folded dict.Index
	var v Value
	buffer, capitals := make([]byte, 0, 64), c.Boolean || c.AnyCase && s.HasCapitals()
	// Only a value that folding changes can meet another.
	each := func(visit func(text, form []byte)) {
		for _, cell := range s.All() {
			if !capitals && !isNumeral(cell, true) && len(cell) <= 32 && bytes.IndexByte(cell, '.') < 0 {
				continue
			}
			if present, _ := c.Parse(cell, &v); present {
				visit(v.Text, c.fold(buffer, v.Text))
			}
		}
	}
	var first dict.List
	each(func(text, form []byte) {
		if !bytes.Equal(text, form) && int(folded.Add(form)) == first.Len() {
			first.Append(text)
		}
	})
	if folded.Len() == 0 {
		return nil
	}
	found := map[int][]string{}
	each(func(text, form []byte) {
		if i := folded.Find(form); i >= 0 && !bytes.Equal(text, first.At(i)) {
			found[i] = append(found[i], string(text))
		}
	})
	for i, group := range found {
		group = append(group, string(first.At(i)))
		slices.Sort(group)
		groups = append(groups, slices.Compact(group))
	}
	return groups
}

// isOneCategory reports whether spellings with one folded form mean the same. Numerals that training
// has in two forms do not (1.1 and 1.10), nor do short codes (m and M) or ids.
func isOneCategory(group []string) bool {
	const shortCode = 2
	mixed := 0
	for _, text := range group {
		if isNumeral(View(text), true) || utf8.RuneCountInString(text) <= shortCode || isCasedID(View(text)) {
			return false
		}
		mixed += min(1, capitalsAfterSmall(View(text)))
	}
	return mixed < 2
}

func capitalsAfterSmall(text []byte) (n int) {
	for i := 1; i < len(text); i++ {
		n += kernel.OneIf(text[i]-'A' < 26 && text[i-1]-'a' < 26)
	}
	return n
}

// isCasedID reports whether a value mixes capitals and small letters as words do not: dQw4w9WgXcQ.
func isCasedID(text []byte) bool {
	switches := capitalsAfterSmall(text)
	if switches == 0 || bytes.IndexByte(text, ' ') >= 0 {
		return false
	}
	return switches > 2 || bytes.ContainsAny(text, "0123456789") || switches == 2 && len(text) < 9
}

// hasCasedIDs reports whether a fair share of the values are such ids.
func hasCasedIDs(s *Summary) bool {
	const few = 5
	if !s.HasCapitals() {
		return false
	}
	ids, all := 0, 0
	for _, cell := range s.All() {
		ids += kernel.OneIf(isCasedID(cell))
		all++
	}
	return ids >= few && 10*ids >= all
}

// HasTextKeys reports whether every value of the column is its own key, as is usual for categories,
// so that the summary can stand for the keys.
func (p *Part) HasTextKeys(c *Column, s *Summary) bool {
	if p.Op != Category || c.Kind == Numeric || c.Kind == Date || c.spellings != nil {
		return false
	}
	var v Value
	buffer, plain := make([]byte, 0, 32), !c.ByValue && s.Plain()
	for _, cell := range s.All() {
		last := cell[len(cell)-1]
		if plain && last != '0' && last|0x20 != 'e' && !table.IsMissing(cell) && len(table.Respell(cell)) == len(cell) {
			continue // Parse leaves it alone
		}
		present, _ := c.Parse(cell, &v) // categories have no faults
		if key, _ := p.Key(c, &v, buffer); !present || !bytes.Equal(key, cell) {
			return false
		}
	}
	return true
}
