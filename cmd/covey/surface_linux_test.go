package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/covey-ml/covey/internal/testenv"
)

// printingCalls make every command print every key that it has, in the files that surfaceFolder lays out.
const printingCalls = `
train clicks.csv --label clicked --set set.txt --keep-models kept -o two.covey
train clicks.csv --label device --l2 1 --validate clicks.csv -o many.covey
train clicks.csv --label age --loss huber --l2 1 --validate clicks.csv -o huber.covey
train clicks.csv --label age --loss poisson --l2 1 --validate clicks.csv -o counts.covey
train clicks.csv --label clicked --layers 4,tanh --epochs 1 --sync downpour --split 2 --engine local --workers 2 -o net.covey
plan radio pair.csv --lambda 0.5 --sweep -o plan.json
train clicks.csv --label clicked --layers 4 --epochs 1 --sync gossip --engine local --workers 2 --radio plan.json --validate clicks.csv --target-accuracy 0.01 --check-every 1 -o mesh.covey
predict two.covey clicks.csv --explain 1
predict many.covey clicks.csv
predict huber.covey clicks.csv
eval two.covey clicks.csv
eval huber.covey clicks.csv
eval counts.covey clicks.csv
import clicks.csv -o clicks.store
inspect clicks.store --date time=ymd
inspect lists.jsonl
inspect two.covey
inspect many.covey
inspect huber.covey
inspect net.covey
export two.covey -o weights.csv
train clicks.csv --label clicked --columns site --l2 1 -o site.covey
export site.covey --format onnx -o site.onnx
embed examples/reviews.txt --dim 8 --epochs 1 --sync downpour --engine local --workers 2 -o words.vectors
inspect words.vectors
similar words.vectors good
eval words.vectors pairs.txt
eval words.vectors analogies.txt
profile -o loads.csv -- mpirun -np 2 ./app 0
plan cloud --loads examples/cloud/loads.csv --instances examples/cloud/types.csv --deadline 10h --budget 100 -o plan
plan cloud --loads loads.csv --instances burst.csv
version`

// surfaceFolder moves the test to a folder of small inputs, and returns the full path of a list of names.
func surfaceFolder(t *testing.T, list string) string {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	folder := t.TempDir()
	check(os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../examples")))
	clicks, err := os.ReadFile("../../examples/clicks.csv")
	check(err)
	standIns, err := txtar.ParseFile("testdata/profile.txtar") // for mpirun and perf
	check(err)
	list, err = filepath.Abs(surface + list)
	check(err)
	files := map[string]string{
		"clicks.csv":    strings.Join(strings.SplitAfter(string(clicks), "\n")[:300], ""),
		"set.txt":       "--l2 1 --cross site:device\n--l2 1 --cross site:absent\n",
		"lists.jsonl":   `{"tags": ["a", "b"]}`,
		"pairs.txt":     "good great 9\ngood bad 2\nbad poor 8\n",
		"analogies.txt": ": moods\ngood great bad awful\n",
		"pair.csv":      "name,x,y,z\nbarn,0,0,1\ngate,30,40,2\n",
		"burst.csv":     "name,vCPUs,price,speed\nsmall,2 vCPUs for a 2h burst,0.1,1\n",
	}
	for _, file := range standIns.Files {
		files[file.Name] = string(file.Data)
	}
	t.Chdir(folder)
	for name, content := range files {
		check(os.MkdirAll(filepath.Dir(name), 0o700))
		check(os.WriteFile(name, []byte(content), 0o700))
	}
	t.Setenv("PATH", filepath.Join(folder, "bin")+":"+os.Getenv("PATH"))
	t.Setenv("COUNTER", "yes")
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	return list
}

// usersKey matches the keys that are the user's own words: instance types and classes.
var usersKey = regexp.MustCompile(`(\binstances\.|\bprobabilities\.|\.p_)[^.]+$`)

// keysOf lists the path and type of all that is in a JSON object, after a prefix. Nulls have no type, and
// are left out.
func keysOf(t *testing.T, prefix string, r io.Reader) (found []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		kind := ""
		switch v := value.(type) {
		case map[string]any:
			kind = "object"
			for key, member := range v {
				walk(usersKey.ReplaceAllString(path+"."+key, "$1*"), member)
			}
		case []any:
			kind = "list"
			for _, item := range v {
				walk(path+"[]", item)
			}
		case json.Number:
			kind = "number"
		case string:
			kind = "string"
		case bool:
			kind = "bool"
		}
		if kind != "" && path != "" {
			found = append(found, prefix+": "+path[1:]+" "+kind)
		}
	}
	var object map[string]any
	decodeNumbers(t, r, &object)
	walk("", object)
	return found
}

func TestReleasedJSONKeysStay(t *testing.T) {
	list, command := surfaceFolder(t, "json.txt"), regexp.MustCompile(`^(plan )?\w+`)
	var found []string
	for call := range strings.Lines(strings.TrimSpace(printingCalls)) {
		name := command.FindString(call)
		found = append(found, keysOf(t, name, bytes.NewReader(outputOf(t, name+" --json"+call[len(name):])))...)
	}
	testenv.Pin(t, list, found)
}

func TestTheReleasedHTTPInterfaceStays(t *testing.T) {
	list := surfaceFolder(t, "http.txt")
	outputOf(t, "train clicks.csv --label device --l2 1 -o NAME.covey")
	server := exec.CommandContext(t.Context(), "covey", "serve", "NAME.covey", "--listen", "127.0.0.1:0", "--json")
	stdout, err := server.StdoutPipe()
	if err != nil || server.Start() != nil {
		t.Fatal("the server does not start: ", err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	var printed json.RawMessage
	var started struct{ Address string }
	decodeNumbers(t, stdout, &printed)
	decodeNumbers(t, bytes.NewReader(printed), &started)
	found := keysOf(t, "serve", bytes.NewReader(printed))
	ask := func(route, body string, want int) []byte {
		method, path, _ := strings.Cut(route, " ")
		request, _ := http.NewRequestWithContext(t.Context(), method, "http://"+started.Address+path, strings.NewReader(body))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		answer, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != want {
			t.Fatalf("%s: status %d, want %d: %s (%v)", route, response.StatusCode, want, answer, err)
		}
		if found = append(found, route); json.Valid(answer) {
			found = append(found, keysOf(t, route, bytes.NewReader(answer))...)
		}
		return answer
	}
	ask("POST /v1/models/NAME:predict", `{"signature_name": "", "instances": [{"site": "news"}]}`, http.StatusOK)
	ask("POST /v1/models/NAME:predict", `{"instances": [{"age": "old"}]}`, http.StatusBadRequest)
	ask("GET /v1/models", "", http.StatusOK)
	ask("GET /healthz", "", http.StatusOK)
	if err := os.Remove("NAME.covey"); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if bytes.Contains(ask("GET /v1/models/NAME", "", http.StatusOK), []byte("reload_error")) {
			break
		}
	}
	for _, metric := range regexp.MustCompile(`(?m)^# TYPE (covey_.*)`).FindAllSubmatch(ask("GET /metrics", "", http.StatusOK), -1) {
		found = append(found, "GET /metrics: "+string(metric[1]))
	}
	testenv.Pin(t, list, found)
}
