package metric

import "slices"

// Name is a metric that is a single number.
type Name struct {
	Key   string // in JSON
	Title string
	Of    func(r *Report) *float64
	// ByModel and ByGroup say that it is a column in a table of models, or of groups of rows.
	ByModel, ByGroup bool
}

// names is in the order in which metrics are shown.
var names = []Name{
	{"log_loss", "log loss", func(r *Report) *float64 { return r.LogLoss }, true, true},
	{"deviance", "deviance", func(r *Report) *float64 { return r.Deviance }, true, true},
	{"huber_loss", "Huber loss", func(r *Report) *float64 { return r.HuberLoss }, true, true},
	{"rmse", "RMSE", func(r *Report) *float64 { return r.RMSE }, true, true},
	{"baseline_loss", "baseline loss", func(r *Report) *float64 { return r.BaselineLoss }, false, true},
	{"auc", "AUC", func(r *Report) *float64 { return r.AUC }, true, true},
	{"average_precision", "average precision", func(r *Report) *float64 { return r.AveragePrecision }, false, true},
	{"accuracy", "accuracy", func(r *Report) *float64 { return r.Accuracy }, true, true},
	{"precision_at_1", "precision at 1", func(r *Report) *float64 { return r.PrecisionAt1 }, true, true},
	{"recall_at_5", "recall at 5", func(r *Report) *float64 { return r.RecallAt5 }, false, true},
	{"f1", "F1", func(r *Report) *float64 { return r.F1 }, true, true},
	{"macro_f1", "macro F1", func(r *Report) *float64 { return r.MacroF1 }, false, false},
	{"precision", "precision", func(r *Report) *float64 { return r.Precision }, true, false},
	{"recall", "recall", func(r *Report) *float64 { return r.Recall }, false, false},
	{"cost", "mean cost", func(r *Report) *float64 { return r.Cost }, false, true},
	{"baseline_cost", "baseline cost", func(r *Report) *float64 { return r.BaselineCost }, false, false},
	{"mae", "MAE", func(r *Report) *float64 { return r.MAE }, true, true},
	{"r2", "R²", func(r *Report) *float64 { return r.R2 }, true, true},
	{"ndcg_at_10", "NDCG at 10", func(r *Report) *float64 { return r.NDCG }, false, false},
	{"hit_rate_at_10", "hit rate at 10", func(r *Report) *float64 { return r.HitRate }, false, false},
	{"mrr", "MRR", func(r *Report) *float64 { return r.MRR }, false, false},
	{"group_auc", "AUC in groups", func(r *Report) *float64 { return r.GroupAUC }, false, false},
	{"mean_label", "mean label", func(r *Report) *float64 { return r.MeanLabel }, false, true},
	{"mean_prediction", "mean prediction", func(r *Report) *float64 { return r.MeanPrediction }, false, true},
}

// Names returns the single numbers that the report has, with its loss first and the baseline of that next.
// The count of rows is not among them.
func (r *Report) Names() (present []Name) {
	for _, name := range names {
		switch name.Of(r) {
		case nil:
		case r.BaselineLoss:
			present = slices.Insert(present, min(1, len(present)), name)
		default:
			present = append(present, name)
		}
	}
	return present
}

// LeadingNames returns the few that compare models.
func (r *Report) LeadingNames() []Name {
	const most = 3
	leading := slices.DeleteFunc(r.Names(), func(name Name) bool { return !name.ByModel })
	return leading[:min(len(leading), most)]
}

// GroupNames returns those that compare groups of rows.
func (r *Report) GroupNames() []Name {
	return slices.DeleteFunc(r.Names(), func(name Name) bool { return !name.ByGroup })
}

// Scalars returns the single numbers by their keys.
func (r Report) Scalars() map[string]float64 {
	scalars := map[string]float64{}
	for _, name := range r.Names() {
		scalars[name.Key] = *name.Of(&r)
	}
	return scalars
}
