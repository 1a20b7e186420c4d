package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/covey-ml/covey/internal/base/atomicfile"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/model"
)

// watchSuite measures what comparing rows with a model's profile costs predict and serve.
func watchSuite(s *session) {
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.generateTSV("new.tsv", s.rows, testSeed)
	if s.once("%s", trainClicks("train.tsv", "default.covey", s.threads)).failed() || !s.ok(s.writeWithoutProfile()) {
		return
	}
	const predict = "covey predict %s new.tsv -o scores.csv --threads %d"
	runs := s.interleave(newJob(s.repeats, predict, "default.covey", s.threads),
		newJob(s.repeats, predict, "bare.covey", s.threads))
	s.table("Work", "Watching", "Not watching", "Cost")
	s.row("`predict`", seconds(runs[0].seconds()), seconds(runs[1].seconds()),
		percent(runs[0].seconds()/runs[1].seconds()-1))
	if !s.ok(s.tools["wrk"].err) {
		return
	}
	for _, rows := range []int{1, 100} {
		s.writeRequests(rows)
		watched, bare := s.servedRates()
		what := fmt.Sprintf("`serve`, %s a request", plural.Count(rows, "row"))
		s.row(what, grouped(watched)+" a second", grouped(bare)+" a second", percent(1-watched/bare))
		s.atMost("Throughput that watching costs "+what, 1-watched/bare, 0.1, percent)
	}
}

func (s *session) writeWithoutProfile() error {
	data, err := os.ReadFile(s.path("default.covey"))
	if err != nil {
		return err
	}
	m, err := model.Read(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	m.Profile = nil
	return atomicfile.Write(s.path("bare.covey"), m.Write)
}

// servedRates returns the median requests a second of a server that watches and of one that does not, loaded in turn.
func (s *session) servedRates() (watched, bare float64) {
	const turns = 5
	var servers []*server
	for _, flags := range []string{"", " --no-watch"} {
		v, err := s.startServer(flags)
		if !s.ok(err) {
			return unknown, unknown
		}
		defer func() { s.ok(errors.Join(v.cmd.Process.Signal(os.Interrupt), v.cmd.Wait())) }()
		servers = append(servers, v)
	}
	var rates [2][]float64
	for turn := range 2 * turns {
		rates[turn%2] = append(rates[turn%2], s.loadServer(servers[turn%2], 0, 2).Rate)
	}
	slices.Sort(rates[0])
	slices.Sort(rates[1])
	return rates[0][turns/2], rates[1][turns/2]
}
