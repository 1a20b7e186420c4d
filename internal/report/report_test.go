package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/net/html"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/algo/task"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/plan/cloud"
	"github.com/covey-ml/covey/internal/plan/radio"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		testenv.Must(t, err)
		return value
	}
}

// train trains on rows whose first column is the label.
func train(t *testing.T, rows [][]string, options string, members ...config.Member) Training {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.csv")
	file := must(os.Create(path))(t)
	defer file.Close()
	testenv.Must(t, csv.NewWriter(file).WriteAll(rows))
	job := learn.Job{Input: ingest.Input{Paths: []string{path}}, Options: configtest.Train(options), Members: members, Record: true}
	config.Label.Set(job.Options, rows[0][0])
	trained := must(trainer.Train(t.Context(), run.Runtime{Threads: 1}, job))(t)
	return Training{Result: trained, Path: "m.covey", Data: []string{path}, Took: time.Second}
}

// visits has a label made from a score that depends on an age, a town and a note.
func visits(n int, label func(score float64) string) [][]string {
	random := rand.New(rand.NewPCG(3, 4))
	rows := [][]string{{"y", "age", "town", "note"}}
	for range n {
		age, town, word := random.IntN(100), random.IntN(4), random.IntN(3)
		score := 2*math.Sin(float64(age)/15) + float64(town-word) + random.NormFloat64()
		note := fmt.Sprintf("it was a %s day for number %d of us", []string{"good", "plain", "bad"}[word], random.IntN(200))
		rows = append(rows, []string{label(score), strconv.Itoa(age), fmt.Sprint("town", town), note})
	}
	return rows
}

func twoClasses(score float64) string { return yesOrNo(score > 0.5) }
func threeClasses(score float64) string {
	return []string{"low", "mid", "top"}[int(min(max(score/1.5+1, 0), 2))]
}
func amount(score float64) string { return fmt.Sprintf("%.3f", 20+score) }

func findCard(t *testing.T, p *Page, title string) card {
	t.Helper()
	for _, s := range p.Sections {
		if i := slices.IndexFunc(s.Cards, func(c card) bool { return c.Title == title }); i >= 0 {
			return s.Cards[i]
		}
	}
	t.Fatalf("the page has no %q", title)
	return card{}
}

var (
	inertElements = strings.Fields("html head meta title style body header main section figure figcaption h1 h2 h3 p span div dl dt dd ul li code " +
		"table thead tbody tr th td svg path text rect line")
	inertAttributes = strings.Fields("lang charset http-equiv content name class scope role aria-label aria-hidden viewBox d x y dx dy x1 x2 y2 rx width height transform")
	notANumber      = regexp.MustCompile(`NaN|Inf|Zgotmpl|%!`)
)

// render returns the page as a browser would parse it, and its text. It fails for anything that
// could act or fetch, and for a policy that would not let the style through.
func render(t *testing.T, p *Page) (root *html.Node, text string) {
	t.Helper()
	var page, all strings.Builder
	testenv.Must(t, p.Write(&page))
	_, body, _ := strings.Cut(page.String(), "<body>")
	if bad := notANumber.FindString(body); bad != "" || !utf8.ValidString(body) || strings.ContainsAny(body, "\x00\x1b\u202e") {
		t.Fatalf("the page has %q, a control character or broken UTF-8", bad)
	}
	root, policy := must(html.Parse(strings.NewReader(page.String())))(t), ""
	for n := range root.Descendants() {
		switch {
		case n.Type == html.CommentNode || n.Type == html.ElementNode && !slices.Contains(inertElements, n.Data):
			t.Fatalf("the page has a %q", n.Data)
		case n.Type == html.TextNode && n.Parent.Data == "style":
			digest := sha256.Sum256([]byte(n.Data))
			if want := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"; !strings.HasPrefix(policy, want) {
				t.Fatalf("the policy is %q, not %q", policy, want)
			}
		case n.Type == html.TextNode:
			all.WriteString(n.Data + "\n")
		}
		for _, a := range n.Attr {
			if !slices.Contains(inertAttributes, a.Key) {
				t.Fatalf("a %s has the attribute %q", n.Data, a.Key)
			}
			if a.Key == "http-equiv" {
				policy = attribute(n, "content")
			}
		}
	}
	return root, all.String()
}

