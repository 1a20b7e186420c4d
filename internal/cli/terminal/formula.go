package terminal

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// computes matches, in a cell that starts with a sign or @, what sets a formula apart from an id, a
// telephone number or a mention.
var computes = lazy.Regexp(`(?s)` + strings.Join([]string{
	`\pL[\pL\d._]*\s*[(（]`,                  // a call, such as SUM(A1)
	`\|.*!`,                                 // a link to a program
	`[!.]\$[A-Za-z]|!\$?[A-Za-z]+\$?\d`,     // a cell of another sheet or file
	`^.[\d\s.()-]+[+*/^&][\d\s.()+*/^&-]+$`, // arithmetic
}, "|"))

// isFormula reports whether a spreadsheet would compute something from a cell of text. It is
// narrower than the test of export, since the cells of predictions are joined with other data.
func isFormula(cell []byte) bool {
	cell = bytes.TrimLeftFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || r == 0 })
	switch first, _ := utf8.DecodeRune(cell); first {
	case '=', '＝':
		return len(cell) > utf8.RuneLen(first)
	case '+', '-', '@', '＋', '－', '＠':
		return computes().Match(cell)
	}
	return false
}
