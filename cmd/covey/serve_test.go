//go:build unix

package main

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/covey-ml/covey"
)

// servedFiles returns training files, and JSON rows to score that suit each.
func servedFiles() (files map[string]string, table, images []string) {
	random := rand.New(rand.NewPCG(1, 0))
	var lines, svm strings.Builder
	const count = 60
	pixels, labels := []byte{0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, 4, 0, 0, 0, 4}, []byte{0, 0, 8, 1, 0, 0, 0, count}
	for i := range count {
		row := fmt.Sprintf(`"site": "s%d", "age": %d, "id": %d, "note": "word%d and word%d", "7": %v`, i%3, 20+i%7, 9007199254740990+i%4, i%2, i%5, float64(i%3)/4)
		fmt.Fprintf(&lines, `{"two": %d, "many": "k%d", "number": %v, %s}`+"\n", i%2, i%3, random.NormFloat64(), row)
		fmt.Fprintf(&svm, "%d 7:%d 9:1\n", i%2, 1+i%2)
		var image [4][4]float64
		for j := range 16 {
			shade := byte(random.IntN(2) * random.IntN(256))
			pixels, image[j/4][j%4] = append(pixels, shade), float64(shade)/255
		}
		spelled, _ := json.Marshal(image)
		table, images, labels = append(table, "{"+row+"}"), append(images, `{"pixels": `+string(spelled)+"}"), append(labels, byte(i%3))
	}
	return map[string]string{
		"table.jsonl": lines.String(), "sparse.svm": svm.String(), "train-images-idx3-ubyte": string(pixels), "train-labels-idx1-ubyte": string(labels),
		"rows.jsonl": strings.Join(table, "\n"), "images.jsonl": strings.Join(images, "\n"),
	}, table, images
}

func TestServeAgreesWithPredictAndTheLibrary(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	t.Setenv("COVEY_TOKEN", "s3cret")
	files, table, images := servedFiles()
	for name, content := range files {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const idx = "train-images-idx3-ubyte"
	for _, c := range []struct {
		training, scored string
		rows             []string
	}{
		{"table.jsonl --label two --columns site,age,id --categorical id --l2 1", "rows.jsonl", table},
		{"table.jsonl --label many --columns site,age,note --text note --cross site:age --l2 1", "rows.jsonl", table},
		{"table.jsonl --label number --columns site,age --l2 1", "rows.jsonl", table},
		{"table.jsonl --label two --columns site,age,note --text note --model mlp --epochs 2", "rows.jsonl", table},
		{"table.jsonl --label number --columns site,age --model mlp --epochs 2", "rows.jsonl", table},
		{"sparse.svm --l2 1", "rows.jsonl", table},
		{idx + " --l2 1", "images.jsonl", images},
		{idx + " --model mlp --epochs 2", idx, images},
		{idx + " --layers conv:2x3,relu --epochs 1", idx, images},
	} {
		outputOf(t, "train -o m.covey "+c.training)
		want, err := csv.NewReader(bytes.NewReader(outputOf(t, "predict m.covey "+c.scored))).ReadAll()
		m, loading := covey.Load("m.covey")
		got := askServer(t, `{"instances": [`+strings.Join(c.rows, ",")+"]}")
		if err != nil || loading != nil || len(got) != len(c.rows) || len(want) != len(got)+1 {
			t.Fatalf("%s: %d answers and %d lines: %v, %v", c.training, len(got), len(want), err, loading)
		}
		for i, p := range got {
			var row covey.Row
			decodeNumbers(t, strings.NewReader(c.rows[i]), &row)
			own, err := m.Predict(row)
			cells, number, ownNumber := []string{fmt.Sprint(p.Prediction)}, p.Probability, own.Probability
			if len(m.Classes()) == 0 {
				number, ownNumber = p.Prediction.(json.Number), own.Value
			} else if len(m.Classes()) == 2 {
				cells = append(cells, string(p.Probability))
			}
			for _, class := range m.Classes()[:len(p.Probabilities)] {
				cells = append(cells, string(p.Probabilities[class]))
			}
			if x, _ := number.Float64(); err != nil || x != ownNumber || fmt.Sprint(cells) != fmt.Sprint(want[i+1]) {
				t.Fatalf("%s, row %d: serve gives %v, predict %v, and the library %v, %v", c.training, i, p, want[i+1], own, err)
			}
		}
	}
}

func outputOf(t *testing.T, arguments string) []byte {
	t.Helper()
	var said bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "covey", strings.Fields(arguments)...)
	cmd.Stderr = &said
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", arguments, err, &said)
	}
	return output
}

func decodeNumbers(t *testing.T, r io.Reader, value any) {
	t.Helper()
	d := json.NewDecoder(r)
	d.UseNumber()
	if err := d.Decode(value); err != nil {
		t.Fatal(err)
	}
}

type servedPrediction struct {
	Prediction    any
	Probability   json.Number
	Probabilities map[string]json.Number
}

// askServer starts a server, posts to it without and with the token, and stops it with a signal.
func askServer(t *testing.T, body string) []servedPrediction {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "covey", "serve", "m.covey", "--listen", "127.0.0.1:0", "--json")
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("the server does not start: ", err)
	}
	var started struct{ URL string }
	var answer struct{ Predictions []servedPrediction }
	decodeNumbers(t, stdout, &started)
	for token, want := range map[string]int{"wrong": http.StatusUnauthorized, "s3cret": http.StatusOK} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, started.URL, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("status %d, want %d: %s", response.StatusCode, want, text)
		}
		decodeNumbers(t, bytes.NewReader(text), &answer)
	}
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("the server did not end well: %v", err)
	}
	return answer.Predictions
}
