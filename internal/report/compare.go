package report

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Comparison is a run of compare.
type Comparison struct {
	*score.Comparison
	run.Messages
	Models [2]*model.Model // the old and the new
	Paths  [2]string
	Data   []string
	Column string // of --by
}

// Signed formats a difference.
func Signed(x float64) string {
	if math.Abs(x) >= 100 && math.Abs(x) < 1e15 {
		return fmt.Sprintf("%+.0f", x)
	}
	if x == 0 {
		return "0"
	}
	return fmt.Sprintf("%+.3g", x)
}

// Interval formats that of a difference, which may be nil.
func Interval(ends *[2]float64) string {
	if ends == nil {
		return "-"
	}
	return Signed(ends[0]) + " to " + Signed(ends[1])
}

// Conclusion says what the deciding metric shows.
func (c Comparison) Conclusion() string {
	d := c.Deciding(c.Differences)
	if d == nil || d.Interval == nil {
		return fmt.Sprintf("these rows give no interval for %s, so they cannot tell whether %s is worse", c.Metric, c.Paths[1])
	}
	verdict := map[metric.Verdict]string{
		metric.Better: "is better than", metric.Worse: "is worse than", metric.Unclear: "does not differ significantly from",
	}[d.Verdict]
	return fmt.Sprintf("by %s (--metric), %s %s %s: %s, with a 95%% interval of %s",
		d.Title, c.Paths[1], verdict, c.Paths[0], Signed(d.Difference), Interval(d.Interval))
}

// Page returns the run's report.
func (c Comparison) Page() *Page {
	p := &Page{Command: "compare", Title: baseName(c.Paths[1]) + " against " + baseName(c.Paths[0]), Messages: c.Messages}
	conclusion := c.Conclusion()
	p.Lead = fmt.Sprintf("%s%s. Both scored the same %s of %s.",
		strings.ToUpper(conclusion[:1]), conclusion[1:], count(c.Rows, "row"), list(c.Data))
	if c.Skipped > 0 {
		p.Lead += " That leaves out " + count(c.Skipped, "bad row") + "."
	}
	if d := c.Deciding(c.Differences); d != nil {
		title := metricTitle(metric.Name{Title: d.Title})
		side := map[bool]string{true: "lower is better", false: "higher is better"}[metric.LowerIsBetter(d.Metric)]
		p.Tiles = []fact{
			{"The new model is", cmp.Or(string(d.Verdict), none), "by " + d.Title},
			{title + ", old", number(d.Old), side}, {title + ", new", number(d.New), side},
			{"Difference", Signed(d.Difference), Interval(d.Interval)},
		}
	}
	p.add("How they differ", "", c.metricsCard(), c.groupsCard(), c.rocCard(), c.calibrationCard())
	var settings []card
	for i, title := range []string{"Old", "New"} {
		trained := fact{Name: "Trained on", Value: count(c.Models[i].Training.Rows, "row")}
		facts := append(modelFacts(c.Models[i], c.Paths[i]), trained)
		settings = append(settings, card{Title: title, Facts: facts, Caption: introduce(c.Models[i])})
	}
	p.add("The models", "", settings...)
	return p
}

var differenceTitles = []string{"<New is", "Old", "New", "Difference", "95% interval"}

func differenceCells(d *metric.Difference) []cell {
	if d == nil {
		return []cell{words(""), {Text: none}, {Text: none}, {Text: none}, {Text: none}}
	}
	return []cell{words(string(d.Verdict)), figure(d.Old), figure(d.New), {Text: Signed(d.Difference)}, {Text: Interval(d.Interval)}}
}

func (c Comparison) metricsCard() card {
	g := newGrid(append([]string{"<Metric"}, differenceTitles...)...)
	for _, d := range c.Differences {
		g.add(d.Metric == c.Metric, append([]cell{words(metricTitle(metric.Name{Title: d.Title}))}, differenceCells(&d)...)...)
	}
	caption := "The marked metric gives the verdict. The intervals are paired, and take the rows to be independent."
	if c.Groups > 0 {
		caption = strings.Replace(caption, "rows", count(c.Groups, "group"), 1)
	}
	return card{Title: "Metrics", Wide: true, Table: g, Caption: caption}
}

func (c Comparison) groupsCard() card {
	deciding := c.Deciding(c.Differences)
	if len(c.By) == 0 || deciding == nil {
		return card{}
	}
	g := newGrid(append([]string{"<" + c.Column, "Rows"}, differenceTitles...)...)
	for _, group := range c.By {
		d := c.Deciding(group.Differences)
		cells := []cell{words(cmp.Or(group.Value, "(empty)")), {Text: whole(group.Rows)}}
		g.add(d != nil && d.Verdict == metric.Worse, append(cells, differenceCells(d)...)...)
	}
	return card{
		Title: metricTitle(metric.Name{Title: deciding.Title}) + " by " + quote(c.Column), Wide: true, Table: g,
		Caption: "Values on which the new model is worse are marked. One in forty is by chance, so they give no verdict.",
	}
}

func (c Comparison) rocCard() card {
	if c.Old.AUC == nil || c.New.AUC == nil {
		return card{}
	}
	p := &plot{X: axis{Title: "false positive rate"}, Y: axis{Title: "true positive rate"}}
	p.add("chance", guide, 0, point{}, point{X: 1, Y: 1})
	p.add("old", line, 1, c.Old.ROC...)
	p.add("new", line, 0, c.New.ROC...)
	return card{Title: "ROC curves", Plot: p,
		Caption: "The higher curve finds more of " + quote(c.New.Classes[1]) + " for as many false alarms."}
}

func (c Comparison) calibrationCard() card {
	if len(c.New.CalibrationByCount) == 0 {
		return card{}
	}
	p, reach := &plot{X: axis{Title: "predicted probability"}, Y: axis{Title: "observed share"}}, 0.0
	for i, r := range []*metric.Report{&c.Old, &c.New} {
		var points []point
		for _, bin := range r.CalibrationByCount {
			points, reach = append(points, point{X: bin.Predicted, Y: bin.Observed}), max(reach, bin.Predicted, bin.Observed)
		}
		p.add([]string{"old", "new"}[i], line, 1-i, points...)
	}
	p.add("ideal", guide, 0, point{}, point{X: reach, Y: reach})
	return card{Title: "Calibration", Plot: p,
		Caption: "Each point is a tenth of the rows. Below the diagonal, a model promises more than it finds."}
}
