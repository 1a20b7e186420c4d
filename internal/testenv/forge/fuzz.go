package forge

import (
	"cmp"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

// Seed is a well-formed file, and what a user would do with it. Use returns the error of reading the file.
type Seed struct {
	Name string
	File []byte
	Use  func(t *testing.T, file []byte) error
}

// patched returns a file with other bytes from some place in its index or its sections.
func patched(data []byte, at int, patch []byte) []byte {
	f := Open(slices.Clone(data))
	parts := append([][]byte{f.Index}, f.Sections...)
	part := parts[at%len(parts)]
	copy(part[at/len(parts)%max(len(part), 1):], patch)
	return f.Bytes()
}

// Fuzz makes a fuzz target of files. An input picks a seed and one of its edits, and perhaps a second edit of the
// result and bytes to write over a place in it. No use may panic or allocate much.
//
// A plain test run takes about so many edits of each seed, evenly spread, and all whose names match a regular
// expression: that of COVEY_TEST_FORGE if it is set, or else one of those that once failed.
func Fuzz(f *testing.F, few int, seeds []Seed, failedOnce ...string) {
	var g Forger
	for _, s := range seeds {
		g.Edits(s.File) // so that each gets the JSON of all
	}
	if testing.Short() {
		few /= 8
	}
	wanted := regexp.MustCompile(cmp.Or(os.Getenv("COVEY_TEST_FORGE"), strings.Join(failedOnce, "|"), "^$"))
	edits := make([][]Edit, len(seeds))
	for i, s := range seeds {
		unchanged := Edit{Make: Open(s.File).Bytes}
		edits[i] = append([]Edit{unchanged}, g.Edits(s.File)...)
		step := len(edits[i])/max(few, 1) | 1
		for first, e := range edits[i] {
			if first%step == 0 || wanted.MatchString(s.Name+", "+e.Name) {
				f.Add(uint8(i), uint32(first), uint32(0), uint32(0), []byte{})
			}
		}
	}
	f.Fuzz(func(t *testing.T, seed uint8, first, second, at uint32, patch []byte) {
		i := int(seed) % len(seeds)
		e := edits[i][int(first)%len(edits[i])]
		name, file := e.Name, e.Make()
		if second > 0 && len(file) < 2*len(seeds[i].File) {
			more := new(Forger).Edits(file)
			e = more[int(second)%len(more)]
			name, file = name+" and "+e.Name, e.Make()
		}
		if len(patch) > 0 {
			name, file = name+" and a patch", patched(file, int(at), patch)
		}
		t.Logf("%s, %s", seeds[i].Name, name)
		defer func() {
			if p := recover(); p != nil {
				t.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		testenv.LimitAllocation(t, func() {
			if err := seeds[i].Use(t, file); err != nil && name == "" {
				t.Errorf("the unchanged file is refused: %v", err)
			}
		})
	})
}
