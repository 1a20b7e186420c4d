package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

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
	cpu := func(m measurement) float64 { return m.cpuSeconds }
	with, without := runs[0].median(cpu), runs[1].median(cpu)
	s.row("`predict`, CPU time", seconds(with), seconds(without), percent(with/without-1))
	if !s.ok(s.tools["wrk"].err) {
		return
	}
	for _, rows := range []int{1, 100} {
		s.writeRequests(rows)
		watched, bare := s.servedRates()
		what := fmt.Sprintf("`serve`, %s a request", plural.Count(rows, "row"))
		s.row(what, grouped(watched)+" a CPU second", grouped(bare)+" a CPU second", percent(1-watched/bare))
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

// servedRates returns the requests that a server answers in a second of its CPU time, if it watches and if it does not.
// The two are loaded at once, so that whatever else the machine does slows both alike.
func (s *session) servedRates() (watched, bare float64) {
	const duration = 20
	wrk := fmt.Sprintf("wrk -t 1 -c 16 -d %ds -s post.lua URL", duration)
	if !slices.Contains(s.commands, wrk) {
		s.commands = append(s.commands, wrk)
	}
	rates, errs := [2]float64{unknown, unknown}, make([]error, 2)
	var both sync.WaitGroup
	for i, flags := range []string{"", " --no-watch"} {
		v, err := s.startServer(flags)
		if !s.ok(err) {
			continue
		}
		both.Go(func() {
			client := exec.CommandContext(s.ctx, "wrk", strings.Fields(strings.Replace(wrk, "URL", v.URL, 1))[1:]...)
			client.Dir = s.dir
			output, err := client.Output()
			var l load
			errs[i] = errors.Join(err, json.Unmarshal([]byte(lastLine(output)), &l),
				v.cmd.Process.Signal(os.Interrupt), v.cmd.Wait())
			if state := v.cmd.ProcessState; errs[i] == nil && l.Errors == 0 {
				rates[i] = duration * l.Rate / (state.UserTime() + state.SystemTime()).Seconds()
			}
		})
	}
	both.Wait()
	s.ok(errors.Join(errs...))
	return rates[0], rates[1]
}
