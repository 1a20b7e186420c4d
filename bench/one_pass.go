package main

import (
	"fmt"

	"github.com/covey-ml/covey/bench/clicklog"
)

// onePassSuite has the runs without a tuning flag, and those on Vowpal Wabbit's files.
func onePassSuite(s *session) {
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	covey := func(data, flags, model string) job {
		return newJob(s.repeats, "covey train %s%s --threads %d -o %s --json", data, flags, s.threads, model)
	}
	s.table("Input", "Program", "File to model", "Peak memory", "Test log loss")
	row := func(input, program string, r result, loss float64) {
		s.row(input, program, seconds(r.seconds()), megabytes(r.peak()), score(loss))
	}

	runs := s.interleave(covey("train.tsv", "", "plain.covey"), s.clickJob("train.tsv", "fixed.covey", s.threads),
		covey("train.tsv", " --solver online", "online.covey"))
	plainSeconds, plainLoss := runs[0].seconds(), s.coveyLogLoss("plain.covey", "test.tsv", clickLabels)
	row("TSV", "Covey", runs[0], plainLoss)
	row("TSV", "`--l1 5 --bins log2`", runs[1], s.coveyLogLoss("fixed.covey", "test.tsv", clickLabels))
	row("TSV", "`--solver online`", runs[2], s.coveyLogLoss("online.covey", "test.tsv", clickLabels))
	s.atMost("Time with no flags, against a fixed penalty", plainSeconds/runs[1].seconds(), 2, times)
	s.atMost("Test loss with no flags", plainLoss, 0.4446, score)

	for _, f := range []struct {
		name, suffix string
		format       clicklog.Format
	}{{"one namespace", ".vw", clicklog.VW()}, {"39 namespaces", ".ns.vw", clicklog.VWNamespaces()}} {
		train, test := "train"+f.suffix, "test"+f.suffix
		s.generate(sample{train, f.format, s.rows, trainSeed}, sample{test, f.format, s.testRows(), testSeed})
		runs := s.interleave(covey(train, " --solver online", "online.covey"), covey(train, " --l1 5", "fixed.covey"),
			covey(train, "", "plain.covey"), vwJob(train, s.repeats))
		online, vw := s.coveyLogLoss("online.covey", test, sparseLabels), s.vwResult(runs[3], test)
		row(f.name, "`--solver online`", runs[0], online)
		row(f.name, "`--l1 5`", runs[1], s.coveyLogLoss("fixed.covey", test, sparseLabels))
		row(f.name, "Covey", runs[2], s.coveyLogLoss("plain.covey", test, sparseLabels))
		s.row(f.name, "Vowpal Wabbit", seconds(vw.total), megabytes(vw.peak), score(vw.testLogLoss))
		s.atLeast("Online, "+f.name+": speed against Vowpal Wabbit", vw.total/runs[0].seconds(), 5, times)
		s.atLeast("Long-term: the same", vw.total/runs[0].seconds(), 8, times)
		s.atMost("Online, "+f.name+": test loss", online, 0.445, score)
		s.atMost("Online, "+f.name+": peak memory", runs[0].peak(), 120e6, megabytes)
		s.atLeast("Fixed penalty, "+f.name+": speed against Vowpal Wabbit", vw.total/runs[1].seconds(), 2, times)
		s.atLeast("Long-term: no flags, "+f.name+": speed against Vowpal Wabbit", vw.total/runs[2].seconds(), 3, times)
		s.atLeast("Long-term: no flags, from TSV, against Vowpal Wabbit on "+f.name, vw.total/plainSeconds, 3, times)
	}
	s.once("covey train train.ns.vw --solver online --threads 7 -o online-7.covey")
	s.once("covey-purego train train.ns.vw --solver online --threads 1 -o online-1.covey")
	s.identical(fmt.Sprintf("Online models on %d and 7 threads, and on 1 from the `purego` build", s.threads),
		"online.covey", "online-7.covey", "online-1.covey")

	s.table("Table", "Test log loss", "With `--solver online`")
	for _, name := range []string{"criteo", "amazon", "adult", "flights"} {
		testLoss := func(flags string) float64 {
			s.once("covey train data/tables/%s/train.csv.gz --label y%s -o table.covey", name, flags)
			return s.number(s.unlisted("covey eval table.covey data/tables/%s/test.csv.gz --json", name), "log_loss")
		}
		exact, online := testLoss(""), testLoss(" --solver online")
		s.row(name, score(exact), score(online))
		s.atMost(name+": online loss above the exact solver's", online/exact-1, 0.02, percent)
	}
}
