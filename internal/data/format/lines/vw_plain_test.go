package lines

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

// A tab where a space was sends a line down the general path.
func TestPlainLinesParseAsOthersDo(t *testing.T) {
	words := []string{"|n a", "|m 0", "|N 01", "a", "b=1", "007", "0a", "|m 0x", "|eight-88 b", "|eight-888 b", "x:2", "x:0", "x:1", "y:-1.5e-03", "z:w", ":3", "|n", "|N", "|", "|n:2", "a|b", "|m|k", "é", "\u00a0", "q:", "", "\x01", "w:1|n", "a-long-name-of-a-feature"}
	rng := rand.New(rand.NewPCG(1, 1))
	parse := func(text string) string {
		p := &chunk.Piece{Batch: &table.Batch{Text: []byte(text)}, Place: chunk.Place{Line: 1, Lines: 4}, SkipBadRows: true}
		testenv.Must(t, p.Parse(NewNamespaces(nil, []byte("|n |N ")).ParseVW, chunk.Charset{}))
		var cells []string
		for _, c := range p.Columns {
			for i, span := range c.Cells[:len(c.Rows)] {
				cells = append(cells, fmt.Sprintf("%s %d %q %g", c.Name, c.Rows[i], p.Cell(span), c.Values.At(i)))
			}
		}
		return fmt.Sprint(p.Rows, len(p.Columns), p.Skipped.First, cells)
	}
	for range 3000 {
		var plain, tabbed string
		for range 4 {
			line := "1 |"
			for range rng.IntN(12) {
				line += " " + words[rng.IntN(1+rng.IntN(len(words)))]
			}
			plain, tabbed = plain+line+"\n", tabbed+strings.Replace(line, "| ", "|\t", 1)+"\n"
		}
		if got, want := parse(plain), parse(tabbed); got != want {
			t.Fatalf("%q\ngives %s\nwant  %s", plain, got, want)
		}
	}
}
