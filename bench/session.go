package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// unknown is a figure that could not be measured. It spreads to every figure made from it, so a
// failure is noted once and the suite goes on to what does not depend on it.
var unknown = math.NaN()

// session is the run of one suite, in a folder of its own.
type session struct {
	options
	report
	ctx   context.Context
	tools map[string]tool
	dir   string
}

func (s *session) path(name string) string { return filepath.Join(s.dir, name) }

// ok notes an error, if there is one.
func (s *session) ok(err error) bool {
	if err != nil && !slices.Contains(s.problems, err.Error()) {
		log.Print(err)
		s.problems = append(s.problems, err.Error())
	}
	return err == nil
}

// figure returns x, or notes the error and returns unknown.
func (s *session) figure(x float64, err error) float64 {
	if !s.ok(err) {
		return unknown
	}
	return x
}

// job is a command to measure.
type job struct {
	command string // a tool and its arguments, separated by spaces
	runs    int    // 1 if 0
	cores   int    // all of the session's if 0
	// input and output are files to watch in a program that reads, then works, then writes.
	input, output string
}

func newJob(runs int, command string, args ...any) job {
	return job{command: fmt.Sprintf(command, args...), runs: runs}
}

// on limits the job to a number of cores.
func (j job) on(cores int) job {
	j.cores = cores
	return j
}

// result holds the runs of a job; none if one failed.
type result []measurement

type measurement struct {
	seconds, peakBytes        float64
	cpuSeconds                float64
	inputClosed, outputBegins float64 // seconds from the start
	stdout                    []byte
}

func (r result) failed() bool { return len(r) == 0 }

func (r result) median(of func(measurement) float64) float64 {
	var values []float64
	for _, m := range r {
		values = append(values, of(m))
	}
	slices.Sort(values)
	if len(values) == 0 || math.IsNaN(values[0]) {
		return unknown
	}
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func (r result) seconds() float64 { return r.median(func(m measurement) float64 { return m.seconds }) }
func (r result) peak() float64    { return r.median(func(m measurement) float64 { return m.peakBytes }) }

// number returns the median of a key, such as sync.epochs, in the JSON object that the command prints.
func (s *session) number(r result, key string) float64 {
	return r.median(func(m measurement) float64 {
		x := unknown
		s.ok(m.decode(key, &x))
		return x
	})
}

func (m measurement) decode(key string, value any) error {
	member := m.stdout
	for name := range strings.SplitSeq(key, ".") {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(member, &object) // anything but an object has no members
		member = object[name]
	}
	if json.Unmarshal(member, value) != nil {
		return fmt.Errorf("found no %q in the output %.60q", key, m.stdout)
	}
	return nil
}

// measure runs a job and lists its command in the report.
func (s *session) measure(j job) result {
	s.commands = append(s.commands, j.command)
	return s.run(j)
}

// interleave measures jobs one run of each at a time, so that the machine's noise affects all alike.
func (s *session) interleave(jobs ...job) []result {
	results := make([]result, len(jobs))
	for round := range slices.MaxFunc(jobs, func(a, b job) int { return a.runs - b.runs }).runs {
		for i, j := range jobs {
			if round == 0 {
				s.commands = append(s.commands, j.command)
			} else if round >= j.runs || results[i].failed() {
				continue
			}
			j.runs = 1
			results[i] = append(results[i], s.run(j)...)
			if len(results[i]) == round {
				results[i] = nil
			}
		}
	}
	return results
}

// timed measures a command with the usual number of runs.
func (s *session) timed(command string, args ...any) result {
	return s.measure(newJob(s.repeats, command, args...))
}

// once measures a command whose time matters little.
func (s *session) once(command string, args ...any) result {
	return s.measure(newJob(1, command, args...))
}

// unlisted runs a command that only serves to check another.
func (s *session) unlisted(command string, args ...any) result {
	return s.run(newJob(1, command, args...))
}

func (s *session) run(j job) result {
	words := strings.Fields(j.command)
	tool := s.tools[words[0]]
	if s.ctx.Err() != nil || !s.ok(tool.err) {
		return nil
	}
	cpus := s.cpus
	if j.cores > 0 {
		cpus = cpus[:j.cores]
	}
	var r result
	for range max(j.runs, 1) {
		m, err := s.runProcess(j, slices.Concat([]string{"-c", strings.Join(cpus, ",")}, tool.argv, words[1:]))
		if !s.ok(err) {
			return nil
		}
		log.Printf("%8.2f s  %s", m.seconds, j.command)
		r = append(r, m)
	}
	return r
}

func (s *session) runProcess(j job, tasksetArgs []string) (measurement, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(s.ctx, "taskset", tasksetArgs...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, &stdout, &stderr
	if j.output != "" {
		if err := os.RemoveAll(s.path(j.output)); err != nil {
			return measurement{}, err
		}
	}
	if err := resetOwnPeak(); err != nil {
		return measurement{}, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return measurement{}, err
	}
	var m measurement
	ended := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		m.seconds = time.Since(start).Seconds()
		ended <- err
	}()
	if err := s.watch(j, cmd.Process.Pid, start, &m, ended); err != nil {
		return m, fmt.Errorf("`%s` failed (%w): %s", j.command, err, lastLine(stderr.Bytes()))
	}
	m.peakBytes, m.stdout = peakBytes(cmd.ProcessState), stdout.Bytes()
	m.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return m, nil
}

// watch waits for the process to end, and meanwhile times its phases by its files.
func (s *session) watch(j job, pid int, start time.Time, m *measurement, ended <-chan error) error {
	m.inputClosed, m.outputBegins = unknown, unknown
	if j.output == "" {
		return <-ended
	}
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			if math.IsNaN(m.outputBegins) {
				m.outputBegins = m.seconds
			}
			return err
		case <-ticker.C:
		}
		if j.input != "" && holdsOpen(pid, s.path(j.input)) {
			m.inputClosed = time.Since(start).Seconds()
		}
		if info, err := os.Stat(s.path(j.output)); err == nil && info.Size() > 0 {
			m.outputBegins = time.Since(start).Seconds()
			return <-ended
		}
	}
}

func holdsOpen(pid int, path string) bool {
	file, err := os.Stat(path)
	if err != nil {
		return false
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	return slices.ContainsFunc(descriptors, func(descriptor string) bool {
		open, err := os.Stat(descriptor)
		return err == nil && os.SameFile(open, file)
	})
}
