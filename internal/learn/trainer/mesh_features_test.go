package trainer_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/feature"
)

var noteWords = strings.Fields("late early parcel refund broken thanks again never please door café don't :) 42 https://example.org/a")

// patients returns a table, and the cells that only one of its rows has.
func patients(seed uint64, rows int) (text string, private []string) {
	random := rand.New(rand.NewPCG(seed, 3))
	text = "label,mail,amount,seen,ward,note\n"
	for i := range rows {
		var words []string
		for range 8 {
			words = append(words, noteWords[random.IntN(len(noteWords))])
		}
		name := fmt.Sprintf("person%c%dx", 'a'+seed, i)
		own := []string{
			name + "@example.org", fmt.Sprintf("%.6f", 1000*random.Float64()),
			fmt.Sprintf("2024-%02d-%02d %02d:%02d:17", 1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(60)), strings.Join(words, " "),
		}
		text += fmt.Sprintf("%t,%s,%s,%s,ward%02d,%s %s\n", words[0] < "h", own[0], own[1], own[2], random.IntN(20), own[3], name)
		private = append(append(private, own...), name, strings.Join(words[:3], " "))
	}
	return text, private
}

type wiretap struct {
	sync.Mutex
	sent []byte
}

func (w *wiretap) record(message []byte) {
	w.Lock()
	defer w.Unlock()
	w.sent = append(w.sent, message...)
}

func (w *wiretap) all() []byte {
	w.Lock()
	defer w.Unlock()
	return slices.Clip(w.sent)
}

func TestRowsStayOnTheirNode(t *testing.T) {
	skipIfShort(t)
	first, private := patients(1, 200)
	second, more := patients(2, 150)
	second += "true,wrong@example.org,not-a-number,2024-01-01 10:00:00,ward01,late\ntoo,few-cells\n"
	second += ",none@example.org,1,2024-01-01 10:00:00,ward01,late\n"
	private = slices.Concat(private, more, []string{"wrong@", "not-a-number", "few-cells", ".csv"})
	o := flags("model=mlp epochs=1 numeric=amount")
	for _, skip := range []bool{true, false} {
		inputs := filesOf(t, first, second, first)
		inputs[1].SkipBadRows = skip
		var tap wiretap
		nodes := tryMesh(t, inputs, o, tap.record, nil)
		for _, cell := range private {
			if bytes.Contains(tap.all(), []byte(cell)) {
				t.Fatalf("%q was sent", cell)
			}
		}
		if !skip {
			if got := fmt.Sprint(nodes[0].err, nodes[1].err); !strings.Contains(got, "rank 1 failed, and its own output says why") || !strings.Contains(got, "line 153") {
				t.Errorf("the errors are %s", got)
			}
			continue
		}
		if allWell(t, nodes); nodes[1].Skipped != 3 || !bytes.Contains(tap.all(), []byte("parcel")) || !bytes.Contains(tap.all(), []byte("ward07")) {
			t.Errorf("%d rows are skipped, or the tap has missed the summaries", nodes[1].Skipped)
		}
	}
}

func TestACombinationOfOneRowStaysOnItsNode(t *testing.T) {
	rows := "label,town,job\n" + strings.Repeat("x,york,baker\ny,hull,nurse\n", 5) + "x,york,nurse\n"
	var tap wiretap
	allWell(t, tryMesh(t, filesOf(t, rows, rows), "epochs=1 cross=town:job", tap.record, nil))
	if bytes.Contains(tap.all(), []byte("yorknurse")) || !bytes.Contains(tap.all(), []byte("yorkbaker")) {
		t.Error("the combination of one row was sent, or the tap has missed the others")
	}
}

func TestAMeshIsNotValidatedOnRowsThatItHasLearned(t *testing.T) {
	shared := fromFiles(noiseFile(t, noiseLines(2000, 1)))
	shared.Shared = true
	own := []ingest.Input{fromFiles(noiseFile(t, noiseLines(1000, 2))), fromFiles(noiseFile(t, noiseLines(1000, 3)))}
	for name, inputs := range map[string][]ingest.Input{"shared": {shared, shared}, "own": own} {
		first := trainMesh(t, inputs, "label=y epochs=1")[0]
		for rank, n := range trainMesh(t, inputs, flags("epochs=1 seed=2 init="+saveModel(t, first.Result))) {
			if n.Validation != nil {
				t.Errorf("with %s files, rank %d has metrics of rows that it has learned from", name, rank)
			}
		}
	}
}

