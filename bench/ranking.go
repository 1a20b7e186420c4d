package main

import (
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/bench/clicklog"
)

func rankingSuite(s *session) {
	const folder = "data/ranking/"
	s.table("Model", "Time", "Hit rate at 10", "NDCG at 10", "MRR", "AUC in groups")
	for _, model := range []string{"linear", "fm"} {
		trained := s.once("covey train %strain.csv.gz --label y --model %s -o m.covey", folder, model)
		tested := s.unlisted("covey eval m.covey %stest.csv.gz --group user --json", folder)
		hits, ndcg, auc := s.number(tested, "hit_rate_at_10"), s.number(tested, "ndcg_at_10"), s.number(tested, "group_auc")
		s.row("`"+model+"`", seconds(trained.seconds()), score(hits), score(ndcg), score(s.number(tested, "mrr")), score(auc))
		if model == "fm" {
			s.atLeast("Hit rate at 10", hits, 0.70, score)
			s.atLeast("NDCG at 10", ndcg, 0.46, score)
		}
		s.unlisted("covey predict m.covey %stest.csv.gz --keep user,y -o scores.csv", folder)
		peer := s.unlisted("peers.py rank scores.csv user y")
		s.below("NDCG and AUC of `"+model+"`, from scikit-learn's",
			max(math.Abs(ndcg-s.number(peer, "ndcg")), math.Abs(auc-s.number(peer, "auc"))), 1e-9, relative)
	}

	const ratings = "data/tables/movielens/"
	s.table("Model", "Time", "Test RMSE of the ratings")
	var losses []float64
	for _, model := range []string{"linear", "fm"} {
		trained := s.once("covey train %strain.csv.gz --label y --loss squared --model %s -o m.covey", ratings, model)
		rmse := s.number(s.unlisted("covey eval m.covey %stest.csv.gz --json", ratings), "rmse")
		s.row("`"+model+"`", seconds(trained.seconds()), score(rmse))
		losses = append(losses, rmse)
	}
	s.below("RMSE less the linear model's", losses[1]-losses[0], 0, score)
}

func factorsSuite(s *session) {
	const rank = 4 // Vowpal Wabbit's time grows in proportion
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.table("Program", "File to model", "A pass alone", "Peak memory", "Test log loss")
	train := func(name, model, flags string, runs int) (took, loss float64) {
		r := s.measure(newJob(runs, "covey train train.tsv %s --threads %d -o %s --json", flags, s.threads, model))
		var epochs []struct{ Seconds float64 }
		pass := unknown
		if !r.failed() && r[0].decode("epochs", &epochs) == nil {
			pass = s.number(r, "solve_seconds") / float64(len(epochs))
		}
		loss = s.coveyLogLoss(model, "test.tsv", clickLabels)
		s.row(name, seconds(r.seconds()), seconds(pass), megabytes(r.peak()), score(loss))
		return r.seconds(), loss
	}
	_, linear := train("`--model linear`", "linear.covey", "--model linear", 1)
	_, loss := train("`--model fm`", "fm.covey", "--model fm", 1)
	onePass := fmt.Sprintf("--model fm --factors %d --epochs 1 --patience 0", rank)
	took, passLoss := train("`"+onePass+"`", "pass.covey", onePass, s.repeats)
	vw := s.vwWithFactors(rank)
	vwLoss := s.vwLossWithFactors(vw)
	s.row("Vowpal Wabbit, FTRL with `--lrqfa`", seconds(vw.seconds), blank, megabytes(vw.peak), score(vwLoss))
	s.below("Test log loss less the linear model's", loss-linear, 0, score)
	s.atLeast("Speed of one pass from the file, against Vowpal Wabbit's `--lrqfa`", vw.seconds/took, 4, times)
	s.atMost("Its test log loss less Vowpal Wabbit's", passLoss-vwLoss, 0, score)
	s.scoreCandidates()
}

type vwPass struct{ seconds, peak float64 }

