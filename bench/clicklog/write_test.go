package clicklog

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func sample(t *testing.T, format Format, seed uint64) string {
	t.Helper()
	var out strings.Builder
	if _, err := Write(&out, format, 1000, seed); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// Published figures are for these rows.
func TestSamplesNeverChange(t *testing.T) {
	for want, text := range map[string]string{"d7daa56958bc13e7": sample(t, TSV(), 1), "bde2fd7405ee6d1d": sample(t, VW(), 2)} {
		if got := fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))); got != want {
			t.Errorf("the digest of %.30q… is %s; want %s", text, got, want)
		}
	}
}

func TestLIBSVMHasTheFeaturesOfTSV(t *testing.T) {
	train, test := LIBSVM()
	ids := map[string]int{}
	for part, format := range []Format{train, test} {
		seed := uint64(part + 1)
		var want strings.Builder
		for _, line := range strings.Split(sample(t, TSV(), seed), "\n")[1:1001] {
			cells := strings.Split(line, "\t")
			var row []int
			for column, cell := range cells[1:] {
				if n, err := strconv.Atoi(cell); err == nil && column < counts {
					cell = strconv.Itoa(bits.Len(uint(n)))
				}
				name := fmt.Sprint(column, "=", cell)
				if cell != "" && ids[name] == 0 && part == 0 {
					ids[name] = len(ids) + 1
				}
				if ids[name] > 0 {
					row = append(row, ids[name])
				}
			}
			slices.Sort(row)
			want.WriteString(strings.Replace(cells[0], "0", "-1", 1))
			for _, id := range row {
				fmt.Fprintf(&want, " %d:1", id)
			}
			want.WriteString("\n")
		}
		if got := sample(t, format, seed); got != want.String() {
			t.Errorf("seed %d gives\n%.400s\nwant\n%.400s", seed, got, want.String())
		}
	}
}
