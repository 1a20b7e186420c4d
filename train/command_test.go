package train_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/cli"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/train"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"covey": func() { os.Exit(cli.Main(time.Now)) }})
}

func command(t *testing.T, args ...string) []byte {
	t.Helper()
	cmd, stderr := exec.CommandContext(t.Context(), "covey", args...), new(bytes.Buffer)
	cmd.Stderr, cmd.Env = stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("covey %v: %v\n%s", args, err, stderr)
	}
	return stdout
}

// agree checks that the options give the command's model, and the rows its scores, bit for bit.
func agree(t *testing.T, data string, rows []covey.Row, flags string, o train.Options) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.covey")
	command(t, append([]string{"train", data, "-o", path}, strings.Fields(flags)...)...)
	if !bytes.Equal(bytesOf(t, must(train.Files(t.Context(), []string{data}, o)).Model), must(os.ReadFile(path))) {
		t.Error("the library's model differs from the command's")
	}
	m := must(covey.Load(path))
	lines := must(csv.NewReader(bytes.NewReader(command(t, "predict", path, data))).ReadAll())[1:]
	if len(lines) != len(rows) {
		t.Fatalf("%d predictions for %d rows", len(lines), len(rows))
	}
	for i, cells := range lines {
		p := must(m.Predict(rows[i]))
		class, got := "", []float64{p.Value}
		if classes := len(m.Classes()); classes == 2 {
			class, cells, got = cells[0], cells[1:], []float64{p.Probability}
		} else if classes > 2 {
			class, cells, got = cells[0], cells[1:], p.Probabilities
		}
		if p.Class != class || !slices.EqualFunc(got, cells, func(x float64, cell string) bool { return x == must(strconv.ParseFloat(cell, 64)) }) {
			t.Fatalf("row %d: the library gives %+v and the command %v", i+1, p, lines[i])
		}
	}
}

func TestTheLibraryAgreesWithTheCommand(t *testing.T) {
	rows, one := sample(200), []float64{1}
	data := writeJSON(t, rows)
	for flags, o := range map[string]train.Options{
		"--label bought":                                                {Label: "bought"},
		"--label bought --l2 1 --loss exp":                              {Label: "bought", L2: one, Loss: "exp"},
		"--label grade --l2 1":                                          {Label: "grade", L2: one},
		"--label amount --l2 1":                                         {Label: "amount", L2: one},
		"--label amount --l2 1 --loss huber":                            {Label: "amount", L2: one, Loss: "huber"},
		"--label count --l2 1 --loss poisson":                           {Label: "count", L2: one, Loss: "poisson"},
		"--label bought --l2 1 --bins log2":                             {Label: "bought", L2: one, Bins: "log2"},
		"--label bought --l2 1 --bins none":                             {Label: "bought", L2: one, Bins: "none"},
		"--label bought --l1 1 --solver boom":                           {Label: "bought", L1: one, Solver: "boom"},
		"--label bought --l1 1,3 --seed 7":                              {Label: "bought", L1: []float64{1, 3}, Seed: 7},
		"--label bought --l2 1 --threshold 0.9":                         {Label: "bought", L2: one, Threshold: 0.9},
		"--label grade --l2 1 --positive g0,g2":                         {Label: "grade", L2: one, Positive: []string{"g0", "g2"}},
		"--label bought --l2 1 --weight count":                          {Label: "bought", L2: one, Weight: "count"},
		"--label grade --l2 1 --class-weight g0=3":                      {Label: "grade", L2: one, ClassWeight: map[string]float64{"g0": 3}},
		"--label bought --l2 1 --categorical age":                       {Label: "bought", L2: one, Categorical: []string{"age"}},
		"--label bought --l2 1 --no-intercept":                          {Label: "bought", L2: one, NoIntercept: true},
		"--label bought --l2 1 --ngrams 3":                              {Label: "bought", L2: one, Ngrams: 3},
		"--label bought --l2 1 --min-count 4":                           {Label: "bought", L2: one, MinCount: 4},
		"--label bought --l2 1 --cross age:town:tags":                   {Label: "bought", L2: one, Cross: []string{"age:town:tags"}},
		"--label bought --l2 1 --text town --date at=ymd --numeric age": {Label: "bought", L2: one, Text: []string{"town"}, Date: map[string]string{"at": "ymd"}, Numeric: []string{"age"}},
		"--label bought --l2 1 --iterations 2 --tolerance 1e-6":         {Label: "bought", L2: one, Iterations: 2, Tolerance: 1e-6},
		"--label bought --l2 1 --cross note:at":                         {Label: "bought", L2: one, Cross: []string{"note:at"}},
	} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			o.Columns = features
			agree(t, data, rows, flags+" --columns "+strings.Join(features, ","), o)
		})
	}
}

func TestNetsAgreeWithTheCommand(t *testing.T) {
	rows := sample(200)
	data, vectors := writeJSON(t, rows), writeFile(t, "words.vec", []byte("2 2\ngood 0.5 1\nbad -1 0.25\n"))
	for flags, o := range map[string]train.Options{
		"--model mlp --vectors " + vectors + " --validate " + data: {Model: "mlp", Vectors: vectors, Validate: []string{data}},
		"--layers 4,tanh --batch 8 --optimizer sgd --rate 0.05 --momentum 0 --patience 0": {
			Layers: "4,tanh", Batch: 8, Optimizer: "sgd", Rate: 0.05, Momentum: new(0.0), Patience: new(0),
		},
	} {
		o.Label, o.Ignore, o.Epochs, o.Threads = "bought", []string{"grade", "amount", "count"}, 2, 1
		agree(t, data, rows, flags+" --label bought --ignore grade,amount,count --epochs 2 --threads 1", o)
	}
}

