package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-ml/covey/bench/clicklog"
)

// wrkScript posts the lines of bodies.txt in turn, and ends with its counts as JSON.
const wrkScript = `local requests, sent = {}, 0
function init()
  for body in io.lines("bodies.txt") do requests[#requests + 1] = wrk.format("POST", nil, {}, body) end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(s, latency)
  local e = s.errors
  io.write(string.format('{"rate": %f, "errors": %d, "median": %f, "tail": %f}\n', s.requests / s.duration * 1e6,
    e.connect + e.read + e.write + e.status + e.timeout, latency:percentile(50) / 1e6, latency:percentile(99) / 1e6))
end`

// load is what one run of wrk found.
type load struct {
	Rate, Errors, Median, Tail float64
	reloads, peak              float64
}

// server is a running covey serve.
type server struct {
	URL string
	cmd *exec.Cmd
}

func (s *session) serveUnderLoad() {
	const reloads = 20
	if !s.ok(s.tools["wrk"].err) {
		return
	}
	s.writeRequests(1)
	v, err := s.startServer("")
	if !s.ok(err) {
		return
	}
	runs := []load{s.loadServer(v, reloads), s.loadServer(v, 0), s.loadServer(v, reloads)}
	s.ok(errors.Join(v.cmd.Process.Signal(os.Interrupt), v.cmd.Wait()))

	s.table("Reloads", "Requests a second", "Errors", "Median latency", "99th percentile", "Peak memory so far")
	for _, l := range runs {
		s.row(grouped(l.reloads), grouped(l.Rate), grouped(l.Errors), format("%.2f ms", 1e3*l.Median), format("%.2f ms", 1e3*l.Tail), megabytes(l.peak))
	}
	s.atLeast("One-row requests a second", runs[1].Rate, 10_000, grouped)
	s.atLeast("Reloads in each run that has them", min(runs[0].reloads, runs[2].reloads), reloads, grouped)
	s.atMost("Errors in all runs", runs[0].Errors+runs[1].Errors+runs[2].Errors, 0, grouped)
	s.atMost("Growth of peak memory from the first run to the third", runs[2].peak/runs[0].peak-1, 0.1, percent)
}

// writeRequests gives wrk its script, and bodies of so many rows.
func (s *session) writeRequests(rows int) {
	var bodies []string
	for some := range slices.Chunk(clicklog.Rows(4096, testSeed, false), rows) {
		body, err := json.Marshal(map[string]any{"instances": some})
		s.ok(err)
		bodies = append(bodies, string(body))
	}
	s.writeLines("bodies.txt", bodies)
	s.writeLines("post.lua", []string{wrkScript})
}

func (s *session) startServer(flags string) (*server, error) {
	command := "covey serve clicks.covey --listen 127.0.0.1:0 --json" + flags
	if err := s.replaceServed(); err != nil {
		return nil, err
	}
	if !slices.Contains(s.commands, command) {
		s.commands = append(s.commands, command)
	}
	args := slices.Concat([]string{"-c", strings.Join(s.cpus, ",")}, s.tools["covey"].argv, strings.Fields(command)[1:])
	v := &server{cmd: exec.CommandContext(s.ctx, "taskset", args...)}
	var stderr bytes.Buffer
	v.cmd.Dir, v.cmd.Stderr = s.dir, &stderr
	stdout, err := v.cmd.StdoutPipe()
	if err == nil {
		err = v.cmd.Start()
	}
	if err == nil && json.NewDecoder(stdout).Decode(v) != nil {
		ended := errors.Join(v.cmd.Process.Kill(), v.cmd.Wait())
		err = fmt.Errorf("`%s` failed (%w): %s", command, ended, lastLine(stderr.Bytes()))
	}
	return v, err
}

func (s *session) replaceServed() error {
	model, err := os.ReadFile(s.path("default.covey"))
	if err == nil {
		err = os.WriteFile(s.path("next.covey"), model, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(s.path("next.covey"), s.path("clicks.covey"))
}

// loadServer runs wrk, and counts the reloads that end while it runs.
func (s *session) loadServer(v *server, reloads int) load {
	ctx, stop := context.WithCancel(s.ctx)
	done, failure := 0, make(chan error, 1)
	go func() {
		var err error
		for done < reloads && err == nil {
			if err = s.reload(ctx, v); err == nil {
				done++
			}
		}
		failure <- err
	}()
	command := "wrk -t 1 -c 16 -d 10s -s post.lua "
	if !slices.Contains(s.commands, command+"URL") {
		s.commands = append(s.commands, command+"URL")
	}
	r := s.unlisted("%s%s", command, v.URL)
	stop()
	if err := <-failure; !errors.Is(err, context.Canceled) {
		s.ok(err)
	}
	l := load{unknown, unknown, unknown, unknown, float64(done), unknown}
	if !r.failed() {
		s.ok(json.Unmarshal([]byte(lastLine(r[0].stdout)), &l))
	}
	peak := procField(fmt.Sprintf("/proc/%d/status", v.cmd.Process.Pid), "VmHWM")
	l.peak = 1024 * s.figure(strconv.ParseFloat(strings.TrimSuffix(peak, " kB"), 64))
	return l
}

// reload replaces the model file, and waits until the server has another version.
func (s *session) reload(ctx context.Context, v *server) error {
	before, err := v.version(ctx)
	if err == nil {
		err = s.replaceServed()
	}
	for now := before; err == nil && now == before; {
		time.Sleep(50 * time.Millisecond)
		now, err = v.version(ctx)
	}
	return err
}

func (v *server) version(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(v.URL, ":predict"), nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var status struct {
		Versions [1]struct{ Version string } `json:"model_version_status"`
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	return status.Versions[0].Version, err
}
