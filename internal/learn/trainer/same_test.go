package trainer_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"

	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// manyRows fill three groups. The short run gets its several groups from several stores.
var manyRows = sync.OnceValue(func() []row {
	if testing.Short() {
		return mixedRows(1500, 1)
	}
	return mixedRows(2*table.MaxRows+1500, 1)
})

func thirds(rows []row) [][]row {
	a, b := len(rows)/7, len(rows)*7/10
	return [][]row{rows[:a], rows[a:b], rows[b:]}
}

// predicting ignores the other labels of mixedRows, and some columns.
func predicting(label, weight string, ignored ...string) flags {
	ignored = append(ignored, "y", "class", "amount", "count", "w")
	ignored = slices.DeleteFunc(ignored, func(name string) bool { return name == label || name == weight })
	return flags(fmt.Sprintf("label=%s weight=%s ignore=%s", label, weight, strings.Join(ignored, ",")))
}

type recipe struct {
	name string
	flags
}

// recipes stop after a few iterations, since any difference in rounding shows at once.
func recipes() []recipe {
	return []recipe{
		{"logistic with crosses", predicting("y", "w") + " l1=1.5 cross=town:shop,age:when,tags:basket iterations=5"},
		{"softmax", predicting("class", "") + " l2=3 ngrams=1 iterations=4"},
		{"squared", predicting("amount", "w", "note") + " l1=30 l2=2 iterations=4"},
		{"huber without bins", predicting("amount", "", "note") + " loss=huber l2=1 bins=none min-count=2 iterations=4"},
		{"poisson", predicting("count", "w", "note") + " loss=poisson l1=1,10 bins=log2 iterations=4"},
		{"boost", predicting("y", "", "note") + " loss=exp class-weight=false=2.7 solver=boost l1=2 iterations=4"},
		{"boom", predicting("y", "w", "note") + " solver=boom l1=2 bins=none iterations=5"},
		{"all automatic", predicting("y", "", "note", "user", "price") + " cross=auto seed=5 iterations=3"},
	}
}

func TestSameModelOnAnyThreadsRanksAndStores(t *testing.T) {
	whole := fromFiles(importStore(t, fromRows(manyRows())))
	var parts []string
	var shares []ingest.Input
	for _, rows := range thirds(manyRows()) {
		parts = append(parts, importStore(t, fromRows(rows)))
		shares = append(shares, fromFiles(parts[len(parts)-1]))
	}
	for i, r := range recipes() {
		t.Run(r.name, func(t *testing.T) {
			crosses := strings.Contains(string(r.flags), "cross")
			if i >= 2 && r.name != "boom" && !crosses {
				skipIfShort(t)
			}
			want := train(t, 1, whole, r.flags)
			if want.Model.Nonzero() < 10 || crosses && !slices.Contains(want.Crosses, "shop:town") {
				t.Fatalf("%d weights and the crosses %q are too little to compare", want.Model.Nonzero(), want.Crosses)
			}
			wantSameModel(t, "three stores on 7 threads", train(t, 7, fromFiles(parts...), r.flags), want)
			wantSameOnRanks(t, shares, r.flags, want)
		})
	}
	t.Run("rows in memory", func(t *testing.T) {
		o := recipes()[0].flags
		wantSameModel(t, "rows", train(t, 2, fromRows(manyRows()), o), train(t, 1, whole, o))
	})
}

// asText spells rows in a format, given by a file's extension, with y as the label. With bad, some
// rows have a fault that the reader finds and some a fault that only training does.
func asText(t *testing.T, extension string, rows []row, bad bool) string {
	var text strings.Builder
	if extension == "csv" {
		text.WriteString("y,w,age,price,town,user,when,note\n")
	}
	for _, r := range rows {
		r = maps.Clone(r)
		if bad && r["rare"] == "r0" {
			text.WriteString(map[string]string{"csv": "1,2,3,4,5,6,7,8,9\n", "vw": "1 |a b:c:d\n", "jsonl": "{\"y\":\n"}[extension])
		} else if bad && r["rare"] == "r1" {
			r["y"] = ""
		}
		switch extension {
		case "csv":
			age := strings.TrimSuffix(fmt.Sprint(r["age"]), "<nil>")
			fmt.Fprintf(&text, "%v,%v,%v,%v,%v,%v,%.19v,%q\n", r["y"], r["w"], age, r["price"], r["town"], r["user"], fmt.Sprint(r["when"]), r["note"])
		case "vw":
			fmt.Fprintf(&text, "%s |user %v |note %v |basket", map[any]string{true: fmt.Sprint("1 ", r["w"]), false: "-1"}[r["y"]], r["user"], r["note"])
			basket := r["basket"].(map[string]float64)
			for _, item := range slices.Sorted(maps.Keys(basket)) {
				fmt.Fprintf(&text, " %s:%v", item, basket[item])
			}
			text.WriteByte('\n')
		default:
			delete(r, "basket")
			text.WriteString(jsonLines(t, []row{r}))
		}
	}
	return writeFile(t, "rows."+extension, text.String())
}

