package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/bench/clicklog"
)

func clusterSuite(s *session) {
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.once("covey import train.tsv -o train.store --json")
	alone := s.workersAgainstOne()
	s.unequalWorkers()
	s.againstSpark()
	s.project(s.measureTraffic(), s.measureSolvers(alone))
}

// onWorkers is trainClicks with a worker of one thread for each core.
func (s *session) onWorkers(data, model string) string {
	return fmt.Sprintf("%s --engine local --workers %d", trainClicks(data, model, 1), s.threads)
}

// workersAgainstOne returns the runs on one thread from the store.
func (s *session) workersAgainstOne() result {
	var jobs []job
	for _, data := range []string{"train.tsv", "train.store"} {
		jobs = append(jobs, s.clickJob(data, "one.covey", 1), s.clickJob(data, "threads.covey", s.threads),
			job{command: s.onWorkers(data, data+".covey"), runs: s.repeats})
	}
	runs := s.inTurn(jobs...)
	s.paragraph("The click log's %s rows. The workers' times include starting them and connecting them by encrypted gRPC on loopback.", grouped(float64(s.rows)))
	s.table("Input", "Run on", "File to model", "Solve alone", "Speed against one thread")
	ways := []string{"1 thread", fmt.Sprint(s.threads, " threads"), fmt.Sprint(s.threads, " workers of 1 thread")}
	for i, r := range runs {
		s.row([]string{"Text", "Store"}[i/3], ways[i%3], seconds(r.seconds()), seconds(s.number(r, "solve_seconds")), times(runs[i-i%3].seconds()/r.seconds()))
	}
	s.atLeast(fmt.Sprintf("Speed of %d one-thread workers against one thread, from text", s.threads), runs[0].seconds()/runs[2].seconds(), 1.6, times)
	s.identical("Models from one machine and from workers", "one.covey", "train.tsv.covey", "train.store.covey")
	return runs[3]
}

// sparkLimits are the iterations after which Spark is timed.
var sparkLimits = []string{"5", "10"}

// againstSpark finds, for each test loss that Spark reaches, how soon Covey reaches it.
func (s *session) againstSpark() {
	train, test := clicklog.LIBSVM()
	s.generate(sample{"train.svm", train, s.rows, trainSeed}, sample{"test.svm", test, s.testRows(), testSeed})
	spark := s.once("peer_spark.py train.svm test.svm %d %g %s", s.threads, clickL1, strings.Join(sparkLimits, " "))
	finished, labels := s.coveyLogLoss("one.covey", "test.tsv", clickLabels), s.labels("test.svm", sparseLabels)
	s.paragraph("Spark MLlib minimises the same objective on the same cores, from Parquet vectors that are already binned, numbered and rid of rare features;\n"+
		"its start-up and a fit that warms it up are left out. Covey's workers start from the raw text, and their start-up counts.\n"+
		"Covey's finished model has a test log loss of %s.", score(finished))
	s.table("Spark's iterations", "Test log loss", "Spark", "Covey's iterations to that loss", "Covey", "Speed against Spark")
	var least float64
	for i, limit := range sparkLimits {
		loss, ours := unknown, unknown
		if !spark.failed() {
			loss = s.figure(meanScore(logLoss, labels, s.labels("spark-"+limit+".scores", labelColumn{separator: " "})))
		}
		sweeps := blank
		if n := s.sweepsToReach(loss, finished); n > 0 {
			sweeps, ours = strconv.Itoa(n), s.timed("%s --iterations %d", s.onWorkers("train.tsv", "early.covey"), n).seconds()
		}
		theirs := s.number(spark, limit)
		s.row(limit, score(loss), seconds(theirs), sweeps, seconds(ours), times(theirs/ours))
		if least = min(least, theirs/ours); i == 0 {
			least = theirs / ours
		}
	}
	s.atLeast("Speed to Spark MLlib's test loss, the least of the above", least, 10, times)
}
