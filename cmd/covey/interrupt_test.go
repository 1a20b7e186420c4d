//go:build unix

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestInterruptLeavesACheckpoint(t *testing.T) {
	t.Chdir(t.TempDir())
	var data strings.Builder
	for _, v := range visits(2000, rand.New(rand.NewPCG(1, 0))) {
		data.WriteString(visitRow("vw", v) + "\n")
	}
	for name, content := range map[string]string{"d.vw": data.String(), "m": "the previous model"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Boosting takes small steps, so with no tolerance it goes on until it is stopped.
	train := func(flags ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "covey", append(strings.Fields("train d.vw --l1 0.01 --solver boost --tolerance 0"), flags...)...)
	}
	message := interruptAt(t, train("-o", "m", "--checkpoint", "saved", "--iterations", "1000000"), "saved/iteration-0003.covey")
	if !strings.Contains(message, "interrupted; add --resume") {
		t.Errorf("the message does not say how to go on:\n%s", message)
	}
	if got := readFile(t, "m"); got != "the previous model" {
		t.Error("the previous model was replaced")
	}

	done, err := filepath.Glob("saved/iteration-*.covey")
	if err != nil {
		t.Fatal(err)
	}
	limit := strconv.Itoa(len(done) + 5)
	said, err := train("-o", "resumed", "--checkpoint", "saved", "--resume", "--iterations", limit).CombinedOutput()
	if err != nil || !bytes.Contains(said, fmt.Appendf(nil, "after %d iterations", len(done))) {
		t.Fatalf("resuming after %d iterations: %v\n%s", len(done), err, said)
	}
	if said, err := train("-o", "whole", "--iterations", limit).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	if readFile(t, "resumed") != readFile(t, "whole") {
		t.Error("the resumed model differs from that of an unbroken run")
	}
}

// interruptAt starts a command, interrupts it once a file exists, and returns its standard error.
func interruptAt(t *testing.T, cmd *exec.Cmd, path string) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		select {
		case err := <-ended:
			t.Fatalf("the command ended before it wrote %s: %v\n%s", path, err, &stderr)
		case <-time.After(time.Millisecond):
		}
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := <-ended; cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("got %v, want exit status 1\n%s", err, &stderr)
	}
	return stderr.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
