package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// unequalWorkers times two workers of which one shares its core with a busy loop. Covey always
// weighs its workers, so for equal shares the loop starts just after it has measured them.
func (s *session) unequalWorkers() {
	const afterMeasuring = 500 * time.Millisecond
	if len(s.cpus) < 2 || !s.ok(s.tools["covey"].err) || !s.ok(os.WriteFile(s.path("secret"), []byte(rand.Text()+rand.Text()), 0o600)) {
		return
	}
	var weighed, equal result
	for try := 0; try < 2*s.slowRepeats && min(len(weighed), len(equal)) < s.slowRepeats; try++ {
		for _, delay := range []time.Duration{0, afterMeasuring} {
			m, noticed, err := s.besideBusyLoop(delay)
			switch {
			case !s.ok(err):
				return
			case delay == 0:
				weighed = append(weighed, m)
			case !noticed:
				equal = append(equal, m)
			}
		}
	}
	if equal.failed() {
		s.ok(errors.New("the workers were unequal even without the busy loop; run on a quiet machine"))
	}
	s.paragraph("Two workers of one thread on %s rows, of which one shares its core with a busy loop.\n"+
		"For equal shares the loop starts %v late, after the workers are measured.", grouped(float64(10*s.rows)), afterMeasuring)
	s.table("Shares", "File to model", "Solve alone")
	s.row("Equal", seconds(equal.seconds()), seconds(s.number(equal, "solve_seconds")))
	s.row("By measured speed, measuring included", seconds(weighed.seconds()), seconds(s.number(weighed, "solve_seconds")))
	s.identical("Models from equal and from unequal workers", "large.tsv.covey", "unequal.covey")
}

// besideBusyLoop also reports whether Covey said that it gave the workers unequal shares.
func (s *session) besideBusyLoop(delay time.Duration) (m measurement, noticed bool, err error) {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	pinned := func(cpu int, argv ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "taskset", append([]string{"-c", s.cpus[cpu]}, argv...)...)
		cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "COVEY_SECRET_FILE="+s.path("secret"))
		return cmd
	}
	rendezvous, err := os.MkdirTemp(s.dir, "rendezvous")
	if err != nil {
		return m, false, err
	}
	rank := func(i int) *exec.Cmd {
		command := fmt.Sprintf("%s --workers 2 --rank %d --rendezvous", trainClicks("large.tsv", "unequal.covey", 1), i)
		return pinned(i, slices.Concat(s.tools["covey"].argv, strings.Fields(command)[1:], []string{rendezvous})...)
	}
	loop := pinned(1, "sh", "-c", fmt.Sprintf("sleep %g; while :; do :; done", delay.Seconds()))
	if err := loop.Start(); err != nil {
		return m, false, err
	}
	defer func() {
		cancel()
		_ = loop.Wait() // it was killed
	}()
	var stdout, stderr bytes.Buffer
	first, second, start := rank(0), rank(1), time.Now()
	first.Stdout, first.Stderr = &stdout, &stderr
	if err := second.Start(); err != nil {
		return m, false, err
	}
	if err := errors.Join(first.Run(), second.Wait()); err != nil {
		return m, false, fmt.Errorf("unequal workers failed (%w): %s", err, lastLine(stderr.Bytes()))
	}
	return measurement{seconds: time.Since(start).Seconds(), stdout: stdout.Bytes()}, strings.Contains(stderr.String(), "the fastest worker"), nil
}
