package vectors

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/feature/token"
	"github.com/covey-ml/covey/internal/testenv"
)

func random(words, dim int) *Vectors {
	v, r := &Vectors{Dim: dim, Tokenizer: token.Version, Training: "by chance"}, rand.New(rand.NewPCG(1, 2))
	for id := range words {
		v.Words.Append([]byte("é" + strconv.Itoa(id)))
		for range dim {
			v.Values = append(v.Values, float32(r.NormFloat64()))
		}
	}
	return v
}

func wordsOf(v *Vectors) (words []string) {
	for id := range v.Len() {
		words = append(words, string(v.Words.At(id)))
	}
	return words
}

func parse(t *testing.T, text string) *Vectors {
	t.Helper()
	v, err := ReadForeign("f", strings.NewReader(text))
	testenv.Must(t, err)
	return v
}

func written(t *testing.T, v *Vectors) []byte {
	t.Helper()
	var file bytes.Buffer
	testenv.Must(t, v.Write(&file))
	return file.Bytes()
}

func TestOwnFileKeepsEverything(t *testing.T) {
	want := random(3000, 101) // more than one section
	file := written(t, want)
	got, err := Read(bytes.NewReader(file), int64(len(file)))
	testenv.Must(t, err)
	if !slices.Equal(got.Values, want.Values) || !slices.Equal(wordsOf(got), wordsOf(want)) || got.Tokenizer != want.Tokenizer || got.Training != want.Training {
		t.Error("the vectors changed")
	}
}

func TestOwnFileRefusesDamageAndNewerVersions(t *testing.T) {
	v := random(5, 3)
	file := written(t, v)
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 0x10
		for _, bad := range [][]byte{file[:i], flipped} {
			if _, err := Read(bytes.NewReader(bad), int64(len(bad))); err == nil {
				t.Fatalf("damage at byte %d passed", i)
			}
		}
	}
	file[6] = version + 1
	v.Tokenizer++
	for want, newer := range map[string][]byte{"format version 3": file, "tokenizer version 2": written(t, v)} {
		if _, err := Read(bytes.NewReader(newer), int64(len(newer))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestForeignSpellings(t *testing.T) {
	one, two := string(appendFloats(nil, []float32{1, -2})), string(appendFloats(nil, []float32{0.5, 40}))
	for text, second := range map[string]string{
		"2 2\na 1 -2\nb 0.5 40\n":                 "b",
		"2 2\r\na 1 -2 \r\n\r\n7 .5 4e1 ":         "7",
		"a\t1\t-2\n. . . 0.5 40\n":                ". . .",
		"a 1 -2\n\u0085 0.5 40\n":                 "\u0085",
		"a 1 -2\n 0.5 40\n":                       "",
		"a 1 -2\na 9 9\n\xe9 0.5 40\n":            "\xe9",
		"2 2\na " + one + "b " + two:              "b",
		"2 2\na " + one + "\n\xc3 " + two + "\n":  "\xc3",
		"3 2\na " + one + "a " + two + "b " + two: "b",
	} {
		v := parse(t, text)
		if !slices.Equal(wordsOf(v), []string{"a", second}) || !slices.Equal(v.Values, []float32{1, -2, 0.5, 40}) {
			t.Errorf("%q: got %q, %v", text, wordsOf(v), v.Values)
		}
	}
}

func TestForeignFaults(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "has no words",
		"hello there\n":                  "line 1: \"hello there\" is not a word followed by",
		"a nan 1 2\n":                    "line 1: \"nan\" is not a finite",
		"a 1 2\nb 1\n":                   "line 2: the line has 1 numbers after its word, not 2",
		"a 1 2\n5 1\n":                   "line 2: the line has 1 numbers",
		"a 1 2\nb 1 2 3\n":               "line 2: the line has 3 numbers",
		"1 2\na 1 1e39\n":                "line 2: \"1e39\" is not a finite",
		"1 2\na 1,5 2\n":                 "line 2: \"1,5\" is not a finite",
		"2000000000 2\na 1 2\n":          "promises 2000000000 words and the file has 1",
		"1 2\na 1 2\nb 3 4\n":            "promises 1 words and the file has 2",
		"1 99999999\n":                   "99999999 dimensions",
		"1 2\na \x00\x00\x00\x00\x00":    "word 1: the binary file is damaged",
		"1 1\na \x00\x00\xc0\x7f":        "word 1: the vector of \"a\" is not finite",
		fastTextMagic + "\x0c\x00\x00\n": "whole fastText model",
	} {
		if _, err := ReadForeign("f", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPublishedFiles(t *testing.T) {
	read := func(name, format string, words, dim int) *Vectors {
		text, err := os.ReadFile(testenv.Data(t, "wordvec-files/"+name))
		testenv.Must(t, err)
		v := parse(t, string(text))
		if v.Format != format || v.Len() != words || v.Dim != dim {
			t.Fatalf("%s: got %s, %d × %d", name, v.Format, v.Len(), v.Dim)
		}
		return v
	}
	read("euclidean_vectors.bin", "word2vec-bin", 2747, 10)
	read("lee_fasttext.vec", "word2vec", 1762, 10)
	read("word2vec_pre_kv_c", "word2vec", 1750, 10)
	read("test_glove.txt", "glove", 76, 50)
	binary, text := read("tokensModel.bin", "word2vec-bin", 1186, 200), read("tokensModel.txt", "word2vec", 1186, 200)
	near := func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }
	if !slices.Equal(wordsOf(binary), wordsOf(text)) || !slices.EqualFunc(binary.Values, text.Values, near) {
		t.Error("the binary and the text file disagree")
	}
}

func FuzzReadForeign(f *testing.F) {
	f.Add("2 2\na 1 -2\nb 0.5 40\n")
	f.Add("a 1 2\nb c 3 4")
	f.Add("1 1\na \x00\x00\x80\x3f\n")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := ReadForeign("f", strings.NewReader(text)); err == nil && (v.Len() == 0 || len(v.Values) != v.Len()*v.Dim) {
			t.Errorf("%d values for %d words of %d", len(v.Values), v.Len(), v.Dim)
		}
	})
}

// FuzzRead reads files with any content and right checksums, and uses what passes.
func FuzzRead(f *testing.F) {
	forge := func(values, index []byte) (*Vectors, error) {
		var file bytes.Buffer
		w := container.NewWriter(&file, container.Vectors, version)
		w.Section(values)
		size, _ := w.Close(index) // into memory
		return Read(bytes.NewReader(file.Bytes()), size)
	}
	for _, v := range []*Vectors{random(1, 1), random(5, 3), random(70, 1)} {
		var file bytes.Buffer
		v.Chars.Shortest, v.Chars.Longest = 3, 5
		testenv.Must(f, v.Write(&file))
		_, index, _ := container.Open(bytes.NewReader(file.Bytes()), int64(file.Len()), container.Vectors, version)
		if _, err := forge(appendFloats(nil, v.Values), index); err != nil {
			f.Fatal(err)
		}
		f.Add(appendFloats(nil, v.Values), index)
	}
	f.Fuzz(func(t *testing.T, values, index []byte) {
		testenv.LimitAllocation(t, func() {
			v, err := forge(values, index)
			if err != nil {
				return
			}
			if len(v.Values) != v.Len()*v.Dim || slices.ContainsFunc(v.Values, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }) {
				t.Fatalf("%d words of %d dimensions have the values %v", v.Len(), v.Dim, v.Values)
			}
			_, _ = v.Similar([]string{string(v.Words.At(0))}, nil, 3, func(string) {})
			_, _ = v.WriteWord2vec(io.Discard, false)
		})
	})
}