// vwWithFactors takes one pass with factors for all pairs of columns. Its default update diverges on those.
func (s *session) vwWithFactors(rank int) vwPass {
	data := fmt.Sprintf("columns-%d.vw", s.rows)
	s.generate(sample{data, clicklog.VWByColumn(), s.rows, trainSeed})
	const train = "peers.py vw -d %s --loss_function logistic -b 24 --ftrl --ftrl_alpha 0.04 --lrqfa %s%d -f vw.model --quiet"
	r := s.once(train, data, clicklog.Namespaces, rank)
	return vwPass{s.number(r, "seconds"), r.peak()}
}

func (s *session) vwLossWithFactors(last vwPass) float64 {
	s.generate(sample{"test.columns.vw", clicklog.VWByColumn(), s.testRows(), testSeed})
	const test = "peers.py vw -d test.columns.vw -t -i vw.model --loss_function logistic -p vw.scores --quiet"
	if math.IsNaN(last.seconds) || s.unlisted(test).failed() {
		return unknown
	}
	probabilities := s.labels("vw.scores", labelColumn{separator: " "})
	const sure = 15 // log odds, beyond which a probability would round to 1
	for i, logOdds := range probabilities {
		probabilities[i] = 1 / (1 + math.Exp(-max(-sure, min(logOdds, sure))))
	}
	return s.figure(meanScore(logLoss, s.labels("test.columns.vw", sparseLabels), probabilities))
}

func milliseconds(x float64) string { return format("%.3f ms", 1e3*x) }

func (s *session) scoreCandidates() {
	const count = 1000
	context, ads := clicklog.Candidates(count, testSeed)
	var ids, columns, whole []covey.Row
	for _, ad := range ads {
		row := maps.Clone(context)
		maps.Copy(row, ad)
		ids, columns, whole = append(ids, covey.Row{"C24": ad["C24"]}), append(columns, ad), append(whole, row)
	}
	s.table("Model", "`PredictCandidates` of an id", "Of eight columns", "`Predict` of each whole row")
	for _, name := range []string{"linear", "fm"} {
		m, err := covey.Load(s.path(name + ".covey"))
		if !s.ok(err) {
			continue
		}
		shared := func(candidates []covey.Row) float64 {
			return s.medianTime(func() error {
				_, err := m.PredictCandidates(context, candidates)
				return err
			})
		}
		ofIDs, ofColumns := shared(ids), shared(columns)
		each := s.medianTime(func() (err error) {
			for i := 0; i < count && err == nil; i++ {
				_, err = m.Predict(whole[i])
			}
			return err
		})
		s.row("`"+name+"`", milliseconds(ofIDs), milliseconds(ofColumns), milliseconds(each))
		s.below("1,000 ids for one context, by `"+name+"`", ofIDs, 0.5e-3, milliseconds)
		s.below("1,000 candidates of eight columns, by `"+name+"`", ofColumns, 0.5e-3, milliseconds)
	}
}

func (s *session) medianTime(work func() error) float64 {
	const runs = 201
	var r result
	for range runs {
		start := time.Now()
		if !s.ok(work()) {
			return unknown
		}
		r = append(r, measurement{seconds: time.Since(start).Seconds()})
	}
	return r.seconds()
}

// wideSuite takes the peak of the largest process, whether that is a worker or the launcher.
func wideSuite(s *session) {
	const train = "covey train train.tsv --layers embed:816,relu,dense:16,relu --epochs 1 -o wide.covey --json "
	s.generateTSV("train.tsv", s.rows/4, trainSeed)
	s.generateTSV("test.tsv", s.testRows(), testSeed)
	s.table("Run on", "Parameters", "Largest peak", "Test log loss")
	run := func(name, flags string) (peak, loss float64) {
		r := s.once("%s", train+flags)
		loss = s.coveyLogLoss("wide.covey", "test.tsv", clickLabels)
		s.row(name, grouped(s.number(r, "parameters")), megabytes(r.peak()), score(loss))
		return r.peak(), loss
	}
	peak, loss := run("One machine", fmt.Sprint("--threads ", s.threads))
	sharedPeak, sharedLoss := run("Downpour on 4 workers", downpourOn(4)+" --checkpoint epochs")
	s.atMost("Peak memory of the largest of 4 workers, against one machine", sharedPeak/peak, 0.45, percent)
	s.atMost("Their test loss above one machine's", sharedLoss/loss-1, 0.01, percent)
}
