package trainer_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

// tastes returns rows in which a user likes the items of its own kind, and nothing else tells anything.
func tastes(rows int, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	text := []byte("y,stars,kind,user,item,site\n")
	for range rows {
		user, item := random.IntN(60), random.IntN(90)
		likes := (user%2 == item%2) != (random.IntN(10) == 0)
		stars := random.Float64()
		if likes {
			stars += 3
		}
		text = fmt.Appendf(text, "%t,%g,k%d,u%d,i%d,s%d\n", likes, stars, (user+item)%3, user, item, random.IntN(4))
	}
	return string(text)
}

const onTastes flags = "model=fm columns=user,item,site label=y"

func TestAFactorisationMachineFindsWhatOnlyPairsTell(t *testing.T) {
	in, test := fromFiles(writeFile(t, "train.csv", tastes(4000, 1))), writeFile(t, "test.csv", tastes(2000, 2))
	for _, c := range fewIfShort(1, []struct {
		o      flags
		metric string
		least  float64
	}{
		{"", "accuracy", 0.87}, // 0.9 is the best possible
		{"factors=4 layers=8,relu", "accuracy", 0.87},
		{"columns=user,item", "accuracy", 0.87},
		{"label=stars", "r2", 0.55}, // and 0.62 here
		{"label=kind", "accuracy", 0.95},
		{"optimizer=adam rate=0.01", "accuracy", 0.87},
	}) {
		m := train(t, 2, in, onTastes.with("%s", c.o)).Model
		if got := evaluateOn(t, m, test)[c.metric]; got < c.least || m.Predictor.ModelName() != "fm" {
			t.Errorf("%s: %s is %g, want at least %g", c.o, c.metric, got, c.least)
		}
	}
}

func TestFeaturesOfOneSparseColumnInteract(t *testing.T) {
	asLIBSVM := func(rows int, seed uint64) string {
		pattern := regexp.MustCompile(`(?m)^(true|false),.*,u(\d+),i(\d+),.*$`)
		_, text, _ := strings.Cut(pattern.ReplaceAllString(tastes(rows, seed), "$1 $2:1 100$3:1"), "\n")
		return writeFile(t, "rows.svm", strings.NewReplacer("true", "1", "false", "-1").Replace(text))
	}
	m := train(t, 1, fromFiles(asLIBSVM(4000, 1)), "model=fm").Model
	if got := evaluateOn(t, m, asLIBSVM(2000, 2))["accuracy"]; got < 0.87 {
		t.Errorf("the accuracy is %g", got)
	}
}

func TestValidationChoosesWhetherPairsHaveWeights(t *testing.T) {
	r, messages := run.Listen(run.Runtime{Threads: 1})
	trained, err := tryTrain(t.Context(), r, fromFiles(writeFile(t, "train.csv", tastes(2500, 1))), onTastes)
	testenv.Must(t, err)
	var with, without float64
	for _, note := range messages().Notes {
		_, _ = fmt.Sscanf(note, "the validation loss is %g with a weight for each pair of fields, and %g without", &with, &without)
	}
	wantClose(t, "the validation loss", *trained.Validation.LogLoss, min(with, without), 1e-3)
	if pairs := network(trained.Model).Machine.Pairs; pairs != (with < without) {
		t.Errorf("weights for pairs: %v, with losses of %g and %g", pairs, with, without)
	}
}

func TestAFactorisationMachineLearnsOnWorkersAndMeshes(t *testing.T) {
	skipIfShort(t)
	path, test := writeFile(t, "train.csv", tastes(6000, 1)), writeFile(t, "test.csv", tastes(2000, 2))
	o := onTastes + " factors=7 epochs=12"
	models := map[flags]*model.Model{}
	for _, how := range []flags{"", "sync=downpour", "sync=downpour split=2 layers=4,relu"} {
		models[how] = trainTogether(t, sharingFiles(4, path), o.with("%s", how)).Model
	}
	nodes := trainMesh(t, filesOf(t, tastes(3000, 3), tastes(3000, 4)), o+" sync=gossip")
	models["gossip"] = nodes[0].Model
	for how, m := range models {
		if got := evaluateOn(t, m, test)["accuracy"]; got < 0.87 {
			t.Errorf("%s: the accuracy is %g", how, got)
		}
	}
}

func TestAnyGroupTakesOneMachinesStepsWithAFactorisationMachine(t *testing.T) {
	path := writeFile(t, "rows.jsonl", jsonLines(t, mixedRows(500, 1)))
	o := predicting("class", "w") + " model=fm factors=5 layers=6,tanh batch=1000 epochs=4"
	want := train(t, 1, fromFiles(path), o)
	for _, c := range [][2]int{{3, 1}, {3, 3}, {4, 2}} {
		got := trainTogether(t, sharingFiles(c[0], path), o.with("split=%d", c[1]))
		wantCloseNets(t, fmt.Sprint(c), got, want, 1e-3)
		wantClose(t, "the validation loss", *got.Validation.LogLoss, *want.Validation.LogLoss, 1e-4)
		wantClose(t, "an importance", slices.Max(got.Model.Importance), slices.Max(want.Model.Importance), 0.2)
	}
}

