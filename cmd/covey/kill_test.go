//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// moment is a time after a process has created so many files, temporary ones included. Counting
// files spreads kills over a run on a machine of any speed, and puts many in the middle of a write.
type moment struct {
	files int
	then  time.Duration
}

// runUntil runs the command, and kills it if it gets to the moment. It returns the files seen created.
func (s *site) runUntil(m moment) (cmd *exec.Cmd, files int, killed bool) {
	descriptor, err := syscall.InotifyInit1(syscall.IN_CLOEXEC | syscall.IN_NONBLOCK)
	s.must(err)
	events := os.NewFile(uintptr(descriptor), "inotify")
	defer func() { go events.Close() }() // which takes the kernel a while
	for _, folder := range []string{"", "saved", "kept"} {
		s.must(os.MkdirAll(s.out(folder), 0o700))
		_, err := syscall.InotifyAddWatch(descriptor, s.out(folder), syscall.IN_CREATE)
		s.must(err)
	}
	cmd = s.covey(s.command)
	s.must(cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
		_ = events.SetReadDeadline(time.Now())
	}()
	for buffer := make([]byte, 4096); files < m.files; {
		n, err := events.Read(buffer)
		if err != nil {
			break
		}
		files += strings.Count(string(buffer[:n]), ".tmp\x00")
	}
	select {
	case <-time.After(m.then):
		_ = cmd.Process.Kill() // it may have ended
	case <-ended:
	}
	<-ended
	killed = cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if !killed && !cmd.ProcessState.Success() {
		s.t.Fatalf("%v\n%s", cmd.ProcessState, cmd.Stderr)
	}
	return cmd, files, killed
}

var never = moment{files: 1 << 30, then: time.Hour}

func TestKillsDamageNothingAndResumeToTheSameModel(t *testing.T) {
	const resuming = " --checkpoint out/saved --resume"
	for seed, c := range []struct {
		name    string
		rows    int
		command string
	}{
		{"import", spilledRows, spillingCommands["import"]},
		{"net", 1000, "train d.csv --layers 32,relu,dropout:0.2 --epochs 6 -o out/m" + resuming},
		{"search", 300, "train d.csv --iterations 4 -o out/m --report out/report.html" + resuming},
		{"auto", 300, "train d.csv --model auto --trees 120 --l2 1 --iterations 2 -o out/m" + resuming},
		{"set", 300, "train d.csv --l2 1,2,3,4 -o out/m --keep-models out/kept"},
		{"embed", 2000, "embed d.csv --text note --sample 0 --epochs 6 -o out/m" + resuming},
	} {
		t.Run(c.name, func(t *testing.T) {
			if testing.Short() && c.name != "net" {
				t.Skip("starts many processes")
			}
			t.Parallel()
			killRepeatedly(newSite(t, c.rows, c.command), rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// killRepeatedly kills a few runs in a row and lets the next finish, until enough kills have landed.
func killRepeatedly(s *site, random *rand.Rand) {
	const inARow, enough, maxRounds = 4, 6, 100
	start := time.Now()
	_, files, _ := s.runUntil(never)
	perFile := time.Since(start) / time.Duration(files+1)
	s.made = s.outputs()

	var midRun, midWrite, resumed int
	for round := 0; midRun < enough || midWrite == 0 || resumed == 0 && strings.Contains(s.command, "--resume"); round++ {
		if round == maxRounds {
			s.t.Fatalf("only %d kills came before the end and %d in a write, and %d runs resumed", midRun, midWrite, resumed)
		}
		s.rewind()
		for range inARow {
			m := moment{files: 1 + random.IntN(files), then: time.Duration(float64(random.IntN(2)) * random.Float64() * float64(perFile))}
			_, _, killed := s.runUntil(m)
			when := fmt.Sprintf("after a kill at %+v", m)
			earlier, strays := s.wantNoDamage(when)
			if killed && len(earlier) > 0 {
				midRun++
			}
			midWrite += min(len(strays), 1)
			s.wantNoPile(when, strays)
			if !killed {
				s.rewind()
			}
		}
		cmd, _, _ := s.runUntil(never)
		s.wantFinished("after kills")
		resumed += strings.Count(fmt.Sprint(cmd.Stderr), "resuming ")
	}
}

// wantNoPile allows one temporary file for each output, where a folder counts as one.
func (s *site) wantNoPile(when string, strays []string) {
	var outputs []string
	for _, name := range strays {
		output, _, _ := strings.Cut(name, ".covey-")
		if output, _, _ = strings.Cut(output, "/"); slices.Contains(outputs, output) {
			s.t.Fatalf("%s: %q are left", when, strays)
		}
		outputs = append(outputs, output)
	}
}

// The names in these folders depend on the options, so a later run need not write them again.
func TestLeftoversOfAKilledJobGoWithTheNextOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, 100, "train d.csv --l2 1,2 --iterations 1 -o out/m --keep-models out/kept --checkpoint out/saved")
	s.succeed(s.command)
	s.made = s.outputs()
	for _, name := range []string{"saved/.iteration-0099.covey", "kept/.l2=7.covey"} {
		s.must(os.WriteFile(s.out(name+".covey-"+strings.Repeat("A", 26)+".tmp"), []byte("half"), 0o600))
	}
	s.succeed(s.command)
	s.wantFinished("after a killed job with other options")
}
