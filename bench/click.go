package main

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-ml/covey/bench/clicklog"
)

// clickL1 is the penalty on the click log; LIBLINEAR's C is its inverse.
const clickL1 = 5.0

// trainClicks is the command that trains on the click log.
func trainClicks(data, model string, threads int) string {
	return fmt.Sprintf("covey train %s --l1 %g --bins log2 --threads %d -o %s --json", data, clickL1, threads, model)
}

// clickResult is a row of the click log's table.
type clickResult struct {
	name                                       string
	threads                                    int
	total, solve, peak, objective, testLogLoss float64
}

func clickSuite(s *session) {
	train, test := clicklog.LIBSVM()
	s.generate(sample{"train.svm", train, s.rows, trainSeed}, sample{"test.svm", test, s.testRows(), testSeed})
	vwFormat := clicklog.VW()
	s.generate(sample{"train.vw", vwFormat, s.rows, trainSeed}, sample{"test.vw", vwFormat, s.testRows(), testSeed})
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.once("covey import train.tsv -o train.store --json")

	runs := s.interleave(
		s.clickJob("train.tsv", "text.covey", s.threads), s.clickJob("train.store", "store.covey", s.threads),
		s.clickJob("train.tsv", "text-1.covey", 1), s.clickJob("train.store", "store-1.covey", 1),
		job{
			command: fmt.Sprintf("liblinear-train -s 6 -c %g -q train.svm liblinear.model", 1/clickL1),
			runs:    s.slowRepeats, input: "train.svm", output: "liblinear.model",
		})
	text := s.coveyResult("Covey from text", runs[0], "train.tsv", "text.covey", s.threads)
	store := s.coveyResult("Covey from the store", runs[1], "train.store", "store.covey", s.threads)
	textAlone := s.coveyResult("Covey from text", runs[2], "train.tsv", "text-1.covey", 1)
	storeAlone := s.coveyResult("Covey from the store", runs[3], "train.store", "store-1.covey", 1)
	liblinear := s.liblinearResult(runs[4])
	multicore := s.multicoreOnClicks()
	vw := s.vwResult(s.measure(vwJob("train.vw", s.repeats)), "test.vw")
	asLIBSVM := s.coveyOnClicks("Covey from LIBLINEAR's file", "train.svm", "svm.covey", "")
	toVW, toLIBLINEAR := s.stoppedAt(vw, text, "train.tsv"), s.stoppedAt(liblinear, text, "train.tsv")
	toMulticore := s.stoppedAt(multicore, store, "train.store")
	s.once("%s", trainClicks("train.tsv", "text-7.covey", 7))
	s.once("%s", strings.Replace(trainClicks("train.tsv", "purego.covey", s.threads), "covey", "covey-purego", 1))

	s.table("Program", "Threads", "File to model", "Solve alone", "Peak memory", "Objective", "Test log loss")
	for _, c := range []clickResult{text, store, textAlone, storeAlone, toVW, toLIBLINEAR, toMulticore, asLIBSVM, liblinear, multicore, vw} {
		s.row(c.name, c.threads, seconds(c.total), seconds(c.solve), megabytes(c.peak), grouped(c.objective), score(c.testLogLoss))
	}

	s.atLeast("Speed from text, against LIBLINEAR", liblinear.total/text.total, 8, times)
	s.atLeast("Speed from LIBLINEAR's file, against LIBLINEAR", liblinear.total/asLIBSVM.total, 10, times)
	s.atMost("Objective above LIBLINEAR's", text.objective/liblinear.objective-1, 0.0002, percent)
	s.atMost("Memory, against LIBLINEAR", text.peak/liblinear.peak, 0.25, percent)
	s.atLeast("Speed from the store, against LIBLINEAR's solve alone", liblinear.solve/store.total, 12, times)
	s.atLeast("Speed to Vowpal Wabbit's test loss, against its one pass", vw.total/toVW.total, 2, times)
	s.atLeast("Long-term: the same", vw.total/toVW.total, 5, times)
	s.atLeast("Long-term: speed from text to LIBLINEAR's test loss", liblinear.total/toLIBLINEAR.total, 20, times)
	s.atLeast("Long-term: speed from the store to multicore LIBLINEAR's test loss, against its solve alone", multicore.solve/toMulticore.total, 10, times)
	s.below("Final test loss less Vowpal Wabbit's", text.testLogLoss-vw.testLogLoss, 0, score)
	s.atLeast(fmt.Sprintf("Speed of %d threads against one, from text", s.threads), textAlone.total/text.total, 1.7, times)
	s.atLeast(fmt.Sprintf("Speed of %d threads against one, from the store", s.threads), storeAlone.total/store.total, 1.7, times)
	s.identical(fmt.Sprintf("Models on 1, %d and 7 threads and from the `purego` build", s.threads), "text-1.covey", "text.covey", "text-7.covey", "purego.covey")
	s.identical("Models from text and from the store", "text.covey", "store.covey", "store-1.covey")
}

