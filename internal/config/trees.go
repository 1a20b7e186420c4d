package config

import (
	"github.com/covey-ml/covey/internal/algo/tree"
	"github.com/covey-ml/covey/internal/model"
)

// The values of --model that have trees.
const (
	TreesModel = "trees"
	AutoModel  = "auto"
)

var trees = &Learners{[]string{TreesModel, AutoModel}, "is for trees; add --model trees, or drop it"}

// The options of trees, beside --rate.
var (
	Trees = declare(TreeGroup, 0, Option{
		Name: "trees", Help: "grow `N` trees, or N for each of more than two classes", Auto: "chosen by validation",
		For: trees, Range: count, Checkpoint: MayChange,
	})
	Leaves = declare(TreeGroup, 0, Option{
		Name: "leaves", Help: "give a tree `N` leaves at most", Auto: "chosen by validation, or 31 with --trees",
		For: trees, Range: between(2, tree.MaxLeaves),
		Inherit: func(m *model.Model, _ *Values) any {
			if t := treesOf(m); t != nil {
				return unlessZero(t.Predictor.(*model.Trees).Leaves)
			}
			return nil
		},
	})
)

// treesOf returns the part of a model that is trees, or nil.
func treesOf(m *model.Model) *model.Model {
	for _, part := range m.Parts() {
		if part.Predictor.ModelName() == TreesModel {
			return part.Model
		}
	}
	return nil
}

// notForTrees is the rule of an option that shapes the features of other models.
func notForTrees(name string) func(*Values, any) string {
	return func(o *Values, _ any) string {
		return when(ModelName(o) == TreesModel, "--%s changes nothing for trees; drop it", name)
	}
}
