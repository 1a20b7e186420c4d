package config

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/algo/nn"
	"github.com/covey-ml/covey/internal/algo/solver"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/feature/holdout"
	"github.com/covey-ml/covey/internal/model"
)

// The groups of options.
var (
	GlobalGroup  = &Group{} // of every command
	GeneralGroup = &Group{}
	ColumnGroup  = &Group{Title: "Columns"}
	FeatureGroup = &Group{Title: "Features"}
	LinearGroup  = &Group{Title: "Linear models"}
	TreeGroup    = &Group{Title: "Trees"}
	NetGroup     = &Group{Title: "Nets"}
	RunGroup     = &Group{Title: "Run"}
	SyncGroup    = &Group{Title: "Cluster"}
	MeshGroup    = &Group{Title: "Mesh"}
	ReadingGroup = &Group{Title: "Reading"}

	EmbedGroup     = &Group{}
	EmbedSyncGroup = &Group{Title: "Cluster"}
)

// TrainGroups has the options of train, in the order of its help.
var TrainGroups = []*Group{GeneralGroup, ColumnGroup, FeatureGroup, LinearGroup, TreeGroup, NetGroup, RunGroup, SyncGroup, MeshGroup, ReadingGroup}

// TrainOptions returns the options of train.
func TrainOptions() []*Option {
	options := slices.Clone(GlobalGroup.Options)
	for _, group := range TrainGroups {
		options = append(options, group.Options...)
	}
	return options
}

// The values of --model.
const (
	LinearModel = "linear"
	MLP         = "mlp"
	CNN         = "cnn"
	FM          = "fm"
)

var (
	linear = &Learners{[]string{LinearModel, AutoModel},
		"is for linear models; a net takes --epochs, --rate and dropout in --layers, and trees take --trees and --leaves"}
	linearAlone = &Learners{[]string{LinearModel}, linear.Advice}
	stepped     = &Learners{slices.Concat(nets.Models, trees.Models), "is for nets and trees; add --model mlp or --model trees, or drop it"}
	nets        = &Learners{[]string{MLP, CNN, FM}, "is for nets; add --model mlp, or drop it"}
)

// ModelName returns the value of --model that the options give or imply, or "" while that awaits --init.
func ModelName(o *Values) string {
	switch {
	case Model.Given(o) || Model.Inherited(o):
		return Model.Get(o)
	case Lookup("layers").Given(o) || Lookup("vectors").Given(o):
		return MLP
	case o.awaitsPrior():
		return ""
	}
	return Model.Get(o)
}

