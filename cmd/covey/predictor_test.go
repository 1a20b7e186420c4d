package main

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/testenv"
)

// counter is a third type of model, whose score is the number of a row's features times a step.
type counter struct{ step float64 }

func init() { model.Predictors["counter"] = func() model.Predictor { return new(counter) } }

func (*counter) Type() string                                { return "counter" }
func (*counter) ModelName() string                           { return "counter" }
func (*counter) Size() (parameters, nonzero int)             { return 1, 1 }
func (*counter) Finite() bool                                { return true }
func (c *counter) NewRowScorer(*model.Model) model.RowScorer { return c }
func (c *counter) Encode(e *container.Encoder)               { e.Floats([]float64{c.step}) }

func (c *counter) Decode(d *container.Decoder, _ *model.Model) bool {
	c.step = d.Floats(1)[0]
	return true
}

func (c *counter) Score(dst []float64, entries []feature.Entry) ([]float64, error) {
	return append(dst, c.step*float64(len(entries))), nil
}

func TestAThirdPredictorIsNeverTakenForALinearOne(t *testing.T) {
	t.Parallel()
	folder := newFolder(t, map[string]string{"d.csv": "y,a,b\n" + strings.Repeat("1.5,p,r\n2.5,q,s\n7,p,s\n", 9)})
	outputOf(t, coveyIn(t, folder, "train d.csv --label y --loss squared --l2 1 -o m"))
	m, err := model.ReadStream(strings.NewReader(readFile(t, folder, "m")))
	testenv.Must(t, err)
	m.Predictor, m.Profile = &counter{step: 21}, nil
	testenv.Must(t, vfs.Write(t.Context(), filepath.Join(folder, "m"), m.Write))

	linearWords := regexp.MustCompile(`(?i)linear model|neural|penalty|weights? |adds to|internal error|panic`)
	for command, want := range map[string]string{
		"predict m d.csv":                  `prediction\n(42\n){27}$`,
		"predict m d.csv --explain 1":      `covey: --explain needs a linear model`,
		"eval m d.csv --report r.html":     `rows +27`,
		"inspect m":                        `type +counter\nparameters +1\n`,
		"inspect m --json":                 `"type": ?"counter"`,
		"export m":                         `covey: .*type counter has no weights to list as CSV`,
		"export m --format onnx -o m.onnx": `covey: .*type counter cannot be written as ONNX`,
		"train d.csv --init m -o again":    `covey: .*counter`,
	} {
		cmd := coveyIn(t, folder, command)
		cmd.Stdout = cmd.Stderr
		err := cmd.Run()
		said := fmt.Sprint(cmd.Stderr)
		refused := strings.HasPrefix(want, "covey: ")
		if !regexp.MustCompile(want).MatchString(said) || (err != nil) != refused ||
			!refused && linearWords.MatchString(said) {
			t.Errorf("%s: %v\n%s", command, err, said)
		}
	}
	_, page, _ := strings.Cut(readFile(t, folder, "r.html"), "<body>")
	if word := linearWords.FindString(page); word != "" || !strings.Contains(page, "Column importance") {
		t.Errorf("the report has %q, or lacks the columns' importance", word)
	}
	const rows = `{"instances": [{"a": "p", "b": "s"}, {"a": "p", "b": "s"}, {"a": "q"}]}`
	answer := startServer(t, folder, "m").ask("POST /v1/models/m:predict", "", rows, http.StatusOK)
	if !bytes.Contains(answer, []byte(`[{"prediction":42},{"prediction":42},{"prediction":21}]`)) {
		t.Errorf("the server answers %s", answer)
	}
}
