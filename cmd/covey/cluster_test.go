//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

const clickLog = "clicks.csv --label clicked"

func TestLosingAWorkerGivesTheSameModel(t *testing.T) {
	for _, c := range []struct {
		name    string
		rank    int
		signal  syscall.Signal
		timeout string
		cause   string
	}{
		{"killed", 2, syscall.SIGKILL, "1m", `rank 2 on \S+ was lost: its connection broke`},
		{"rank 0 killed", 0, syscall.SIGKILL, "1m", `rank 0 on \S+ was lost`},
		{"evicted", 1, syscall.SIGTERM, "1m", `rank 1 on \S+ was stopped`},
		{"frozen", 1, syscall.SIGSTOP, "3s", `rank 1 on \S+ was lost: it was silent for 3s`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name != "killed" {
				skipIfShort(t)
			}
			t.Parallel()
			train := clickLog + slowly + "150"
			j := startLine(t, jobFolder(t), "covey train %s -o m --json --engine local --workers 3 --checkpoint saved --timeout %s", train, c.timeout)
			j.untilFile("saved/iteration-0003.covey")
			j.signalWorker(c.rank, c.signal)
			j.want(0, "warning: "+c.cause, `resuming training after \d+ iterations`).wantCluster(3, 1).wantModelOf(train)
		})
	}
}

func TestRestartsNeedNoCheckpointFlag(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	train := clickLog + slowly + "1500"
	j := startLine(t, jobFolder(t), "COVEY_TEST_FAST_CLOCK=1 covey train %s -o m --json --engine local --workers 2", train)
	j.untilFile(".m.checkpoint/[^.]*.state")
	j.signalWorker(0, syscall.SIGKILL)
	j.want(0, `resuming training after \d+ iteration`).wantCluster(2, 1).wantModelOf(train)
	if left, _ := filepath.Glob(filepath.Join(j.cmd.Dir, ".*")); len(left) > 0 {
		t.Errorf("%q is left", left)
	}
}

// killRank0 kills rank 0 of so many tries, each once it has done an iteration.
func killRank0(j *clusterJob, tries int) {
	for range tries {
		done, _ := filepath.Glob(filepath.Join(j.cmd.Dir, "saved/iteration-*"))
		j.untilFile(fmt.Sprintf("saved/iteration-%04d.covey", len(done)+3))
		j.signalWorker(0, syscall.SIGKILL)
	}
}

func TestLaterRestartsHaveFewerWorkers(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	train := clickLog + slowly + "200"
	j := startLine(t, jobFolder(t), "covey train %s -o m --json --engine local --workers 3 --checkpoint saved", train)
	killRank0(j, 2)
	j.want(0, "with 3 of 3 workers", "with 2 of 3 workers").wantCluster(2, 2).wantModelOf(train)
}

func TestRestartsAreBounded(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	j := startLine(t, jobFolder(t), "covey train %s 1000000 -o m --engine local --workers 2 --checkpoint saved", clickLog+slowly)
	killRank0(j, 5)
	j.want(1, `covey: gave up after 4 restarts: rank 0 on \S+ was lost`)
}

func TestEndingTheLauncherEndsEverything(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 1, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			temporary := t.TempDir()
			j := startLine(t, jobFolder(t, "m", "the previous model"), "TMPDIR=%s covey train %s 1000000 -o m --engine local --workers 3", temporary, clickLog+slowly)
			j.untilFile(".m.checkpoint")
			j.wantSecretHidden()
			wantLoopbackOnly(j)
			j.signalWorker(1, syscall.SIGSTOP) // even one that cannot hear
			testenv.Must(t, j.cmd.Process.Signal(signal))
			if j.want(status); signal == syscall.SIGINT && !strings.HasSuffix(j.stderr.String(), "covey: interrupted\n") {
				t.Errorf("it says:\n%s", &j.stderr)
			}
			if readFile(t, j.cmd.Dir, "m") != "the previous model" {
				t.Error("the previous model was replaced")
			}
			if left, _ := filepath.Glob(filepath.Join(temporary, "covey*")); len(left) > 0 {
				t.Errorf("%q is left", left)
			}
		})
	}
}

func wantLoopbackOnly(j *clusterJob) {
	j.t.Helper()
	sockets, listeners := map[string]bool{}, 0
	for pid := range j.processes() {
		files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, file := range files {
			target, _ := os.Readlink(file)
			sockets[target] = true
		}
	}
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for entry := range strings.Lines(readFile(j.t, "/proc/net/tcp") + string(v6)) {
		const address, state, inode = 1, 3, 9
		if f := strings.Fields(entry); f[state] == "0A" && sockets["socket:["+f[inode]+"]"] {
			if listeners++; !strings.HasPrefix(f[address], "0100007F:") {
				j.t.Errorf("the job listens at %s", f[address])
			}
		}
	}
	if listeners == 0 {
		j.t.Error("no listener was found")
	}
}

