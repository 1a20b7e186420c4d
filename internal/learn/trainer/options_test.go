package trainer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// variation is how to vary an option, and what users expect of it. An option with a switch, a number
// or choices needs one only if it depends on others.
type variation struct {
	value   string
	needs   flags
	keeps   bool // a model passes it on through --init
	drops   bool // it passes on another value, and not this one
	perNode bool // the nodes of a mesh may differ in it
	resumes bool // a job may resume with another value, to another result
}

func variations(t *testing.T, in ingest.Input) map[string]variation {
	const gossip, downpour = "model=mlp sync=gossip", "model=mlp sync=downpour"
	return map[string]variation{
		"label": {value: "other", keeps: true}, "positive": {value: "0", keeps: true}, "weight": {value: "w", keeps: true},
		"class-weight": {value: "1=3", keeps: true}, "threshold": {value: "0.3", keeps: true}, "loss": {value: "exp", keeps: true},
		"cost":    {value: "fn=3", keeps: true},
		"columns": {value: "x,town", keeps: true}, "ignore": {value: "town", keeps: true}, "cross": {value: "town:x", keeps: true},
		"categorical": {value: "x", keeps: true}, "numeric": {value: "day", keeps: true},
		"text": {value: "town", keeps: true}, "date": {value: "day=unix", keeps: true},
		"timezone": {value: "Asia/Tokyo", needs: "date=day=unix", keeps: true},
		"bins":     {keeps: true}, "ngrams": {value: "1", keeps: true}, "min-count": {value: "30", keeps: true},
		"chars": {value: "2-3", keeps: true}, "multi-label": {needs: "l2=", keeps: true},
		"l1": {value: "0.5", keeps: true}, "l2": {value: "7", keeps: true}, "no-intercept": {keeps: true},
		"solver": {needs: "l1=1 l2=", drops: true}, "model": {value: "mlp", needs: "l2=", keeps: true},
		"leaves": {value: "3", keeps: true}, "factors": {value: "3", needs: "model=fm", keeps: true},
		"layers": {value: "3,tanh", keeps: true}, "optimizer": {value: "adagrad", keeps: true},
		"rate": {value: "0.03", keeps: true}, "batch": {keeps: true}, "momentum": {value: "0.5", needs: "optimizer=sgd"},
		"vectors": {value: writeFile(t, "words.txt", "good 1 0\nbad 0 1\n"), keeps: true},
		"set":     {value: writeFile(t, "set", "--l2 3\n--l2 4\n")},
		"init":    {value: saveModel(t, train(t, 1, in, "model=mlp epochs=1")), needs: "model=mlp"},
		"time":    {value: "day", needs: "time=x half-life=1e5", keeps: true}, "group": {value: "x"},
		"half-life": {value: "1e5", needs: "time=day", keeps: true},
		"validate":  {value: writeFile(t, "test.csv", optionRows(40)), perNode: true},

		"sync": {needs: "model=mlp"}, "split": {value: "1", needs: "model=mlp"},
		"fetch-every": {needs: downpour, resumes: true}, "push-every": {needs: downpour, resumes: true},
		"topology": {value: "ring", needs: gossip}, "radio": {value: writeFile(t, "plan", "a plan"), needs: gossip},
		"update": {needs: gossip}, "agree": {needs: gossip}, "compress": {needs: gossip},
		"target-accuracy": {value: "0.9", needs: gossip}, "check-every": {needs: gossip + " target-accuracy=0.9"},

		"checkpoint": {value: t.TempDir(), perNode: true}, "keep-models": {value: "kept"},
		"checkpoint-rows": {value: "50", needs: flags("solver=online checkpoint=" + t.TempDir()), perNode: true},
		"resume":          {needs: flags("checkpoint=" + t.TempDir()), perNode: true},
		"input-format":    {value: "csv", perNode: true}, "header": {perNode: true}, "no-header": {value: "false", perNode: true},
		"delimiter": {value: ",", perNode: true}, "decimal": {value: "point", perNode: true},
		"encoding": {value: "latin1", perNode: true}, "sheet": {value: "2", perNode: true}, "skip-bad-rows": {perNode: true},
		"image-size": {value: "8"},
		"label-from": {value: "name", needs: gossip}, // alone it would need a file for each class
	}
}

// ofTrees has the options that are tried with trees too.
var ofTrees = strings.Fields("trees leaves rate seed label weight class-weight loss ignore min-count half-life holdout validate")

func optionRows(rows int) string {
	text := "label,other,w,x,town,day,note\n"
	for i := range rows {
		text += fmt.Sprintf("%d,%d,%d,%d,t%d,%d,%s is the word for it %d\n",
			(i%3+i%7)%2, i%2, 1+i%3, i%7*i%11, i%3, 1_700_000_000+i%9*90_000, []string{"good", "bad"}[i%5%2], i%4)
	}
	return text
}

