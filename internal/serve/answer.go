package serve

import (
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
)

// outputNames are the keys of a prediction. A model has the first one, two or three, and an explanation one more.
var outputNames = [...]string{`"prediction":`, `"probability":`, `"probabilities":`}

// answer collects predictions as a list of objects, or for a request by column as an object of lists.
type answer struct {
	version  *version
	byColumn bool
	outputs  int
	rows     int
	top      int // if positive, a list of so many classes takes the place of all probabilities
	ranked   []model.Ranked
	reasons  int // if positive, the last output is so many contributions

	contributions []model.Contribution         // of the row being added
	parts         [len(outputNames) + 1][]byte // one for each output, or the first for all
}

func (a *answer) name(output int) string {
	if a.explains(output) {
		return `"contributions":`
	}
	if a.top > 0 && output == len(outputNames)-1 {
		return `"top":`
	}
	return outputNames[output]
}

func (a *answer) explains(output int) bool { return a.reasons > 0 && output == a.outputs-1 }

func (a *answer) reset(v *version, byColumn bool) {
	a.version, a.byColumn, a.rows = v, byColumn, 0
	switch kind := v.model.Task(); {
	case kind == task.Regression:
		a.outputs = 1
	case kind == task.Binary && a.top == 0:
		a.outputs = 2
	default:
		a.outputs = 3
	}
	list := `{"predictions":[`
	if a.reasons > 0 {
		a.outputs, list = a.outputs+1, `{"explanations":[`
	}
	for i := range a.parts {
		a.parts[i] = a.parts[i][:0]
	}
	if !byColumn {
		a.parts[0] = append(a.parts[0], list...)
		return
	}
	before := `{"outputs":{`
	for i := range a.outputs {
		a.parts[i] = append(a.parts[i], before+a.name(i)+"["...)
		before = "],"
	}
}

func (a *answer) add(p model.Prediction) {
	comma := ","[:min(a.rows, 1)]
	a.rows++
	if a.byColumn {
		for i := range a.outputs {
			a.parts[i] = a.appendOutput(append(a.parts[i], comma...), i, p)
		}
		return
	}
	text, before := a.parts[0], byte('{')
	text = append(text, comma...)
	for i := range a.outputs {
		text = append(append(text, before), a.name(i)...)
		text, before = a.appendOutput(text, i, p), ','
	}
	a.parts[0] = append(text, '}')
}

// appendOutput formats numbers as covey predict does.
func (a *answer) appendOutput(dst []byte, output int, p model.Prediction) []byte {
	classes := a.version.classes
	switch {
	case a.explains(output):
		return a.appendContributions(dst)
	case output == 0 && a.version.model.Label.Several:
		return a.appendLabels(dst, p)
	case output == 0 && p.Class >= 0:
		return append(dst, classes[p.Class]...)
	case output < 2:
		return table.AppendNumber(dst, p.Value, 64)
	case a.top > 0:
		return a.appendTop(dst, p)
	}
	before := byte('{')
	for class, probability := range p.Probabilities {
		dst = append(append(append(dst, before), classes[class]...), ':')
		dst, before = table.AppendNumber(dst, probability, 64), ','
	}
	return append(dst, '}')
}

func (a *answer) appendLabels(dst []byte, p model.Prediction) []byte {
	dst = append(dst, '[')
	comma := ""
	for class := range a.version.model.Labels(p, a.version.threshold) {
		dst, comma = append(append(dst, comma...), a.version.classes[class]...), ","
	}
	return append(dst, ']')
}

func (a *answer) appendTop(dst []byte, p model.Prediction) []byte {
	a.ranked = a.version.model.Top(a.ranked, p, a.top)
	before := byte('[')
	for _, r := range a.ranked {
		dst = append(append(append(dst, before), `{"class":`...), a.version.classes[r.Class]...)
		dst = table.AppendNumber(append(dst, `,"probability":`...), r.Probability, 64)
		dst, before = append(dst, '}'), ','
	}
	return append(dst, ']')
}

func (a *answer) appendContributions(dst []byte) []byte {
	dst = append(dst, '[')
	for i, c := range a.contributions {
		dst = append(append(append(dst, ","[:min(i, 1)]...), `{"feature":`...), quote(c.Feature)...)
		dst = append(table.AppendNumber(append(dst, `,"contribution":`...), c.Value, 64), '}')
	}
	return append(dst, ']')
}

func (a *answer) size() int {
	return len(a.parts[0]) + len(a.parts[1]) + len(a.parts[2]) + len(a.parts[3])
}

// finish returns the answer's text in parts.
func (a *answer) finish() [][]byte {
	last, end := 0, "]}\n"
	if a.byColumn {
		last, end = a.outputs-1, "]}}\n"
	}
	a.parts[last] = append(a.parts[last], end...)
	return a.parts[:last+1]
}
