//go:build !race

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/parquet-go/parquet-go"

	"github.com/covey-ml/covey/internal/testenv"
)

// prose returns so many words, of which few recur.
func prose(random *rand.Rand, words int) []byte {
	var text []byte
	for range words {
		for n := uint(math.Pow(50_000, random.Float64())) + 1000; n > 0; n /= 26 {
			text = append(text, 'a'+byte(n%26))
		}
		text = append(text, ' ')
	}
	return text
}

// peakOf runs a command, and returns its messages and the most MiB that it had resident. That is read while it
// runs, since what the kernel reports at its end includes the memory of this process.
func peakOf(t *testing.T, folder, arguments string) (messages string, peak int) {
	t.Helper()
	cmd := coveyIn(t, folder, arguments)
	testenv.Must(t, cmd.Start())
	highWater := regexp.MustCompile(`VmHWM:\s*(\d+)`)
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		match := highWater.FindSubmatch(status)
		if match == nil { // it has ended
			break
		}
		kib, _ := strconv.Atoi(string(match[1]))
		peak = kib >> 10
		time.Sleep(2 * time.Millisecond)
	}
	return fmt.Sprint(cmd.Wait(), "\n", cmd.Stderr), peak
}

func TestLongTextsAndRowsStayWithinMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 100 MB")
	}
	random := rand.New(rand.NewPCG(1, 1))
	documents := []byte("label,town,note\n")
	for i := range 1000 {
		documents = fmt.Appendf(documents, "%d,t%d,%s\n", i%2, i%7, prose(random, 2000))
	}
	var sparse []byte
	for i := range 30_000 {
		sparse = fmt.Append(sparse, i%2)
		for j := range 100 {
			sparse = fmt.Appendf(sparse, " %d:0.%d", 100*j+random.IntN(100), 1+random.IntN(9))
		}
		sparse = append(sparse, '\n')
	}
	const rowMiB = 20
	long := strings.Repeat(string(prose(random, 1<<16)), 100)[:rowMiB<<20]
	folder := newFolder(t, map[string]string{
		"d.csv": string(documents), "d.svm": string(sparse), "long.csv": "label,town,note\n1,t1," + long + "\n",
		"tags.jsonl": `{"label": 1, "tags": ["a", "b"]}` + "\n" + `{"label": 0, "tags": ["c"]}`,
		"long.jsonl": `{"tags": [` + strings.Repeat(`"a",`, rowMiB<<20/4) + `"b"]}`,
	})
	const train, succeeds = "train --l2 1 --iterations 2 --threads 2 ", "^<nil>"
	for _, c := range []struct {
		arguments, want string
		mostMiB         int
	}{
		{train + "d.csv --memory 128MiB -o m", `phrases of column "note" needs.*--ngrams 1.*--ignore "note"`, 128},
		{"train d.csv --threads 2 --memory 128MiB -o m", `of column "note" needs.*--ngrams 1.*--chars none`, 128},
		{"train d.csv --threads 2 --memory 128MiB --ngrams 1 --chars none -o m", succeeds, 128},
		{"train d.csv --threads 2 --memory 256MiB --ngrams 1 -o m", succeeds, 256},
		{"predict m long.csv", succeeds, 64 + 10*rowMiB},
		{train + "d.csv --memory 128MiB --ignore note -o m", succeeds, 128},
		{train + "d.csv --memory 128MiB --ngrams 1 -o m", succeeds, 128},
		{train + "d.csv d.csv d.csv long.csv --memory 128MiB -o other", `long.csv, line 1 .*raise --memory to 768MiB`, 128},
		{train + "long.csv d.csv --memory 768MiB --ngrams 1 -o other", succeeds, 768},
		{"predict m long.csv", succeeds, 64 + 10*rowMiB},
		{"train d.svm --layers embed:4 --epochs 1 --threads 2 --memory 128MiB -o other", succeeds, 128},
		{train + "tags.jsonl -o m", succeeds, 128},
		{"predict m long.jsonl", succeeds, 64 + 12*rowMiB},
	} {
		messages, peak := peakOf(t, folder, c.arguments)
		if t.Logf("%s: %d MiB", c.arguments, peak); !regexp.MustCompile(c.want).MatchString(messages) || peak > c.mostMiB {
			t.Errorf("%s took %d MiB, and may take %d:\n%s", c.arguments, peak, c.mostMiB, messages)
		}
	}
}

func TestAWideTableStaysWithinMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("reads a million cells")
	}
	const rows, columns = 250, 6000
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for range rows {
		for range columns {
			text = append(text, '0'+byte(random.IntN(2)), ',')
		}
		text[len(text)-1] = '\n'
	}
	folder := newFolder(t, map[string]string{"d.csv": string(text)})
	const train = "train d.csv --no-header --label c1 --l2 1 --iterations 1 --threads 1 --quiet "
	if messages, peak := peakOf(t, folder, train+"--memory 96MiB -o m"); !strings.Contains(messages, "000 columns needs") || peak > 96 {
		t.Errorf("under 96 MiB it took %d:\n%s", peak, messages)
	}
	for _, most := range []int{144, 4096} {
		messages, peak := peakOf(t, folder, train+fmt.Sprintf("--memory %dMiB -o %[1]d", most))
		if !strings.HasPrefix(messages, "<nil>") || peak > most {
			t.Fatalf("under %d MiB it took %d:\n%s", most, peak, messages)
		}
	}
	small, err := os.ReadFile(folder + "/144")
	testenv.Must(t, err)
	if large, err := os.ReadFile(folder + "/4096"); err != nil || !bytes.Equal(small, large) {
		t.Errorf("the model depends on the memory: %v", err)
	}
}

func TestLargePagesAndRecordBatchesAreRefusedWithinMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 100 MB")
	}
	random := rand.New(rand.NewPCG(1, 1))
	documents := make([]visit, 1000)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "label", Type: arrow.PrimitiveTypes.Int64}, {Name: "town", Type: arrow.BinaryTypes.String},
		{Name: "note", Type: arrow.BinaryTypes.String},
	}, nil))
	for i := range documents {
		documents[i] = visit{Label: i % 2, Town: "t", Note: string(prose(random, 6000))}
		builder.Field(0).(*array.Int64Builder).Append(int64(i % 2))
		builder.Field(1).(*array.StringBuilder).Append("t")
		builder.Field(2).(*array.StringBuilder).Append(documents[i].Note)
	}
	var pages, file, stream bytes.Buffer
	testenv.Must(t, parquet.Write(&pages, documents, parquet.PageBufferSize(64<<20)))
	record := builder.NewRecordBatch()
	fileWriter, err := ipc.NewFileWriter(&file, ipc.WithSchema(record.Schema()), ipc.WithZstd())
	streamWriter := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	testenv.Must(t, errors.Join(err, fileWriter.Write(record), fileWriter.Close(), streamWriter.Write(record), streamWriter.Close()))
	folder := newFolder(t, map[string]string{"d.parquet": pages.String(), "d.arrow": file.String(), "d.arrows": stream.String()})
	const train = "train --l2 1 --iterations 2 --threads 2 --ngrams 1 -o m "
	for _, c := range []struct {
		arguments, want string
		mostMiB         int
	}{
		{"d.parquet --memory 128MiB", `a page of column "note" must be held whole.*raise --memory to \d+MiB.*--ignore`, 128},
		{"d.parquet --memory 128MiB --ignore note", "^<nil>", 128},
		{"d.arrow --memory 128MiB", "d.arrow: a record batch must be held whole", 128},
		{"d.arrows --memory 128MiB", "d.arrows: a record batch must be held whole", 128},
		{"d.parquet --memory 320MiB", "^<nil>", 320},
		{"d.arrow --memory 320MiB", "^<nil>", 320},
	} {
		messages, peak := peakOf(t, folder, train+c.arguments)
		if t.Logf("%s: %d MiB", c.arguments, peak); !regexp.MustCompile(c.want).MatchString(messages) || peak > c.mostMiB {
			t.Errorf("%s took %d MiB, and may take %d:\n%s", c.arguments, peak, c.mostMiB, messages)
		}
	}
}
