package main

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/covey-ml/covey"
)

// integerIDs has the columns of the real tables that peers are told to take as categories.
var integerIDs = map[string]string{
	"amazon":  "RESOURCE MGR_ID ROLE_ROLLUP_1 ROLE_ROLLUP_2 ROLE_DEPTNAME ROLE_TITLE ROLE_FAMILY_DESC ROLE_FAMILY ROLE_CODE",
	"flights": "flight", "flights-later": "flight", "movielens": "userId movieId",
}

func lossText(x float64) string { return format("%.5g", x) }

func cpuSeconds(r result) float64 {
	return r.median(func(m measurement) float64 { return m.cpuSeconds })
}

func autoSuite(s *session) {
	peers := []string{"lightgbm", "lightgbm-stopped", "xgboost", "catboost"}
	runs := map[[2]string]result{}
	for _, t := range realTables {
		for _, peer := range peers {
			runs[[2]string{t.name, peer}] = s.unlisted("peer_trees.py defaults %s data/tables/%s %s %s",
				peer, t.name, t.metric, integerIDs[t.name])
		}
	}
	s.table("Table", "LightGBM", "stopped", "XGBoost", "CatBoost", "its CPU time", "`--model auto`", "its CPU time",
		"Share of trees")
	var logs, worst, ours, theirs float64
	for _, t := range realTables {
		cells, best := []any{t.name}, math.Inf(1)
		for _, peer := range peers {
			loss := s.number(runs[[2]string{t.name, peer}], t.metric)
			cells, best = append(cells, lossText(loss)), min(best, loss)
		}
		train := fmt.Sprintf("covey train data/tables/%s/train.csv.gz --label y --model auto --threads 1 -o auto.covey --json", t.name)
		if t.metric == "rmse" {
			train += " --loss squared"
		}
		trained, catBoost := s.once("%s", train), runs[[2]string{t.name, "catboost"}]
		loss := s.number(s.unlisted("covey eval auto.covey data/tables/%s/test.csv.gz --json", t.name), t.metric)
		s.row(append(cells, seconds(s.number(catBoost, "cpu_seconds")), lossText(loss), seconds(cpuSeconds(trained)),
			percent(s.shareOfTrees(trained)))...)
		logs, worst = logs+math.Log(loss/best), max(worst, loss/s.number(catBoost, t.metric)-1)
		ours, theirs = ours+cpuSeconds(trained), theirs+s.number(catBoost, "cpu_seconds")
	}
	s.atMost("Loss over that of the best peer, geometric mean", math.Exp(logs/float64(len(realTables))), 1, score)
	s.atMost("The most that a table's is above CatBoost's", worst, 0.06, percent)
	s.atMost("CPU time, as a share of CatBoost's", ours/theirs, 0.05, percent)
}

func (s *session) shareOfTrees(r result) float64 {
	var parts []struct {
		Name   string
		Weight float64
	}
	if r.failed() || !s.ok(r[0].decode("parts", &parts)) {
		return unknown
	}
	for _, part := range parts {
		if part.Name == "trees" {
			return part.Weight
		}
	}
	return 0
}

func treesSuite(s *session) {
	const equal = "--label y --model trees --trees 100 --leaves 31 --rate 0.1 --cross none"
	s.unlisted("peers.py floats all.parquet %d 30", s.rows+s.rows/5)
	s.unlisted("peer_trees.py split all.parquet floats.parquet floats-test.parquet %d", s.rows)
	s.unlisted("peers.py table-to-parquet data/tables/flights/train.csv.gz flights.parquet")
	s.unlisted("peers.py table-to-parquet data/tables/flights/test.csv.gz flights-test.parquet")
	s.table("Table", "Program", "Parquet to model", "Peak memory", "Test log loss")
	for _, name := range []string{"floats", "flights"} {
		peer := func(peer string) job {
			return newJob(s.repeats, "peer_trees.py equal %s %s.parquet %[2]s-test.parquet %d %s", peer, name, s.threads,
				integerIDs[name])
		}
		runs := s.interleave(newJob(s.repeats, "covey train %s.parquet %s --threads %d -o %[1]s.covey", name, equal,
			s.threads),
			peer("lightgbm"), peer("xgboost"))
		ours := runs[0]
		loss := s.number(s.unlisted("covey eval %s.covey %[1]s-test.parquet --json", name), "log_loss")
		s.row(name, "Covey", seconds(ours.seconds()), megabytes(ours.peak()), lossText(loss))
		fastest, smallest, best := math.Inf(1), math.Inf(1), math.Inf(1)
		for i, title := range []string{"LightGBM", "XGBoost"} {
			r := runs[1+i]
			s.row(name, title, seconds(s.number(r, "seconds")), megabytes(r.peak()), lossText(s.number(r, "log_loss")))
			fastest, smallest, best = min(fastest, s.number(r, "seconds")), min(smallest, r.peak()),
				min(best, s.number(r, "log_loss"))
		}
		s.atLeast(name+": speed, against the faster peer", fastest/ours.seconds(), 3, times)
		s.atMost(name+": peak memory, against the smaller peer's", ours.peak()/smallest, 1, times)
		s.atMost(name+": loss above the better peer's", loss/best-1, 0.005, percent)
	}
	for _, other := range []struct{ what, program, flags string }{
		{"1 thread", "covey", "--threads 1"}, {"7 threads", "covey", "--threads 7"},
		{"3 ranks", "covey", "--engine local --workers 3"}, {"`--memory 128MiB`", "covey", "--memory 128MiB"},
		{"the `purego` build", "covey-purego", ""},
	} {
		s.unlisted("%s train flights.parquet %s %s -o other.covey", other.program, equal, other.flags)
		s.identical("flights: the model with "+other.what, "flights.covey", "other.covey")
	}
	s.predictTrees()
}

// predictTrees times rows like those of floats.parquet.
func (s *session) predictTrees() {
	const rowsTimed, columns = 20_000, 30
	s.unlisted("peers.py floats few.parquet 50000 %d", columns)
	s.once("covey train few.parquet --label y --model trees --trees 500 --leaves 31 -o 500.covey")
	model, err := covey.Load(s.path("500.covey"))
	if !s.ok(err) {
		return
	}
	random, rows := rand.New(rand.NewPCG(1, 1)), make([]map[string]any, rowsTimed)
	for i := range rows {
		rows[i] = map[string]any{}
		for column := range columns {
			rows[i][fmt.Sprint("x", column)] = random.NormFloat64()
		}
	}
	took := s.figure(timePredict(model, rows, true))
	s.paragraph("`Model.Predict` takes a fresh row of %d numbers through 500 trees of 31 leaves in %s.", columns,
		microseconds(took))
	s.below("`Model.Predict` with 500 trees", took, 10e-6, microseconds)
}