func attribute(n *html.Node, key string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

// drawn returns the points of the page's first path of a class.
func drawn(t *testing.T, root *html.Node, class string) (points []point) {
	t.Helper()
	for n := range root.Descendants() {
		if n.Data == "path" && attribute(n, "class") == class {
			for _, pair := range regexp.MustCompile(`[ML](\S+) ([-\d.]+)`).FindAllStringSubmatch(attribute(n, "d"), -1) {
				points = append(points, point{X: must(strconv.ParseFloat(pair[1], 64))(t), Y: must(strconv.ParseFloat(pair[2], 64))(t)})
			}
			return points
		}
	}
	t.Fatalf("the page has no path of the class %q", class)
	return nil
}

func TestDrawnROCHasTheAreaOfTheAUC(t *testing.T) {
	run := train(t, visits(1000, twoClasses), "l2=1,10")
	root, _ := render(t, run.Page())
	diagonal, curve, area := drawn(t, root, "guide c0"), drawn(t, root, "line c0"), 0.0
	from, to := diagonal[0], diagonal[1]
	for i, p := range curve[1:] {
		area += (p.X - curve[i].X) / (to.X - from.X) * ((p.Y+curve[i].Y)/2 - from.Y) / (to.Y - from.Y)
	}
	if auc := *run.Validation.AUC; math.Abs(area-auc) > 1e-3 || auc < 0.8 {
		t.Errorf("the drawn area is %g, and the AUC %g", area, auc)
	}
	threshold := drawn(t, root, "spot c1")[0]
	if got := (threshold.Y - from.Y) / (to.Y - from.Y); math.Abs(got-*run.Validation.Recall) > 1e-3 {
		t.Errorf("the threshold is drawn at %g, and the recall is %g", got, *run.Validation.Recall)
	}
}

func TestHostileNamesStayText(t *testing.T) {
	attacks := []string{`<script>a()</script>`, `"><img src=x onerror=a>`, `</text></svg><a>`, `' onload='a`, `</title><!--`, `&lt;{{.}}]]>`}
	const hidden = "\x1b\u202e\x00\xff"
	messages := run.Messages{Notes: attacks, Warnings: []string{attacks[0] + hidden}}
	pages := map[string]*Page{}
	members := map[string][]config.Member{
		"linear": {{Name: attacks[0], Options: configtest.Train("l2=1")}, {Name: attacks[1], Options: configtest.Train("l2=2")}},
	}
	for name, o := range map[string]string{"linear": "", "net": "layers=dense:4 epochs=2"} {
		for _, classes := range []int{2, 3} {
			rows := [][]string{{attacks[5], attacks[2], attacks[1], attacks[3]}}
			for i := range 300 {
				rows = append(rows, []string{attacks[i%classes], strconv.Itoa(i%classes*10 + i%17), attacks[i%6], strconv.Itoa(i % 7)})
			}
			run := train(t, rows, o, members[name]...)
			run.Path, run.Data, run.Engine = attacks[4]+hidden, attacks, attacks[0]
			run.Record.Messages, run.Record.Workers[0].Host = messages, attacks[2]
			pages[fmt.Sprint(name, classes)] = run.Page()
			scored := &score.Evaluation{Report: *run.Validation, By: []score.Group{{Value: attacks[0], Report: *run.Validation}}}
			pages[fmt.Sprint("eval ", name, classes)] = Evaluation{scored, messages, run.Model, attacks[4], attacks, 0.5, attacks[3]}.Page()
		}
	}
	types := []cloud.Type{{Name: attacks[0], Cores: 2, Price: 2, Speed: 2}, {Name: attacks[1], Cores: 2, Price: 1, Speed: 1}}
	mix := must(cloud.Plan(t.Context(), cloud.Job{Loads: []float64{10, 10, 5, 5}}, types, cloud.Goal{Objective: cloud.CostDelay}))(t)
	mix.Placement[0].Host, mix.Commands = attacks[2], &cloud.Commands{Slurm: attacks[4]}
	pages["cloud"] = Cloud(mix, attacks[1], messages)
	network := radio.Network{Names: attacks[:4], Positions: []radio.Point{{}, {X: 50}, {X: 90, Y: 70}, {X: 200}}, Channel: radio.DefaultChannel}
	goal := radio.Goal{Lambda: 0.8, ModelBits: 1000}
	sweep := must(network.Sweep(t.Context(), goal, radio.Training{Rounds: 100, Rate: 0.01}, 1, func(_, _ int64) {}))(t)
	pages["radio"] = Radio(radio.Result{Plan: must(network.Plan(t.Context(), goal))(t), Sweep: sweep}, attacks[1], messages)

	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			if _, text := render(t, page); !strings.Contains(text, attacks[0]+`\x1b\u202e`) {
				t.Error("the warning is not shown with its control characters spelled out")
			}
			page.Messages = run.Messages{}
			_, text := render(t, page)
			for _, attack := range attacks[:3] {
				if !strings.Contains(text, attack) {
					t.Errorf("%s is not shown as it is", attack)
				}
			}
		})
	}
}

func TestConfusionOfManyClasses(t *testing.T) {
	testConfusion(t, 300)
	testConfusion(t, 1200)
}

