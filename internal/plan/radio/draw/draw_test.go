package draw

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/plan/radio"
)

func drawn(t *testing.T, plan *radio.Plan, format string) *bytes.Buffer {
	t.Helper()
	var out bytes.Buffer
	if err := Plan(&out, plan, format); err != nil {
		t.Fatal(err)
	}
	return &out
}

func TestDrawing(t *testing.T) {
	// The first two hear each other, and two links are one-way.
	plan := &radio.Plan{Names: []string{"a<b", "mühle\x00", "東"}, Rates: []float64{2e6, 3e6, 4e3}, Hears: [][]int{{1, 2}, {0}, {1}}}
	for _, plan.Positions = range [][]radio.Point{nil, {{X: 5e5, Y: 4e6}, {X: 5e5 + 30, Y: 4e6}, {X: 5e5, Y: 4e6 + 9}}} {
		svg := drawn(t, plan, "svg").String()
		var parsed struct {
			Texts []string `xml:"g>text"`
		}
		if err := xml.Unmarshal([]byte(svg), &parsed); err != nil || !slices.Contains(parsed.Texts, "a<b, 2 Mbit/s") {
			t.Errorf("the texts are %q: %v", parsed.Texts, err)
		}
		if dashed, solid := strings.Count(svg, "stroke-dasharray"), strings.Count(svg, "stroke:#005A9C"); dashed != 2+1 || solid != 1+1 {
			t.Errorf("with the legend, %d lines are dashed and %d solid", dashed, solid)
		}
	}
	plan.Positions = make([]radio.Point, 3)
	if _, err := png.Decode(drawn(t, plan, "png")); err != nil {
		t.Error(err)
	}
	if !bytes.HasPrefix(drawn(t, plan, "pdf").Bytes(), []byte("%PDF-")) {
		t.Error("the PDF has no signature")
	}
}