// Were values sent in the order in which they occur, the first of each column would make a row.
func TestSummariesHideTheOrderOfRows(t *testing.T) {
	rows := "label,a,note\n" + strings.Repeat("x,zebra,yak wolf vole ulna tern\ny,aardvark,bison\n", 3)
	var tap wiretap
	allWell(t, tryMesh(t, filesOf(t, rows, rows), "model=mlp epochs=1 ngrams=1", tap.record, nil))
	for _, pair := range [][2]string{{"aardvark", "zebra"}, {"tern", "yak"}} {
		if a, b := bytes.Count(tap.all(), []byte(pair[0])), bytes.Count(tap.all(), []byte(pair[1])); a == 0 || a != b {
			t.Fatalf("%q are sent %d and %d times", pair, a, b)
		}
		for rest := tap.all(); bytes.Contains(rest, []byte(pair[1])); {
			var before []byte
			if before, rest, _ = bytes.Cut(rest, []byte(pair[1])); !bytes.Contains(before, []byte(pair[0])) {
				t.Fatalf("%q is sent before %q", pair[1], pair[0])
			}
		}
	}
}

// Where nothing is rare, the sketch loses nothing.
func TestMeshFindsTheFeaturesOfOneMachine(t *testing.T) {
	skipIfShort(t)
	rows, _ := patients(1, 60)
	_, body, _ := strings.Cut(rows, "\n")
	inputs, o := filesOf(t, rows+body, rows+body), flags("model=mlp epochs=1 cross=ward:seen")
	got, want := trainMesh(t, inputs, o)[0].Model.Pipeline, train(t, 1, fromFiles(inputs[0].Paths[0], inputs[1].Paths[0]), o).Model.Pipeline
	describe := func(r *feature.Pipeline) (lines []string) {
		for _, c := range r.Columns {
			lines = append(lines, fmt.Sprint(c.Name, c.Kind, c.Many, c.DateFormat))
		}
		for _, term := range r.Terms {
			for j := range term.Keys.Len() {
				lines = append(lines, fmt.Sprintf("%v %q", term.Parts, term.Keys.At(j)))
			}
		}
		slices.Sort(lines)
		return lines
	}
	a, b := describe(got), describe(want)
	if !slices.Equal(a, b) {
		extra := slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
		t.Errorf("the mesh has %.500q, and lacks %.500q", extra, slices.DeleteFunc(b, func(line string) bool { return slices.Contains(a, line) }))
	}
}

func TestNodesSettleKindsAndDateOrders(t *testing.T) {
	repeat := func(rows string) string { return "label,code,day,empty\n" + strings.Repeat(rows, 5) }
	nodes := trainMesh(t, filesOf(t, repeat("a,1,03/04/2024,\nb,2,05/06/2024,\n"), repeat("a,x,25/04/2024,1.5\nb,2,26/04/2024,2.5\n")), smallNet(1))
	var got []string
	for _, c := range nodes[0].Model.Pipeline.Columns {
		got = append(got, string(c.Kind)+c.DateFormat)
	}
	if !slices.Equal(got, []string{"categorical", "datedmy", "numeric"}) || !strings.Contains(nodes[1].warnings, `"code" is categorical on rank 1`) {
		t.Errorf("the kinds are %q: %s", got, nodes[1].warnings)
	}
}

func TestLargeTableIsAveragedInStripes(t *testing.T) {
	skipIfShort(t)
	const kinds = 3000
	rowsOf := func(from, to, times int) string {
		var text strings.Builder
		text.WriteString("label,item\n")
		for i := range (to - from) * times {
			item := from + i%(to-from)
			fmt.Fprintf(&text, "%t,item%d\n", item%3 == 0, item)
		}
		return text.String()
	}
	o := flags("layers=embed:256 epochs=3 batch=100 optimizer=adam rate=0.01 patience=0")
	o = o.with("validate=%s", writeFile(t, "test.csv", rowsOf(0, kinds, 1)))
	for rank, n := range trainMesh(t, filesOf(t, rowsOf(0, kinds/2, 2), rowsOf(kinds/2, kinds, 2)), o) {
		whole := 4 * int64(n.Model.Parameters()) * 3 * n.Mesh.RoundsPerEpoch
		if sent := n.Mesh.Nodes[rank].Sent; *n.Validation.Accuracy < 0.99 || sent > whole/2 {
			t.Errorf("rank %d has accuracy %g on the items of both, and sent %d of %d bytes", rank, *n.Validation.Accuracy, sent, whole)
		}
	}
}

func TestAMeshLeavesOutCounters(t *testing.T) {
	files := []string{"label,row,x\n", "label,row,x\n"}
	for i := range 400 {
		files[i/200] += fmt.Sprintf("%d,%d,%d\n", i%3%2, i, i%7)
	}
	for o, want := range map[flags]bool{"": false, "numeric=row": true} {
		m := trainMesh(t, filesOf(t, files...), "layers=4 epochs=1 "+o)[0].Model
		if kept := m.Pipeline.Column("row") >= 0; kept != want {
			t.Errorf("with %q the counter is kept: %v", o, kept)
		}
	}
}