func TestSameModelFromTextWithSkippedRows(t *testing.T) {
	for extension, spec := range map[string]flags{"csv": "label=y weight=w ignore=town", "jsonl": predicting("y", ""), "vw": ""} {
		t.Run(extension, func(t *testing.T) {
			skipping := func(paths ...string) ingest.Input { return ingest.Input{Paths: paths, SkipBadRows: true} }
			o := spec + " l1=1,3 ngrams=1 iterations=3"
			var paths []string
			var shares []ingest.Input
			for _, rows := range thirds(manyRows()) {
				paths = append(paths, asText(t, extension, rows, true))
				shares = append(shares, skipping(paths[len(paths)-1]))
			}
			want := train(t, 1, skipping(paths...), o)
			if want.Skipped == 0 || int(want.Rows) < len(manyRows())*9/10 {
				t.Fatalf("%d rows and %d skipped", want.Rows, want.Skipped)
			}
			wantSameModel(t, "7 threads", train(t, 7, skipping(paths...), o), want)
			wantSameOnRanks(t, shares, o, want)
			mixed := train(t, 2, skipping(paths[0], importStore(t, shares[1]), paths[2]), o)
			mixed.Skipped = want.Skipped // the import has counted its own
			wantSameModel(t, "a store between two files", mixed, want)
		})
	}
}

func TestSameModelUnderTheLeastMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("needs many rows")
	}
	const threads, step = 3, 64 << 10
	// What the program needs whatever the data is found with a few rows.
	fixed := step * int64(sort.Search(1<<14, func(i int) bool {
		_, err := tryTrain(t.Context(), run.Runtime{Threads: threads, Memory: int64(i+1) * step}, fromRows(manyRows()[:10]), recipes()[1].flags)
		return err == nil
	}))
	least := func(t *testing.T, in ingest.Input, o flags) run.Runtime {
		tight := run.Runtime{Threads: threads, Memory: fixed + 4<<20}
		got, err := tryTrain(t.Context(), tight, in, o)
		for err != nil && strings.Contains(err.Error(), "raise --memory") && tight.Memory < 1<<30 {
			tight.Memory += (tight.Memory - fixed) / 2
			got, err = tryTrain(t.Context(), tight, in, o)
		}
		testenv.Must(t, err)
		wantSameModel(t, fmt.Sprint(tight.Memory, " bytes"), got, train(t, 2, in, o))
		return tight
	}
	t.Run("dictionaries are sealed", func(t *testing.T) {
		least(t, fromFiles(asText(t, "csv", manyRows(), false)), "label=y weight=w l1=8 ngrams=1 cross=user:town iterations=3")
	})
	t.Run("rows spill and a set is solved in parts", func(t *testing.T) {
		var text []byte
		rng := rand.New(rand.NewPCG(1, 2))
		for _, r := range manyRows() {
			text = fmt.Appendf(text, "%v,%v,%.2s a b c d", r["class"], r["w"], r["note"])
			for range 80 {
				text = append(text, ',', byte('a'+rng.IntN(26)))
			}
			text = append(text, '\n')
		}
		in := ingest.Input{Paths: []string{writeFile(t, "wide.csv", string(text))}, Flags: format.Flags{Header: new(false)}}
		o := flags("label=c1 weight=c2 l2=1,10,100 iterations=2")
		tight, nowhere := least(t, in, o), filepath.Join(t.TempDir(), "missing")
		t.Setenv("TMPDIR", nowhere)
		t.Setenv("TMP", nowhere)
		if _, err := tryTrain(t.Context(), tight, in, o); err == nil || !strings.Contains(err.Error(), "cannot spill") {
			t.Errorf("without a temporary folder: %v, want a failure to spill", err)
		}
	})
}