// startRanks starts a rank for each of the flags, which meet in a folder.
func startRanks(t *testing.T, folder, train string, flags ...string) (ranks []*clusterJob) {
	for _, own := range flags {
		ranks = append(ranks, startLine(t, folder, "COVEY_SECRET_FILE=secret COVEY_HOST=127.0.0.1 covey train %s -o m --rendezvous meet %s", train, own))
	}
	return ranks
}

func TestRanksThatTheUserStarts(t *testing.T) {
	t.Parallel()
	five := "y,x\n1,a\n0,b\n1,a\n0,c\n1,b\n"
	const train = "1.csv 2.csv 3.csv --label y --l2 1"
	folder := jobFolder(t, "1.csv", five, "2.csv", "y,x\n", "3.csv", strings.ReplaceAll(five, "a", "d"))
	ranks := startRanks(t, folder, train+" --json --workers 3", "--rank 2 --threads 1", "--rank 0", "--rank 1")
	ranks[1].want(0, "label").wantCluster(3, 0).wantModelOf(train)
	for _, other := range []*clusterJob{ranks[0].want(0), ranks[2].want(0)} {
		if other.stdout.Len()+other.stderr.Len() > 0 {
			t.Errorf("a rank other than 0 says:\n%s%s", &other.stdout, &other.stderr)
		}
	}
}

func TestEveryRankGivesTheFirstCause(t *testing.T) {
	for _, c := range []struct {
		name, train string
		flags       []string
		status      int
		cause       string
	}{
		{"two of three", clickLog + " --workers 3 --timeout 3s", []string{"--rank 0", "--rank 2"}, 1, `2 of 3 joined .* \(missing: rank 1\)`},
		{"a corrupt shard", "clicks.csv bad.csv --label clicked --workers 3", []string{"--rank 0", "--rank 1", "--rank 2"}, 1, `bad.csv.*6002`},
		{"one rank twice", clickLog + " --workers 3", []string{"--rank 0", "--rank 1", "--rank 1"}, 2, "two workers claim rank 1"},
		{"other options", clickLog + " --workers 2", []string{"--rank 0 --l1 2", "--rank 1 --l1 3"}, 2, "other options than rank 0: --l1=3 against --l1=2"},
		{"no place for the output", clickLog + " --workers 2", []string{"--rank 0 -o absent/m", "--rank 1"}, 1, "absent"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			folder := jobFolder(t, "bad.csv", exampleClicks()+"1,2,3,4,5,6,7,8,9\n")
			for _, rank := range startRanks(t, folder, c.train, c.flags...) {
				rank.want(c.status, "covey: .*"+c.cause)
			}
			if _, err := os.Stat(filepath.Join(folder, "m")); err == nil {
				t.Error("a model was written")
			}
		})
	}
}

func TestAClosedRendezvousIsAnError(t *testing.T) {
	t.Parallel()
	// A socket that is bound and does not listen keeps the port closed.
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	testenv.Must(t, err)
	defer syscall.Close(socket)
	testenv.Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	testenv.Must(t, err)
	address := net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: bound.(*syscall.SockaddrInet4).Port}
	startLine(t, jobFolder(t), "COVEY_SECRET_FILE=secret covey train %s -o m --rendezvous %v --rank 1 --workers 2 --timeout 500ms", clickLog, &address).
		want(1, "rank 0 did not answer at the rendezvous .* within 500ms .*connection refused")
}

// The stand-in for mpirun notes its arguments, and starts two workers.
func TestArgumentsStayText(t *testing.T) {
	t.Parallel()
	const odd = `a b;$(touch x)'"*` + "`\xff"
	folder := jobFolder(t, odd+".csv", exampleClicks(), "mpirun", `#!/bin/sh
while [ "$2" != worker ]; do printf '%s\n' "$1" >>given; shift; done
OMPI_COMM_WORLD_RANK=1 "$@" &
OMPI_COMM_WORLD_RANK=0 "$@"
wait
`)
	startJob(t, folder, append(line("PATH=%s:%s covey train --label clicked --l1 1,2 -o m --json --engine mpi --workers 2 --rendezvous 127.0.0.1:0", folder, os.Getenv("PATH")),
		odd+".csv", "--keep-models", odd, "--engine-arg", odd)...).want(0).wantCluster(2, 0)
	kept, err := os.ReadDir(filepath.Join(folder, odd))
	if given := readFile(t, folder, "given"); len(kept) != 2 || !strings.HasSuffix(given, "\n"+odd+"\n") {
		t.Errorf("%d models were kept (%v), and the engine got %q", len(kept), err, given)
	}
}

func TestLosingAWorkerGivesTheSameTrees(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	const train = clickLog + " --model trees --trees 600 --leaves 4"
	j := startLine(t, jobFolder(t), "covey train %s -o m --json --engine local --workers 3 --checkpoint saved", train)
	j.untilFile("saved/iteration-0100.covey")
	j.signalWorker(1, syscall.SIGKILL)
	j.want(0, `resuming training after \d+ rounds`).wantCluster(3, 1).wantModelOf(train)
}