func TestReadingAndRunOptionsAgreeWithTheCommand(t *testing.T) {
	data, one := writeFile(t, "d.txt", []byte("1!caf\xe9!1,5\n0!tea!2,25\n1!caf\xe9!0,5\n")), []float64{1}
	rows := []covey.Row{{"c2": "café", "c3": 1.5}, {"c2": "tea", "c3": 2.25}, {"c2": "café", "c3": 0.5}}
	const reading = "--input-format csv --delimiter ! --decimal comma --encoding windows-1252 --no-header --l2 1"
	o := train.Options{InputFormat: "csv", Delimiter: "!", Decimal: "comma", Encoding: "windows-1252", Header: new(false), L2: one}
	agree(t, data, rows, reading, o)

	o.Checkpoint = t.TempDir()
	first := must(train.Files(t.Context(), []string{data}, o))
	o.Resume = true
	if resumed := must(train.Files(t.Context(), []string{data}, o)); !bytes.Equal(bytesOf(t, resumed.Model), bytesOf(t, first.Model)) || slices.Equal(resumed.Notes, first.Notes) {
		t.Errorf("resuming gives another model, or says nothing: %v", resumed.Notes)
	}
	o.Checkpoint, o.Resume, o.Init = "", false, writeFile(t, "first.covey", bytesOf(t, first.Model))
	agree(t, data, rows, reading+" --init "+o.Init, o)

	classes := []string{writeFile(t, "ham.txt", []byte("see you at tea\n")), writeFile(t, "spam.txt", []byte("win a prize now\n"))}
	if got := must(train.Files(t.Context(), classes, train.Options{LabelFrom: "name", L2: one})).Model.Classes(); !slices.Equal(got, []string{"ham", "spam"}) {
		t.Errorf("the files' names give the classes %v", got)
	}
}

func TestOptionsAreTheFlags(t *testing.T) {
	// The command's own are those of output, model sets and clusters. Header stands for two.
	const commandsOwn = "json quiet output report set keep-models no-header engine workers engine-arg rendezvous rank timeout " +
		"sync fetch-every push-every split topology update agree compress radio peers target-accuracy check-every"
	var flags, fields []string
	for _, line := range testenv.Pinned(t, "../cmd/covey/testdata/surface/flags.txt") {
		if command, flag, has := strings.Cut(line, " --"); has && (command == "covey" || command == "covey train") {
			if name := strings.Fields(flag)[0]; !slices.Contains(strings.Fields(commandsOwn), name) {
				flags = append(flags, strings.ReplaceAll(name, "-", ""))
			}
		}
	}
	for field := range reflect.TypeFor[train.Options]().Fields() {
		fields = append(fields, strings.ToLower(field.Name))
	}
	slices.Sort(flags)
	if slices.Sort(fields); !slices.Equal(slices.Compact(flags), fields) {
		t.Errorf("the flags are %v\nand the options %v", flags, fields)
	}
}

func TestSparseRowsAgreeWithTheCommand(t *testing.T) {
	var libsvm, vw []byte
	var indexed, named []covey.Row
	for i, row := range sample(100) {
		label, age, id := len(fmt.Sprint(row["bought"]))-4, float64(row["age"].(int))/7, strconv.Itoa(9+i%5)
		libsvm = fmt.Appendf(libsvm, "%d %s:0.3 0:%v 2:1\n", label, id, age)
		indexed = append(indexed, covey.Row{"0": age, "2": 1, id: 0.3})
		vw = fmt.Appendf(vw, "%d |user %s age:%v |ad x%s:0.3\n", label, row["town"], age, id)
		named = append(named, covey.Row{"user": map[string]float64{"age": age, row["town"].(string): 1}, "ad": map[string]any{"x" + id: 0.3}})
	}
	agree(t, writeFile(t, "d.svm", libsvm), indexed, "--l2 1", train.Options{L2: []float64{1}})
	agree(t, writeFile(t, "d.vw", vw), named, "--l2 1 --cross user:ad", train.Options{L2: []float64{1}, Cross: []string{"user:ad"}})
}

func TestADamagedStoreIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "clicks.store")
	command(t, "import", "testdata/clicks.csv", "-o", path)
	whole := must(os.ReadFile(path))
	trains := func(content []byte) bool {
		testenv.Must(t, os.WriteFile(path, content, 0o600))
		_, err := train.Files(t.Context(), []string{path}, train.Options{Label: "clicked", L2: []float64{1}})
		if err != nil && strings.Contains(err.Error(), "panic") {
			t.Error(err)
		}
		return err == nil
	}
	if !trains(whole) {
		t.Fatal("the whole store is refused")
	}
	for i := range whole {
		flipped := slices.Clone(whole)
		if flipped[i] ^= 0x10; trains(flipped) || trains(whole[:i]) {
			t.Errorf("a store that is changed or cut at byte %d was read", i)
		}
	}
}
