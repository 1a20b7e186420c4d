package main

import (
	"math"
	"testing"
)

func TestProjection(t *testing.T) {
	got := extrapolate([]traffic{{}, {}, {bytes: 10, rounds: 3}, {bytes: 11, rounds: 5}}, 64)
	if got.bytes != 13 || got.rounds != 9 {
		t.Errorf("two doublings on: %+v", got)
	}
	if latency := breakEven([2]float64{1, 7}, [2]float64{400, 100}); latency != 0.02 {
		t.Errorf("boom wins from %g s", latency)
	}
	if latency := breakEven([2]float64{1, 7}, [2]float64{100, 400}); !math.IsInf(latency, 1) {
		t.Errorf("with more work and more rounds, boom wins from %g s", latency)
	}
}