func testConfusion(t *testing.T, classes int) {
	spec := metric.Spec{Task: task.Multiclass}
	for class := range classes {
		spec.Classes = append(spec.Classes, fmt.Sprint("k", class))
	}
	metrics := metric.New(spec)
	add := func(actual, predicted int, weight float64) {
		probabilities := make([]float64, classes)
		probabilities[predicted] = 1
		metrics.AddClasses(actual, probabilities, weight)
	}
	for class := range classes {
		add(class, class, float64(class+1))
		add(class, (class+100)%classes, 2)
	}
	add(7, 8, 50)
	p := new(Page)
	p.add("Quality", "", qualityCards(new(metrics.Report()), 0)...)
	matrix := findCard(t, p, "Confusion matrix").Table
	if first := matrix.Rows[0].Cells; len(matrix.Rows) != 12 || first[0].Text != fmt.Sprint("k", classes-1) ||
		first[1].Text != number(float64(classes)) || first[13].Text != "2" {
		t.Errorf("of %d rows the first is %v", len(matrix.Rows), first)
	}
	if got := findCard(t, p, "Most frequent mistakes").Bars[0]; got.Name != "k7 → k8" || got.Value != 50 {
		t.Errorf("the most frequent mistake is %v", got)
	}
	if got := findCard(t, p, "Recall by class").Bars[0]; got.Name != "k7" || got.Value != 8.0/60 {
		t.Errorf("the lowest recall is %v", got)
	}
	if _, text := render(t, p); len(text) > 10_000 {
		t.Errorf("the page has %d bytes of text", len(text))
	}
}

func TestOddValuesStayInTheFrame(t *testing.T) {
	for _, values := range [][]float64{
		{}, {0}, {5, 5}, {-3, -3}, {1e6, 1e6 + 0.001}, {1e-320, 2e-320}, {1e-9, 1e9}, {math.NaN(), math.Inf(1), 2},
		{-math.MaxFloat64, math.MaxFloat64}, {math.MaxFloat64}, {1, 1 + 1e-15}, {1, math.MaxFloat64},
	} {
		chart := &plot{X: axis{Whole: true}, Y: axis{MayLog: true}}
		for _, x := range values {
			chart.add("", dots, 0, point{X: x, Y: x})
		}
		p := new(Page)
		p.add("Odd", "", card{Title: "values", Plot: chart})
		render(t, p)
		d := chart.draw()
		for _, a := range []*axis{&chart.X, &chart.Y} {
			if labels := a.labels(); len(slices.Compact(slices.Clone(labels))) != len(labels) || len(labels) > 10 {
				t.Errorf("%v: the ticks are %v", values, labels)
			}
			for _, s := range chart.Series {
				if at := a.place(s.Points[0].X); !(at >= 0 && at <= 1) || d.Left >= d.Right {
					t.Errorf("%v: a value is placed at %g", values, at)
				}
			}
		}
	}
}

func TestSpelling(t *testing.T) {
	for _, c := range [][2]string{
		{number(1234567.8), "1,234,568"}, {number(-0.123456), "−0.1235"}, {number(999.96), "1000"}, {brief(25000, 4), "25k"},
		{ofOne(0.99999), ">0.9999"}, {percent(0.9996), ">99.9%"}, {percent(1), "100.0%"}, {alike(-0.0123, 2, 3), "−0.01"},
		{clip(3, "äöüß"), "äö…"}, {clip(4, "äöüß"), "äöüß"}, {formatRanges([]int{7, 2, 0, 1, 9, 10}), "0–2, 7, 9–10"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestRadioPicture(t *testing.T) {
	// The first two hear each other, and two links are one-way.
	plan := &radio.Plan{Names: []string{"a<b", "mühle\x00", "東"}, Rates: []float64{2e6, 3e6, 4e3}, Hears: [][]int{{1, 2}, {0}, {1}}}
	encode := func(name string) []byte {
		var out bytes.Buffer
		testenv.Must(t, RadioPicture(plan).Write(&out, name))
		return out.Bytes()
	}
	for _, plan.Positions = range [][]radio.Point{nil, {{X: 5e5, Y: 4e6}, {X: 5e5 + 30, Y: 4e6}, {X: 5e5, Y: 4e6 + 9}}, {{}, {}, {}}} {
		var svg struct {
			Texts []string `xml:"text"`
			Paths []struct {
				Dashes string `xml:"stroke-dasharray,attr"`
				Data   string `xml:"d,attr"`
			} `xml:"path"`
		}
		err := xml.Unmarshal(encode("a.svg"), &svg)
		dashed := 0
		for _, p := range svg.Paths {
			if p.Dashes != "" {
				dashed += strings.Count(p.Data, "M")
			}
		}
		if err != nil || !slices.Contains(svg.Texts, "a<b, 2 Mbit/s") || dashed != 2+1 {
			t.Errorf("the texts are %q, and with the legend %d lines are dashed: %v", svg.Texts, dashed, err)
		}
		must(png.Decode(bytes.NewReader(encode("a.PNG"))))(t)
		if pdf := encode("a.pdf"); !bytes.HasPrefix(pdf, []byte("%PDF-")) || !bytes.Contains(pdf, []byte("<6dfc686c65")) {
			t.Errorf("the PDF lacks its signature, or mühle in Windows-1252:\n%s", pdf)
		}
	}
}