func TestAModelThatIsStreamedFromItsShardsIsTheWholeOne(t *testing.T) {
	path := writeFile(t, "train.csv", tastes(600, 1))
	for _, how := range []flags{"sync=downpour", "split=2", "sync=downpour split=2"} {
		o := onTastes.with("factors=3 layers=4,relu epochs=2 %s", how)
		want, file := trainTogether(t, sharingFiles(4, path), o), filepath.Join(t.TempDir(), "model")
		var ranks errgroup.Group
		for rank, group := range scheduledRanks(4) {
			ranks.Go(func() error {
				r := run.Runtime{Threads: 1 + rank%2, Ranks: group, Files: run.DirectFiles{}}
				job := jobOf(t.Context(), sharingFiles(1, path)[0], o)
				job.Streams = true
				got, err := trainer.Train(t.Context(), r, job)
				if err != nil {
					return err
				}
				if network(got.Model).Parameters != nil || got.Model.Nonzero() != want.Model.Nonzero() {
					t.Errorf("%s: rank %d has parameters, or counts %d", how, rank, got.Model.Nonzero())
				}
				return got.Save(t.Context(), r, file)
			})
		}
		testenv.Must(t, ranks.Wait())
		if got, err := os.ReadFile(file); err != nil || !bytes.Equal(got, modelBytes(t, want.Model)) {
			t.Errorf("%s: the file differs; %v", how, err)
		}
	}
}

// One rank needs the table three times over: for the parameters, the best ones and Adagrad's sums.
func TestDownpourTrainsATableThatOneRanksBudgetRefuses(t *testing.T) {
	skipIfShort(t)
	const budget = 160 << 20
	path := writeFile(t, "rows.svm", strings.Join(wideRows(12_000, 40_000, 4, 1), ""))
	const o = "layers=embed:400 sync=downpour epochs=1 min-count=1 batch=16"
	_, err := tryTrain(t.Context(), run.Runtime{Threads: 1, Memory: budget}, fromFiles(path), o)
	if _, tooLarge := errors.AsType[*run.BudgetError](err); !tooLarge {
		t.Fatalf("one rank: %v", err)
	}
	ranks, ctx := errgroup.WithContext(t.Context())
	for _, group := range comm.InMemory(4) {
		ranks.Go(func() error {
			job := jobOf(ctx, sharingFiles(1, path)[0], o)
			job.Streams = true
			_, err := trainer.Train(ctx, run.Runtime{Threads: 1, Memory: budget, Ranks: group}, job)
			return err
		})
	}
	testenv.Must(t, ranks.Wait())
}

func TestManyDownpourWorkersLearnAShortJobAsOneDoes(t *testing.T) {
	skipIfShort(t)
	path, test := writeFile(t, "train.csv", tastes(6000, 1)), writeFile(t, "test.csv", tastes(2000, 2))
	o := onTastes + " factors=7 epochs=3 patience=0 sync=downpour"
	want := evaluateOn(t, train(t, 1, fromFiles(path), o).Model, test)["log_loss"]
	trained := trainTogether(t, sharingFiles(16, path), o)
	if got := evaluateOn(t, trained.Model, test)["log_loss"]; got > 1.05*want || want > 0.6 {
		t.Errorf("the loss is %g, and %g on one worker; %+v", got, want, trained.Sync.DownpourResult)
	}
}

func TestAutoTriesAFactorisationMachineOnColumnsOfIDs(t *testing.T) {
	skipIfShort(t)
	path, test := writeFile(t, "train.csv", tastes(5200, 1)), writeFile(t, "test.csv", tastes(2000, 2))
	o := onTastes + " model=auto trees=5 l2=1 cross=none"
	tried := func(r *learn.Result) bool {
		return slices.ContainsFunc(r.Parts, func(p learn.Part) bool { return p.Name == "fm" })
	}
	want := train(t, 1, fromFiles(path), o)
	scores := evaluateOn(t, want.Model, test)
	if !tried(want) || scores["accuracy"] < 0.87 || !want.Model.CanExplain() {
		t.Errorf("the parts %v have the accuracy %g", want.Parts, scores["accuracy"])
	}
	wantClose(t, "the validation loss", *want.Validation.LogLoss, scores["log_loss"], 0.2)
	wantSameOnRanks(t, sharingFiles(3, path), o, want)
	if tried(train(t, 1, fromFiles(path), o+" columns=user,site,stars")) {
		t.Error("one column of ids has a factorisation machine")
	}

	linear := train(t, 1, fromFiles(path), onTastes+" model=linear l2=1").Model
	machine := want.Model.Parts()[0].Model
	blend := &learn.Result{Model: model.NewBlend([]model.Part{{Model: machine, Weight: 0.9}, {Model: linear, Weight: 0.1}})}
	further := train(t, 1, fromFiles(path), flags("l2=1 init="+saveModel(t, blend)))
	if got := evaluateOn(t, further.Model, test)["accuracy"]; got < 0.87 || len(further.Model.Parts()) != 2 {
		t.Errorf("after --init the accuracy is %g, and the parts are %v", got, further.Parts)
	}
}