func (s *session) clickJob(data, model string, threads int) job {
	return job{command: trainClicks(data, model, threads), runs: s.repeats, cores: threads}
}

func (s *session) coveyOnClicks(name, data, model, flags string) clickResult {
	j := s.clickJob(data, model, s.threads)
	j.command += flags
	return s.coveyResult(name, s.measure(j), data, model, s.threads)
}

// stoppedAt times Covey with the fewest sweeps that reach a peer's test loss.
func (s *session) stoppedAt(peer, finished clickResult, data string) clickResult {
	name, _, _ := strings.Cut(peer.name, ",")
	name = fmt.Sprintf("%s to the loss of %s", finished.name, name)
	sweeps := s.sweepsToReach(peer.testLogLoss, finished.testLogLoss)
	if sweeps == 0 {
		return clickResult{name, s.threads, unknown, unknown, unknown, unknown, unknown}
	}
	flag := fmt.Sprintf("--iterations %d", sweeps)
	return s.coveyOnClicks(name+", `"+flag+"`", data, "early.covey", " "+flag)
}

func (s *session) coveyResult(name string, r result, data, model string, threads int) clickResult {
	suffix, labels := filepath.Ext(data), sparseLabels
	if suffix == ".tsv" || suffix == ".store" {
		suffix, labels = ".tsv", clickLabels
	}
	return clickResult{
		name, threads, r.seconds(), s.number(r, "solve_seconds"), r.peak(),
		s.coveyObjective(model, "train"+suffix, labels, clickL1), s.coveyLogLoss(model, "test"+suffix, labels),
	}
}

// sweepsToReach returns the fewest sweeps that give a test loss of at most goal, or 0 if the
// finished model does not reach it either.
func (s *session) sweepsToReach(goal, finished float64) int {
	const maxSweeps = 100
	for sweeps := 1; finished <= goal && sweeps <= maxSweeps; sweeps++ {
		if s.unlisted("%s --iterations %d", trainClicks("train.store", "trial.covey", s.threads), sweeps).failed() {
			break
		}
		if s.coveyLogLoss("trial.covey", "test.tsv", clickLabels) <= goal {
			return sweeps
		}
	}
	return 0
}

func (s *session) liblinearResult(r result) clickResult {
	c := clickResult{name: "LIBLINEAR", threads: 1, total: r.seconds(), peak: r.peak()}
	c.solve = r.median(func(m measurement) float64 { return m.outputBegins - m.inputClosed })
	c.objective, _ = s.liblinearScores(r, "liblinear.model", "train.svm", clickL1)
	_, c.testLogLoss = s.liblinearScores(r, "liblinear.model", "test.svm", clickL1)
	return c
}

func (s *session) multicoreOnClicks() clickResult {
	const train = "peers.py liblinear train.svm multicore.model -s 6 -c %g -m %d -q"
	r := s.measure(newJob(s.slowRepeats, train, 1/clickL1, s.threads))
	c := clickResult{name: "Multicore LIBLINEAR", threads: s.threads, total: unknown, solve: s.number(r, "seconds"), peak: unknown}
	c.objective, _ = s.liblinearScores(r, "multicore.model", "train.svm", clickL1)
	_, c.testLogLoss = s.liblinearScores(r, "multicore.model", "test.svm", clickL1)
	return c
}

func vwJob(data string, runs int) job {
	return newJob(runs, "peers.py vw -d %s --loss_function logistic -b 22 --ftrl --ftrl_alpha 0.1 --l1 2 -f vw.model --quiet", data)
}

