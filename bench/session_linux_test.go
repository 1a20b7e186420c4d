package main

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

// shellSession has the tool "covey" run a shell script.
func shellSession(t *testing.T, script string, files map[string]string) *session {
	t.Helper()
	if _, err := exec.LookPath("taskset"); err != nil {
		t.Skip("needs taskset")
	}
	s := newSession(t, files)
	s.cpus = availableCPUs()
	s.tools = map[string]tool{"covey": {argv: []string{"sh", "-c", script, "covey"}}}
	return s
}

func TestRunsArePinned(t *testing.T) {
	s := shellSession(t, "grep Cpus_allowed_list /proc/self/status", nil)
	r := s.run(job{command: "covey", runs: 2, cores: 1})
	if len(r) != 2 || string(r[1].stdout) != "Cpus_allowed_list:\t"+s.cpus[0]+"\n" {
		t.Errorf("got %+v and %q", r, s.problems)
	}
}

func TestPeakMemoryIsTheChildsOwn(t *testing.T) {
	s := shellSession(t, "true", nil)
	const size = 200 << 20
	runtime.KeepAlive(bytes.Repeat([]byte{1}, size))
	var ownKilobytes float64
	if _, err := fmt.Sscan(procField("/proc/self/status", "VmHWM"), &ownKilobytes); err != nil {
		t.Skip("the kernel gives no peak resident size")
	}
	if peak := s.once("covey").peak(); !(peak > 0 && peak < ownKilobytes*1024-size/2) {
		t.Errorf("a shell took %s; problems: %q", megabytes(peak), s.problems)
	}
}

func TestFailureIsReportedWithItsCause(t *testing.T) {
	s := shellSession(t, "echo reading >&2; echo no such column >&2; exit 2", nil)
	r := s.once("covey train")
	if !math.IsNaN(r.seconds()) || !strings.Contains(s.markdown(), "`covey train` failed (exit status 2): no such column") {
		t.Errorf("got %v and %s", r, s.markdown())
	}
}

func TestObjectiveFromPredictionsAndWeights(t *testing.T) {
	s := shellSession(t, `for output; do :; done; cp "$1" "$output"`, map[string]string{
		"model":   "",
		"data":    "label\tx\n1\ta\n0\tb\n",
		"predict": "prediction,probability\n1,0.5\n1,0.75\n",
		"export":  "feature,weight\n(intercept),-7\n\"x in [1, 2)\",-0.25\nx=b,1e-1\n",
	})
	wantNear(t, "the objective", s.coveyObjective("model", "data", clickLabels, 5), math.Log(8)+5*0.35)
}
