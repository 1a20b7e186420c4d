package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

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
train clicks.csv --label clicked --l2 1,2 --cost fn=5 --class-weight 0=2 -o costs.covey
train clicks.csv --label clicked --group site -o groups.covey
train users.csv --label y -o users.covey
train clicks.csv --label clicked --solver online -o online.covey
eval costs.covey clicks.csv --by device
compare costs.covey online.covey clicks.csv --by device --group site
train older.csv --init online.covey -o later.covey
eval two.covey clicks.csv --group site
train clicks.csv --label site --multi-label -o labels.covey
eval labels.covey clicks.csv
eval huber.covey clicks.csv
eval counts.covey clicks.csv
import clicks.csv -o clicks.store
inspect clicks.store --date time=ymd
inspect lists.jsonl
inspect words.csv --timezone Europe/Paris
inspect two.covey
inspect many.covey
inspect huber.covey
inspect net.covey
train clicks.csv --label clicked --model auto --trees 50 --l2 30 -o auto.covey
inspect auto.covey
export two.covey -o weights.csv
train clicks.csv --label clicked --columns site --l2 1 -o site.covey
export site.covey --format onnx -o site.onnx
embed examples/reviews.txt --dim 8 --epochs 1 --sync downpour --engine local --workers 2 -o words.vectors
inspect words.vectors
similar words.vectors good
similar words.vectors good --in examples/reviews.txt
eval words.vectors pairs.txt
eval words.vectors analogies.txt
profile -o loads.csv -- mpirun -np 2 ./app 0
plan cloud --loads examples/cloud/loads.csv --instances examples/cloud/types.csv --deadline 10h --budget 100 -o plan
plan cloud --loads loads.csv --instances burst.csv --burstable
plan cloud --loads examples/cloud/profile.csv --instances sized.csv
version`

// surfaceFolder returns a folder of small inputs.
func surfaceFolder(t *testing.T) string {
	standIns, err := txtar.ParseFile("testdata/profile.txtar") // for mpirun and perf
	testenv.Must(t, err)
	users := "user,x,y\n" // each has a rate of its own, and each row a copy
	for i := range 3000 {
		user := i * 7 % 150
		users += strings.Repeat(fmt.Sprintf("u%d,%v,%t\n", user, float64(i*i%2999)/7, user%2 == 0 != (i%11 == 0)), 2)
	}
	files := map[string]string{
		"users.csv":  users,
		"clicks.csv": strings.Join(strings.SplitAfter(exampleClicks(), "\n")[:300], ""),
		"older.csv": strings.Join(strings.SplitAfter(exampleClicks(), "\n")[:1], "") + strings.Join(slices.DeleteFunc(
			strings.SplitAfter(exampleClicks(), "\n")[1:900], func(line string) bool { return !strings.Contains(line, "news") }), ""),
		"set.txt":       "--l2 1 --cross site:device\n--l2 1 --cross site:absent\n",
		"lists.jsonl":   `{"tags": ["a", "b"]}`,
		"words.csv":     "seen,age\n2024-01-01 10:00,unknown\n,1\n,2\n,3\n,4\n,5\n,6\n,7\n,8\n,9\n,10\n,11\n",
		"pairs.txt":     "good great 9\ngood bad 2\nbad poor 8\n",
		"analogies.txt": ": moods\ngood great bad awful\n",
		"pair.csv":      "name,x,y,z\nbarn,0,0,1\ngate,30,40,2\n",
		"sized.csv":     "name,vCPUs,price,speed,memory,arch\nfast,8,2,1,32GiB,x86_64\nslow,8,1,0.6,8GiB,x86_64\n",
		"burst.csv":     "name,vCPUs,price,speed\nsmall,2 vCPUs for a 2h burst,0.1,1\n",
	}
	for _, file := range standIns.Files {
		files[file.Name] = string(file.Data)
	}
	folder := newFolder(t, files)
	testenv.Must(t, os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../examples")))
	return folder
}

// usersKey matches the keys that are the user's own words: instance types and classes.
var usersKey = regexp.MustCompile(`(\binstances\.|\bprobabilities(?:\[\])?\.|\.p_)[^.]+$`)

// keysOf lists the path and type of all that is in a JSON object, after a prefix. Nulls have no type, and
// are left out.
func keysOf(t *testing.T, prefix string, text []byte) (found []string) {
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
	decodeNumbers(t, text, &object)
	walk("", object)
	return found
}

func TestReleasedJSONKeysStay(t *testing.T) {
	t.Parallel()
	folder, command := surfaceFolder(t), regexp.MustCompile(`^(plan )?\w+`)
	var found []string
	for call := range strings.Lines(strings.TrimSpace(printingCalls)) {
		name := command.FindString(call)
		cmd := coveyIn(t, folder, name+" --json"+call[len(name):])
		cmd.Env = append(cmd.Environ(), "COUNTER=yes", "PATH="+filepath.Join(folder, "bin")+":"+os.Getenv("PATH"))
		found = append(found, keysOf(t, name, outputOf(t, cmd))...)
	}
	testenv.Pin(t, surface+"json.txt", found)
}

func TestTheReleasedHTTPInterfaceStays(t *testing.T) {
	t.Parallel()
	folder := surfaceFolder(t)
	outputOf(t, coveyIn(t, folder, "train clicks.csv --label device --l2 1 -o NAME.covey"))
	s := startServer(t, folder, "NAME.covey")
	found := keysOf(t, "serve", s.printed)
	ask := func(route, body string, status int) []byte {
		answer := s.ask(route, "", body, status)
		found = append(found, route)
		if json.Valid(answer) {
			found = append(found, keysOf(t, route, answer)...)
		}
		return answer
	}
	ask("POST /v1/models/NAME:predict", `{"signature_name": "", "instances": [{"site": "news"}]}`, http.StatusOK)
	ask("POST /v1/models/NAME:predict", `{"instances": [{"age": "old"}]}`, http.StatusBadRequest)
	ask("POST /v1/models/NAME:predict", `{"inputs": {"site": ["news"]}}`, http.StatusOK)
	ask("POST /v1/models/NAME:explain", `{"instances": [{"site": "news", "colour": "red"}]}`, http.StatusOK)
	ask("GET /v1/models", "", http.StatusOK)
	ask("GET /healthz", "", http.StatusOK)
	testenv.Must(t, os.Remove(filepath.Join(folder, "NAME.covey")))
	for s.stderr.Scan() {
		if strings.Contains(s.stderr.Text(), "still serving") {
			break
		}
	}
	ask("GET /v1/models/NAME", "", http.StatusOK)
	for _, metric := range regexp.MustCompile(`(?m)^# TYPE (covey_.*)`).FindAllSubmatch(ask("GET /metrics", "", http.StatusOK), -1) {
		found = append(found, "GET /metrics: "+string(metric[1]))
	}
	testenv.Pin(t, surface+"http.txt", found)
}