func (s *session) vwResult(r result, test string) clickResult {
	const parserAndLearner = 2
	c := clickResult{"Vowpal Wabbit, one pass", parserAndLearner, s.number(r, "seconds"), unknown, r.peak(), unknown, unknown}
	if r.failed() || s.unlisted("peers.py vw -d %s -t -i vw.model --loss_function logistic -p vw.scores --quiet", test).failed() {
		return c
	}
	probabilities := s.labels("vw.scores", labelColumn{separator: " "})
	for i, logOdds := range probabilities {
		probabilities[i] = 1 / (1 + math.Exp(-logOdds))
	}
	c.testLogLoss = s.figure(meanScore(logLoss, s.labels(test, sparseLabels), probabilities))
	return c
}

func memorySuite(s *session) {
	const budget, budgetBytes = " --memory 1GiB", 1 << 30
	s.generateTSV("train.tsv", s.rows, trainSeed)
	small := s.timed("%s", trainClicks("train.tsv", "small.covey", s.threads)+budget)
	s.generateTSV("large.tsv", 10*s.rows, trainSeed)
	capped := s.measure(job{command: trainClicks("large.tsv", "capped.covey", s.threads) + budget, runs: s.slowRepeats})
	free := s.measure(job{command: trainClicks("large.tsv", "free.covey", s.threads), runs: s.slowRepeats})

	s.table("Rows", "Text", "`--memory`", "Time", "Sweeps", "Peak memory")
	row := func(data, budget string, r result) {
		s.row(grouped(s.number(r, "rows")), megabytes(s.size(data)), budget, seconds(r.seconds()),
			grouped(s.number(r, "iterations")), megabytes(r.peak()))
	}
	row("train.tsv", "1GiB", small)
	row("large.tsv", "1GiB", capped)
	row("large.tsv", "not given", free)
	s.below("Peak memory under the cap", capped.peak(), budgetBytes, megabytes)
	s.identical("Models with and without the cap", "capped.covey", "free.covey")
	s.atMost("Time for ten times the rows, under the cap", capped.seconds()/small.seconds(), 12, times)
}

func setsSuite(s *session) {
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("more.tsv", s.rows+s.rows/10, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.once("covey import train.tsv -o train.store --json")
	s.once("covey import more.tsv -o more.store --json")

	const trainFive = "covey train train.store --l1 3,4,5,7,10 --bins log2 --threads %d -o five.covey --json"
	runs := s.interleave(s.clickJob("train.store", "one.covey", s.threads), newJob(s.repeats, trainFive, s.threads))
	one, five := runs[0], runs[1]
	crossed := s.once("%s --cross auto", trainClicks("train.store", "crossed.covey", s.threads))
	cold := s.once("%s", trainClicks("more.store", "cold.covey", s.threads))
	warm := s.once("%s --init one.covey", trainClicks("more.store", "warm.covey", s.threads))

	s.table("Run", "Time", "Sweeps", "Non-zero weights", "Test log loss")
	row := func(name, model string, r result) {
		s.row(name, seconds(r.seconds()), grouped(s.number(r, "iterations")), grouped(s.number(r, "nonzero_weights")),
			score(s.coveyLogLoss(model, "test.tsv", clickLabels)))
	}
	row("One model", "one.covey", one)
	row("The best of five", "five.covey", five)
	row("With `--cross auto`", "crossed.covey", crossed)
	row("A tenth more rows, from scratch", "cold.covey", cold)
	row("A tenth more rows, with `--init`", "warm.covey", warm)
	rate := s.number(one, "cells") * s.number(one, "iterations") / s.number(one, "solve_seconds") / float64(s.threads)
	s.paragraph("Solving one model: %s million features a second on each core.", grouped(rate/1e6))

	s.atMost("Time for five models, against one", five.seconds()/one.seconds(), 2.5, times)
	found := blank
	var crosses []string
	if !crossed.failed() && s.ok(crossed[0].decode("crosses", &crosses)) {
		found = cmp.Or(strings.Join(crosses, ", "), "none")
	}
	s.addTarget("`--cross auto` finds the planted cross", found, "C14:C17", slices.Contains(crosses, "C14:C17") || slices.Contains(crosses, "C17:C14"))
	s.atMost("Sweeps with `--init`, against none", s.number(warm, "iterations")/s.number(cold, "iterations"), 0.5, percent)
}