// otherValue returns one that is not the default.
func otherValue(t *testing.T, option *config.Option) string {
	switch value := option.Value(new(config.Values)).(type) {
	case bool:
		return fmt.Sprint(!value)
	case int:
		return fmt.Sprint(value + 1)
	case uint64:
		return fmt.Sprint(value + 1)
	case float64:
		return fmt.Sprint(value/2 + 0.1)
	}
	if len(option.Choices) < 2 {
		t.Fatal("the test needs a value for this option")
	}
	return option.Choices[1]
}

func TestEveryOptionReachesCheckpointsInitAndMeshes(t *testing.T) {
	skipIfShort(t)
	path := writeFile(t, "rows.csv", optionRows(120))
	all := variations(t, fromFiles(path))
	fit := func(o flags) (*learn.Result, error) {
		return tryTrain(t.Context(), run.Runtime{Threads: 1}, config.Input(configtest.Train(string(o)), []string{path}), o)
	}
	for _, option := range config.TrainOptions() {
		v := all[option.Name]
		t.Run(option.Name, func(t *testing.T) {
			if v.value == "" {
				v.value = otherValue(t, option)
			}
			change := flags(" " + option.Name + "=" + v.value)
			checked := 0
			for _, learner := range []flags{"l2=1 ", "model=mlp epochs=2 ", "model=mlp epochs=2 sync=gossip ", "model=trees trees=3 "} {
				base := learner + v.needs
				job := jobOf(t.Context(), fromFiles(path), base+change)
				if trainer.Check(&job) != nil || configtest.Train(string(base)).Check() != nil {
					continue // the option is for another learner
				}
				if strings.Contains(string(learner), "trees") && !slices.Contains(ofTrees, option.Name) {
					continue
				}
				checked++
				if config.Sync.Get(job.Options) == config.Gossip {
					checkAgreement(t, option, path, base, change, v.perNode)
				}
				if strings.Contains(string(base), "gossip") || option == config.Resume.Option {
					continue
				}
				want, err := fit(base + change)
				testenv.Must(t, err)
				if option != config.Checkpoint.Option && !v.resumes {
					checkResume(t, fit, base, change, want)
				}
				if v.keeps || option.Inherit != nil && !v.drops {
					checkInherited(t, fit, base, change, want)
				}
			}
			if checked == 0 {
				t.Error("no learner takes the option")
			}
		})
	}
}

// checkResume wants a checkpoint from before a change to be refused, or else to make no difference.
func checkResume(t *testing.T, fit func(flags) (*learn.Result, error), base, change flags, want *learn.Result) {
	saved := base.with("checkpoint=%s", t.TempDir())
	_, err := fit(saved)
	testenv.Must(t, err)
	got, err := fit(saved + " resume" + change)
	if err == nil {
		wantSameModel(t, "resumed with "+string(base), got, want)
	} else if !strings.Contains(err.Error(), "other data or options") {
		t.Errorf("resumed with %s: %v", base, err)
	}
}

// checkInherited wants training from a model to go on as it began, and the same if the option is repeated.
func checkInherited(t *testing.T, fit func(flags) (*learn.Result, error), base, change flags, prior *learn.Result) {
	further := base.with("model= l2= date= time= init=%s", saveModel(t, prior))
	got, err := fit(further)
	testenv.Must(t, err)
	settings := func(m *model.Model) any {
		how := m.Training
		how.Iterations, how.Objective, how.Converged = 0, 0, false
		var terms []string
		for _, term := range m.Pipeline.Terms {
			terms = append(terms, m.Pipeline.Title(term))
		}
		if trees, ok := m.Predictor.(*model.Trees); ok { // which grow in number, and may read more terms
			return []any{how, m.Label, m.Loss, m.Threshold, m.Layout, m.Pipeline.Columns, trees.Leaves}
		}
		return []any{how, m.Label, m.Loss, m.Threshold, m.Layout, m.Pipeline.Columns, terms, m.Predictor.ModelName(), m.Parameters()}
	}
	if difference := firstDifference(settings(got.Model), settings(prior.Model)); difference != "" {
		t.Errorf("--init after %s: %s", base, difference)
	}
	repeated, err := fit(base.with("init=%s", saveModel(t, prior)) + change)
	if err == nil {
		wantSameModel(t, "--init with the option again", repeated, got)
	} else if !strings.Contains(err.Error(), "stay as they are") {
		t.Errorf("--init with the option again: %v", err)
	}
}

// checkAgreement wants a mesh in which one node has the change to be refused, unless nodes may differ in it.
func checkAgreement(t *testing.T, option *config.Option, path string, base, change flags, perNode bool) {
	if option.IsDefault(configtest.Train(string(change))) && !perNode || strings.Contains(string(base), string(change[1:])) {
		return // nothing differs
	}
	in := fromFiles(path)
	for rank, n := range tryMesh(t, slices.Repeat([]ingest.Input{in}, 4), base, nil, func(rank int, job *learn.Job) {
		if rank == 1 {
			job.Options = configtest.Train(string(base + change))
			job.Input = config.Input(job.Options, in.Paths)
		}
	}) {
		if refused := n.err != nil && strings.Contains(n.err.Error(), "rank 1 has"); perNode && n.err != nil || !perNode && !refused {
			t.Errorf("rank %d of a mesh: %v", rank, n.err)
		}
	}
}
