package chunk

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCutsDependOnlyOnTheBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		var text strings.Builder
		for range 1 + random.IntN(300) {
			text.WriteByte("abc\n"[random.IntN(4)])
		}
		size := 1 + random.IntN(40)
		cut := func(source io.Reader, peek int) (chunks []string) {
			c := NewCutter("file", source)
			c.Size = size
			if _, err := c.Peek(peek); err != nil {
				t.Fatal(err)
			}
			for line, last := int64(1), false; ; {
				chunk, place, err := c.Cut(nil)
				misplaced := place.Line != line || place.Lines != bytes.Count(chunk, newline)
				if errors.Is(err, io.EOF) != last || err == nil && misplaced {
					t.Fatalf("%q: chunk %q is at %+v, %v", text.String(), chunk, place, err)
				} else if err != nil {
					return chunks
				}
				chunks, line, last = append(chunks, string(chunk)), line+int64(place.Lines), place.Last
			}
		}
		want := cut(strings.NewReader(text.String()), 0)
		if whole := strings.TrimSuffix(text.String(), "\n") + "\n"; strings.Join(want, "") != whole {
			t.Fatalf("%q is cut into %q", whole, want)
		}
		got := cut(iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text.String()))), random.IntN(400))
		if !slices.Equal(got, want) {
			t.Fatalf("got %q; want %q", got, want)
		}
	}
}
