package main

import (
	"fmt"
	"math"
	"path"
	"strings"
)

// qualityMetric is a metric, and the column of `covey predict` that it is taken from.
type qualityMetric struct {
	name, column   string
	score          rowScore
	higherIsBetter bool
}

var (
	byLogLoss  = qualityMetric{"log loss", "probability", logLoss, false}
	byAccuracy = qualityMetric{"accuracy", "probability", accuracy, true}
	byDeviance = qualityMetric{"Poisson deviance", "prediction", poissonDeviance, false}
)

type dataSet struct {
	name          string
	train, test   string // under data/; without a test file every fifth row is the test set
	flags         string
	labels        labelColumn // of the test rows
	qualityMetric qualityMetric
	goal          float64
	goalCrossed   bool // the goal is for --cross auto
}

var dataSets = []dataSet{
	{"criteo", "criteo/rawValidation", "criteo/rawTest", "--label c1", labelColumn{",", 0, false, "1"}, byLogLoss, 0.467, false},
	{"adult", "adult/adult.data", "adult/adult.test", "--label c15", labelColumn{",", 14, true, ">50K"}, byLogLoss, 0.285, false},
	{"amazon-access", "amazon-access/train.csv", "", "--label ACTION", labelColumn{",", 0, true, "1"}, byLogLoss, 0.160, false},
	{"a9a", "libsvm/a9a", "libsvm/a9a.t", "", sparseLabels, byLogLoss, 0.325, false},
	{"sms-spam", "sms-spam/sms.tsv", "", "--label c1", labelColumn{"\t", 0, false, "spam"}, byAccuracy, 0.985, false},
	{
		"bike-sharing", "bike-sharing/hour.csv", "", "--label cnt --loss poisson --ignore instant,dteday,casual,registered",
		labelColumn{",", 16, true, ""}, byDeviance, 10, true,
	},
}

func qualitySuite(s *session) {
	s.table("Set", "Metric", "Defaults", "Time", "`--cross auto`", "Time")
	for _, set := range dataSets {
		s.scoreDataSet(set)
	}
	s.table("Set", "Solver", "Sweeps", "Covey", "LIBLINEAR")
	s.compareOptima("heart_scale", "newton", "boost", "boom")
	s.compareOptima("a9a", "newton")
}

// prepare returns the names of a set's training and test files.
func (s *session) prepare(set dataSet) (train, test string) {
	train, test = "data/"+set.train, set.name+"-test"+path.Ext(set.train)
	if set.test == "" {
		trainLines, testLines := splitFifths(s.readLines(train), set.labels.header)
		train = set.name + "-train" + path.Ext(train)
		s.writeLines(train, trainLines)
		s.writeLines(test, testLines)
		return train, test
	}
	lines := s.readLines("data/" + set.test)
	for i, line := range lines {
		lines[i] = strings.TrimSuffix(line, ".") // adult's labels have one in the test file alone
	}
	s.writeLines(test, lines)
	return train, test
}

func (s *session) scoreDataSet(set dataSet) {
	train, test := s.prepare(set)
	labels, by := s.labels(test, set.labels), set.qualityMetric
	command := strings.TrimSpace("covey train " + train + " " + set.flags)
	plainRun := s.once("%s -o %s.covey", command, set.name)
	crossedRun := s.once("%s --cross auto -o %s-crossed.covey", command, set.name)
	plain := s.coveyScore(set.name+".covey", test, by.column, by.score, labels)
	crossed := s.coveyScore(set.name+"-crossed.covey", test, by.column, by.score, labels)
	s.row(set.name, by.name, score(plain), seconds(plainRun.seconds()), score(crossed), seconds(crossedRun.seconds()))

	what, measured, harm := set.name+": "+by.name, plain, crossed/plain-1
	if set.goalCrossed {
		what, measured = what+" with `--cross auto`", crossed
	}
	if by.higherIsBetter {
		s.atLeast(what, measured, set.goal, score)
		harm = 1 - crossed/plain
	} else {
		s.atMost(what, measured, set.goal, score)
	}
	s.atMost(set.name+": worse with `--cross auto` by", harm, 0.01, percent)
}

func (s *session) compareOptima(name string, solvers ...string) {
	data := "data/libsvm/" + name
	trained := s.once("liblinear-train -s 6 -c 1 -e 1e-6 -q %s %s.model", data, name)
	optimum, _ := s.liblinearScores(trained, name+".model", data, 1)
	for _, solver := range solvers {
		model := name + "-" + solver + ".covey"
		flags := ""
		if solver != "newton" {
			flags = fmt.Sprintf(" --solver %s --iterations 100000", solver)
		}
		r := s.once("covey train %s --no-intercept --l1 1 --tolerance 1e-6%s -o %s --json", data, flags, model)
		objective := s.coveyObjective(model, data, sparseLabels, 1)
		s.row(name, solver, grouped(s.number(r, "iterations")), score(objective), score(optimum))
		s.atMost(name+": objective of `"+solver+"`, relative to LIBLINEAR's", math.Abs(objective/optimum-1), 1e-4, relative)
	}
}
