package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func setsSuite(s *session) {
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("more.tsv", s.rows+s.rows/10, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.once("covey import train.tsv -o train.store --json")
	s.once("covey import more.tsv -o more.store --json")

	runs := s.inTurn(s.clickJob("train.store", "one.covey", s.threads), job{
		command: fmt.Sprintf("covey train train.store --l1 3,4,5,7,10 --bins log2 --threads %d -o five.covey --json", s.threads),
		runs:    s.repeats,
	})
	one, five := runs[0], runs[1]
	crossed := s.once("%s --cross auto", trainClicks("train.store", "crossed.covey", s.threads))
	cold := s.once("%s", trainClicks("more.store", "cold.covey", s.threads))
	warm := s.once("%s --init one.covey", trainClicks("more.store", "warm.covey", s.threads))

	s.paragraph("From a store of the click log's %s rows.", grouped(float64(s.rows)))
	s.table("Run", "Time", "Sweeps", "Non-zero weights", "Test log loss")
	for _, run := range []struct {
		name, model string
		result
	}{
		{"One model", "one.covey", one},
		{"The best of five", "five.covey", five},
		{"With `--cross auto`", "crossed.covey", crossed},
		{"A tenth more rows, from nothing", "cold.covey", cold},
		{"A tenth more rows, with `--init`", "warm.covey", warm},
	} {
		s.row(run.name, seconds(run.seconds()), grouped(s.number(run.result, "iterations")),
			grouped(s.number(run.result, "nonzero_weights")), score(s.coveyLogLoss(run.model, "test.tsv", clickLabels)))
	}
	rate := s.number(one, "cells") * s.number(one, "iterations") / s.number(one, "solve_seconds") / float64(s.threads)
	s.paragraph("Solving one model takes in %s million features a second on each core (occurrences × sweeps ÷ seconds ÷ cores).", grouped(rate/1e6))

	s.atMost("Time for five models, against one", five.seconds()/one.seconds(), 2.5, times)
	found := blank
	var crosses []string
	if !crossed.failed() && s.ok(crossed[0].decode("crosses", &crosses)) {
		found = cmp.Or(strings.Join(crosses, ", "), "none")
	}
	s.judge("`--cross auto` finds the planted cross", found, "C14:C17", slices.Contains(crosses, "C14:C17") || slices.Contains(crosses, "C17:C14"))
	s.atMost("Sweeps with `--init`, against none", s.number(warm, "iterations")/s.number(cold, "iterations"), 0.5, percent)
}
