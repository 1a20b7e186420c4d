package topology

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/covey-ml/covey/internal/base/lazy"
)

var linkPattern = lazy.Regexp(`^(\d+)\s*(<->|->|<-|--|[,;\s])\s*(\d+)$`)

// Parse reads the graph of n nodes from a file with a link on each line, between ranks:
//
//	0 1      # 0 and 1 hear each other; also 0,1 or 0 -- 1 or 0 <-> 1
//	1 -> 2   # 2 hears 1; also 2 <- 1
//
// The graph must be strongly connected. The path is for messages.
func Parse(r io.Reader, path string, n int) (Graph, error) {
	hears := make([][]int, n)
	if err := EachLine(r, path, func(text string) error { return addLink(hears, text) }); err != nil {
		return Graph{}, err
	}
	g, err := New(hears)
	if err != nil {
		return Graph{}, fmt.Errorf("%s: %w", path, err)
	}
	if from, to, found := g.Gap(); found {
		return Graph{}, fmt.Errorf("%s: no links lead from rank %d to rank %d; "+
			"add some, so that each of the %d ranks gets through to every other", path, from, to, n)
	}
	return g, nil
}

func addLink(hears [][]int, text string) error {
	m := linkPattern().FindStringSubmatch(text)
	if m == nil {
		return fmt.Errorf(`%.60q is not a link; `+
			`write two ranks, as "0 1" if they hear each other or "0 -> 1" if only 1 hears 0`, text)
	}
	var ends [2]int
	for k, digits := range []string{m[1], m[3]} {
		rank, err := strconv.Atoi(digits)
		ends[k] = rank
		if err != nil || rank >= len(hears) {
			return fmt.Errorf("there is no rank %.20s; the ranks are 0 to %d", digits, len(hears)-1)
		}
	}
	left, right := ends[0], ends[1]
	if m[2] != "->" {
		hears[left] = append(hears[left], right)
	}
	if m[2] != "<-" {
		hears[right] = append(hears[right], left)
	}
	return nil
}

// EachLine calls take for each line of a file that has more than spaces and a comment after #, and
// adds the path and the line to its error. Lines end in LF, CRLF or CR.
func EachLine(r io.Reader, path string, take func(text string) error) error {
	const maxSize = 64 << 20
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if len(content) > maxSize {
		return fmt.Errorf("%s has over %d MiB; check that it is the right file", path, maxSize>>20)
	}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content))) {
		number++
		text, _, _ := strings.Cut(line, "#")
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if err := take(text); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	return nil
}
