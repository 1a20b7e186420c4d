package topology

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var linkPattern = regexp.MustCompile(`^(\d+)\s*(<->|->|<-|--|[,;\s])\s*(\d+)$`)

// Parse reads the graph of n nodes from a file with a link on each line, between ranks:
//
//	0 1      # 0 and 1 hear each other; also 0,1 or 0 -- 1 or 0 <-> 1
//	1 -> 2   # 2 hears 1; also 2 <- 1
//
// The graph must be strongly connected. The path is for messages.
func Parse(r io.Reader, path string, n int) (Graph, error) {
	hears := make([][]int, n)
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	line := 1
	for ; lines.Scan(); line++ {
		text, _, _ := strings.Cut(lines.Text(), "#")
		if err := addLink(hears, strings.TrimSpace(text)); err != nil {
			return Graph{}, fmt.Errorf("%s, line %d: %w", path, line, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return Graph{}, fmt.Errorf("%s, line %d: the line is too long; write one link a line", path, line)
	} else if err != nil {
		return Graph{}, fmt.Errorf("%s: %w", path, err)
	}
	g, err := New(hears)
	if err != nil {
		return Graph{}, fmt.Errorf("%s: %w", path, err)
	}
	if from, to, found := g.Gap(); found {
		return Graph{}, fmt.Errorf("%s: no links lead from rank %d to rank %d; add some, so that each of the %d ranks gets through to every other", path, from, to, n)
	}
	return g, nil
}

func addLink(hears [][]int, text string) error {
	if text == "" {
		return nil
	}
	m := linkPattern.FindStringSubmatch(text)
	if m == nil {
		return fmt.Errorf(`%.60q is not a link; write two ranks, as "0 1" if they hear each other or "0 -> 1" if only 1 hears 0`, text)
	}
	var ends [2]int
	for k, digits := range []string{m[1], m[3]} {
		var err error
		if ends[k], err = strconv.Atoi(digits); err != nil || ends[k] >= len(hears) {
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