// The options of every learner.
var (
	Seed = declare(GlobalGroup, uint64(1), Option{
		Name: "seed", Help: "seed the hold-out, the order of training and first weights with `N`",
	})
	Model = declare(GeneralGroup, LinearModel, Option{
		Name: "model", Help: "the `KIND` of model", Choices: []string{LinearModel, TreesModel, AutoModel, MLP, CNN, FM},
		Checkpoint: ByEffect, FixedInNets: true,
		Inherit: func(m *model.Model, _ *Values) any { return m.Predictor.ModelName() },
	})
	Loss = declare(GeneralGroup, loss.Kind(""), Option{
		Name: "loss", Help: "the `LOSS`", Auto: "from the label", Choices: names(loss.Kinds...), Checkpoint: ByEffect,
		Inherit: func(m *model.Model, o *Values) any {
			return only(keepsLabel(m, o) && keepsTask(m, o) && !m.Label.Several, m.Loss.Kind.Flag())
		},
	})
	Threshold = declare(GeneralGroup, 0.5, Option{
		Name: "threshold", Help: "predict the positive class from probability `P` up", Range: between(0, 1), Checkpoint: ByEffect,
		Inherit: func(m *model.Model, o *Values) any { return only(KeepsTwoClasses(m, o) && !Cost.Given(o), m.Threshold) },
	})
	Cost = declare(GeneralGroup, map[string]float64(nil), Option{
		Name: "cost", Help: "choose the threshold by the `COSTS` of a false negative and a false positive, such as fn=50,fp=1",
		Parse: parseCosts, Range: between(1e-9, 1e9), Rule: checkCosts, Inherit: inheritCosts, Checkpoint: ByEffect,
	})
	Validate = declare(RunGroup, []string(nil), Option{
		Name: "validate", Help: "validate on `DATA`, which is never trained on, instead of a hold-out", Parse: parsePaths,
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	Holdout = declare(RunGroup, holdout.Method(""), Option{
		Name: "holdout", Help: "validate on `WHICH` rows", Auto: "the last if they are in time order",
		Choices: names(holdout.Random, holdout.Last), Rule: withoutValidate("holdout"), Checkpoint: ByEffect,
	})
	Time = declare(RunGroup, "", Option{
		Name: "time", Help: "the `COLUMN` that says which rows are the latest, to hold them out and for --half-life",
		Auto: "detected", Checkpoint: ByEffect,
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(m.Training.Time) },
	})
	GroupColumn = declare(RunGroup, "", Option{
		Name: "group", Help: "keep the rows that agree in `COLUMN` on one side of the hold-out",
		Auto: "detected", Rule: withoutValidate("group"), Checkpoint: ByEffect,
	})
	HalfLife = declare(RunGroup, "", Option{
		Name: "half-life", Help: "halve a row's weight with every `TIME` of age, such as 12h or 30d",
		Rule: func(_ *Values, value any) string {
			_, err := holdout.ParseHalfLife(value.(string))
			return when(err != nil, "--half-life: %v", err)
		},
		Checkpoint: ByEffect,
		Inherit:    func(m *model.Model, _ *Values) any { return unlessZero(m.Training.HalfLife) },
	})
	Init = declare(RunGroup, "", Option{
		Name:       "init",
		Help:       "start from `MODEL`'s weights and settings; for an exact solver this only speeds convergence, and --solver online remembers its rows",
		Checkpoint: ByEffect, Agreement: SameContent,
		Rule: func(o *Values, value any) string {
			folder := ingest.Identity(filepath.Dir(value.(string)))
			return when(Checkpoint.Given(o) && folder == ingest.Identity(filepath.Clean(Checkpoint.Get(o))),
				"--init lies in the folder of --checkpoint, which training clears; copy the model elsewhere, or name another folder")
		},
	})
	Checkpoint = declare(RunGroup, "", Option{
		Name: "checkpoint", Help: "keep usable results and the state of training in `FOLDER`, after each iteration or epoch",
		Checkpoint: MayChange, Agreement: PerNode,
	})
	CheckpointRows = declare(RunGroup, 0, Option{
		Name: "checkpoint-rows", Help: "under --solver online, save a checkpoint every `N` rows",
		Auto: "1,000,000, and more for many features", For: linear, Range: count, Checkpoint: MayChange, Agreement: PerNode,
		Rule: func(o *Values, _ any) string {
			return when(!Checkpoint.Given(o) || !IsOnline(o) && !o.awaitsPrior(), "--checkpoint-rows needs --checkpoint and --solver online")
		},
	})
	Resume = declare(RunGroup, false, Option{
		Name: "resume", Help: "continue from --checkpoint", Checkpoint: MayChange, Agreement: PerNode,
		Rule: func(o *Values, value any) string {
			return when(value.(bool) && !Checkpoint.Given(o), "--resume needs --checkpoint")
		},
	})
)

func withoutValidate(name string) func(*Values, any) string {
	return func(o *Values, _ any) string {
		return when(Lookup("validate").Given(o), "--%s shapes the hold-out, which --validate replaces; drop one", name)
	}
}

func names[T ~string](values ...T) (list []string) {
	for _, value := range values {
		list = append(list, string(value))
	}
	return list
}

// Online is the value of --solver for one pass in row order.
const Online solver.Method = "online"

// IsOnline reports whether a linear model is to be fitted that way.
func IsOnline(o *Values) bool { return Lookup("solver").Value(o) == Online }

// DefaultTolerance is that of --tolerance.
const DefaultTolerance = 5e-3

// The options of linear models.
var (
	L1 = declare(LinearGroup, []float64(nil), Option{
		Name: "l1", Help: "the L1 penalty, LIBLINEAR's 1/C; a `LIST` trains a model for each", For: linear, Range: notNegative,
		Inherit: func(m *model.Model, o *Values) any { return only(keepsPenalty(m, o), []float64{m.Training.L1}) },
	})
	L2 = declare(LinearGroup, []float64(nil), Option{
		Name: "l2", Help: "the L2 penalty; a `LIST` trains a model for each", For: linear, Range: notNegative,
		Inherit: func(m *model.Model, o *Values) any { return only(keepsPenalty(m, o), []float64{m.Training.L2}) },
	})
	NoIntercept = declare(LinearGroup, false, Option{
		Name: "no-intercept", Help: "fit no intercept", For: linear,
		Inherit: func(m *model.Model, _ *Values) any { return m.Training.NoIntercept },
	})
	Solver = declare(LinearGroup, solver.Newton, Option{
		Name: "solver", Help: "the `SOLVER`", Choices: names(solver.Newton, solver.Boost, solver.Boom, Online), For: linear,
		Inherit: func(m *model.Model, _ *Values) any { return only(m.Training.Solver == string(Online), Online) },
		Rule: func(o *Values, value any) string {
			name := ModelName(o)
			return when(value == Online && name != "" && name != LinearModel, "--solver online is for --model linear; drop one of them")
		},
	})
	Iterations = declare(LinearGroup, 1000, Option{
		Name: "iterations", Help: "stop after `N` iterations at most", For: linear, Range: count, Checkpoint: MayChange,
	})
	Tolerance = declare(LinearGroup, DefaultTolerance, Option{
		Name: "tolerance", Help: "stop when the scaled subgradient is under `X`", For: linear, Range: notNegative,
	})
	Set = declare(LinearGroup, "", Option{
		Name: "set", Help: "train the models of `FILE`, which has a line of flags for each, and save the best",
		For: linearAlone, Checkpoint: ByEffect, Agreement: SameContent,
	})
	KeepModels = declare(LinearGroup, "", Option{
		Name: "keep-models", Help: "save every model of a set in `FOLDER`", For: linearAlone, Checkpoint: MayChange, Agreement: PerNode,
	})
)

// DefaultRates has each optimiser's learning rate.
var DefaultRates = map[nn.Method]float64{nn.Adam: 0.001, nn.Adagrad: 0.02, nn.SGD: 0.01}

// DefaultOptimizers has the optimiser for each value of --sync. Under gossip, Adam and Adagrad would
// make all nodes' steps alike in length, so that nodes with different classes no longer pull towards
// the same optimum.
var DefaultOptimizers = map[string]nn.Method{AllReduce: nn.Adam, Downpour: nn.Adagrad, Gossip: nn.SGD}

// OptimizerOf returns a net's optimiser.
func OptimizerOf(o *Values) nn.Method {
	if ModelName(o) == FM {
		return Optimizer.Or(o, nn.Adagrad)
	}
	return Optimizer.Or(o, DefaultOptimizers[Sync.Get(o)])
}

// The options of nets.
var (
	Layers = declare(NetGroup, "", Option{
		Name: "layers", Help: "a net's hidden layers, as a `SPEC` such as conv:32x3,relu,pool:2,dense:128,relu,dropout:0.3",
		For: nets, Checkpoint: ByEffect, FixedInNets: true,
	})
	Factors = declare(NetGroup, 0, Option{
		Name: "factors", Help: "give each value `K` factors under --model fm", Auto: "15, and up to 63 for a few columns",
		For: &Learners{[]string{FM}, "needs --model fm"}, Range: between(1, 1024), Checkpoint: ByEffect, FixedInNets: true,
	})
	Vectors = declare(NetGroup, "", Option{
		Name: "vectors", Help: "start a net's words from the word vectors in `FILE`",
		For: nets, Checkpoint: ByEffect, Agreement: SameContent, FixedInNets: true,
		Rule: func(o *Values, _ any) string {
			return when(ModelName(o) == CNN || ModelName(o) == FM, "--vectors needs --model mlp")
		},
	})
	Epochs = declare(NetGroup, 0, Option{
		Name: "epochs", Help: "stop a net after `N` passes at most", Auto: "20, and more for little data",
		For: nets, OnMesh: true, Range: count, Checkpoint: MayChange,
	})
	Batch = declare(NetGroup, 64, Option{
		Name: "batch", Help: "take a step for every `N` rows", Auto: "64, or 256 for large tables and texts",
		For: nets, OnMesh: true, Range: between(1, 1<<20),
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(m.Training.Batch) },
	})
	Optimizer = declare(NetGroup, nn.Method(""), Option{
		Name: "optimizer", Help: "a net's `OPTIMIZER`", Auto: "adam; adagrad for fm and under downpour, and sgd under gossip",
		Choices: names(nn.SGD, nn.Adagrad, nn.Adam), For: nets,
		Inherit: func(m *model.Model, o *Values) any { return only(keepsOptimizer(m, o), nn.Method(m.Training.Solver)) },
	})
	Rate = declare(NetGroup, 0.0, Option{
		Name: "rate", Help: "the learning `RATE` of a net or of trees", For: stepped, OnMesh: true, Range: positive,
		Auto: fmt.Sprintf("%g for sgd, %g for adagrad, %g for adam; for trees, by the data",
			DefaultRates[nn.SGD], DefaultRates[nn.Adagrad], DefaultRates[nn.Adam]),
		Inherit: func(m *model.Model, o *Values) any {
			if t := treesOf(m); t != nil {
				return unlessZero(t.Training.Rate)
			}
			return only(keepsOptimizer(m, o) && m.Training.Rate > 0, m.Training.Rate)
		},
	})
	Momentum = declare(NetGroup, 0.9, Option{
		Name: "momentum", Help: "the `SHARE` of sgd's last step that it keeps", For: nets, OnMesh: true,
		Range: Range{"be from 0 to under 1", func(x float64) bool { return x >= 0 && x < 1 }},
		Rule: func(o *Values, _ any) string {
			return when(OptimizerOf(o) != nn.SGD && !o.awaitsPrior(), "--momentum needs --optimizer sgd")
		},
	})
	Patience = declare(NetGroup, 0, Option{
		Name: "patience", Help: "stop a net after `N` epochs without gain in validation; 0 holds no rows out and keeps the last epoch",
		Auto: "3, and more for little data", For: nets, OnMesh: true, Range: notNegative,
	})
)