func TestSameModelWhenARankHasNoRows(t *testing.T) {
	rows := mixedRows(10, 3)
	for _, r := range recipes() {
		t.Run(r.name, func(t *testing.T) {
			want := train(t, 1, fromRows(rows), r.flags)
			wantSameOnRanks(t, []ingest.Input{fromRows(rows[:5]), fromRows(nil), fromRows(rows[5:])}, r.flags, want)
			wantSameOnRanks(t, []ingest.Input{fromRows(nil), fromRows(rows)}, r.flags, want)
		})
	}
}

func TestSameModelWhenRanksHaveOtherKeys(t *testing.T) {
	texts := []string{
		strings.Repeat(`{"label":1,"b":"x","tags":"p"}`+"\n"+`{"label":0,"b":"y"}`+"\n", 9),
		strings.Repeat(`{"n":1.5,"label":0,"B":"x"}`+"\n"+`{"n":7,"label":1}`+"\n", 4),
		strings.Repeat(`{"tags":["p","q"],"a":{"deep":true},"label":1}`+"\n"+`{"label":0,"n":2,"tags":["r"]}`+"\n", 6),
	}
	var shares []ingest.Input
	for _, text := range texts {
		shares = append(shares, fromFiles(writeFile(t, "share.jsonl", text)))
	}
	want := train(t, 1, fromFiles(writeFile(t, "all.jsonl", strings.Join(texts, ""))), "")
	if got := want.Model.ColumnNames(); !slices.Equal(got, []string{"b", "tags", "n", "a.deep"}) {
		t.Errorf("the columns are %q", got)
	}
	wantSameOnRanks(t, shares, "", want)
}

func TestBadRowOnOneRankEndsAll(t *testing.T) {
	good := "label,w,x\n" + strings.Repeat("1,1,a\n0,2,b\n", 20)
	for name, line := range map[string]string{"extra cell": "1,1,a,b\n", "no label": ",1,a\n", "negative weight": "1,-1,a\n"} {
		t.Run(name, func(t *testing.T) {
			shares := []ingest.Input{fromFiles(writeFile(t, "a.csv", good)), fromFiles(writeFile(t, "b.csv", good+line)), fromFiles(writeFile(t, "c.csv", good))}
			_, errs := trainOnRanks(t, shares, "weight=w")
			errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, context.Canceled) })
			if len(errs) == 0 || slices.ContainsFunc(errs, func(err error) bool { return !strings.Contains(fmt.Sprint(err), "b.csv, line 42") }) {
				t.Errorf("the ranks that were not cancelled: %v", errs)
			}
		})
	}
}

// TestSameModelInEveryBuild compares models with those of another build, through the file that
// COVEY_TEST_DIGESTS names: it is written if absent. A difference means that a product was fused
// with an addition, or that package math computed an exponential or a logarithm.
func TestSameModelInEveryBuild(t *testing.T) {
	skipIfShort(t)
	in := fromFiles(importStore(t, fromRows(mixedRows(3001, 2))))
	digests := func(threads int) (lines string) {
		for _, r := range append(recipes(), treeRecipes()...) {
			if !strings.Contains(string(r.flags), "model=trees") {
				r.flags += " iterations=25"
			}
			lines += fmt.Sprintf("%x %s\n", sha256.Sum256(modelBytes(t, train(t, threads, in, r.flags).Model)), r.name)
		}
		for _, o := range textJobs {
			lines += fmt.Sprintf("%x %s\n", sha256.Sum256(modelBytes(t, train(t, threads, fromRows(inflectedRows(200, 9, 1)), o).Model)), o)
		}
		return lines
	}
	got, path := digests(2), os.Getenv("COVEY_TEST_DIGESTS")
	want, err := os.ReadFile(path)
	switch {
	case path == "":
		want, err = []byte(digests(1)), nil
	case errors.Is(err, fs.ErrNotExist):
		want, err = []byte(got), os.WriteFile(path, []byte(got), 0o600)
	}
	testenv.Must(t, err)
	if got != string(want) {
		t.Errorf("got the digests\n%swant\n%s", got, want)
	}
}
