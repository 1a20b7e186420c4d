package bridge

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/algo/loss"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/testenv"
)

func townModel(t testing.TB) string {
	term := &feature.Term{Parts: []feature.Part{{Op: feature.Category}}}
	term.Keys.Append([]byte("Birch"))
	m := &model.Model{
		Label: &feature.Label{Name: "y"}, Loss: loss.Loss{Kind: loss.Squared, Outputs: 1}, Importance: []float64{1},
		Pipeline:  &feature.Pipeline{Columns: []*feature.Column{{Name: "town", Kind: feature.Categorical}}},
		Predictor: &model.Linear{Intercepts: []float64{1}, Weights: []float64{2}},
	}
	m.Pipeline.Append(term)
	var file bytes.Buffer
	testenv.Must(t, m.Write(&file))
	return file.String()
}

// FuzzScore sends a request to score, and then any bytes as the chunks of its inputs. It never names a path.
func FuzzScore(f *testing.F) {
	f.Add(`{"names": ["town"], "cells": ["Birch"], "explain": 2}`, []byte{})
	f.Add(`{"names": ["", "a", "a"], "cells": [1, null, [{}]], "keyed": true}`, []byte{})
	f.Add(`{"inputs": ["X"], "rows": -1}`, messages("\xff\xff\xff\xff\xf0\xff\xff\x0f"))
	f.Add(`{"inputs": ["X", "X"]}`, []byte("\xff\xff\xff\xffshort"))
	load := messages(`{"op": "load", "inputs": ["model.covey"]}`, townModel(f))
	f.Fuzz(func(t *testing.T, text string, inputs []byte) {
		var q request
		if json.Unmarshal([]byte(text), &q) != nil {
			return
		}
		q.Op, q.Paths = "score", nil
		score, err := json.Marshal(q)
		testenv.Must(t, err)
		var replies bytes.Buffer
		s := &server{Host: Host{Runtime: run.Runtime{Threads: 1}}}
		s.conn = newConn(bytes.NewReader(slices.Concat(load, messages(string(score)), inputs)), &replies, func() {})
		s.answer(t.Context())
		testenv.LimitAllocation(t, func() { s.answer(t.Context()) })
		if s.env != nil {
			s.env.Close()
		}
		for ends := 0; ends < 2; {
			if kind := nextFrame(t, &replies)[0]; kind == doneFrame || kind == errorFrame && ends == 1 {
				ends++
			}
		}
	})
}

// FuzzOptions takes any JSON for the options of a request to train. No value becomes an operand, or another flag.
func FuzzOptions(f *testing.F) {
	f.Add(`{"ignore": ["a,b", "\"", 3], "l2": "1,2", "class-weight": ["a=2"], "engine-arg": ["--x"]}`)
	f.Add(`{"label": "--output=x", "cross": [], "seed": null, "date": [{"a": []}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var options map[string]any
		if json.Unmarshal([]byte(text), &options) != nil {
			return
		}
		flags, _ := flagsOf(options)
		for _, flag := range flags {
			startsIt := func(name string) bool { return strings.HasPrefix(flag, "--"+name+"=") }
			if !slices.ContainsFunc(slices.Collect(maps.Keys(options)), startsIt) {
				t.Errorf("%q is of no option", flag)
			}
		}
	})
}
