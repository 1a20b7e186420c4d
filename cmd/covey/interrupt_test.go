//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

func TestInterruptLeavesACheckpoint(t *testing.T) {
	t.Parallel()
	var data strings.Builder
	for _, v := range visits(2000, rand.New(rand.NewPCG(1, 0))) {
		data.WriteString(visitRow("vw", v) + "\n")
	}
	folder := jobFolder(t, "d.vw", data.String(), "m", "the previous model")
	const train = "d.vw" + slowly
	j := startLine(t, folder, "covey train %s 1000000 -o m --checkpoint saved", train)
	j.untilFile("saved/iteration-0003.covey")
	for _, second := range []string{"", "--resume", "--engine local --workers 2"} {
		startLine(t, folder, "covey train %s 2 -o other --checkpoint saved %s", train, second).want(1, "another job is using it")
	}
	testenv.Must(t, j.cmd.Process.Signal(os.Interrupt))
	j.want(1, "interrupted; add --resume")
	if readFile(t, folder, "m") != "the previous model" {
		t.Error("the previous model was replaced")
	}

	startLine(t, folder, "covey train %s 2 -o m --checkpoint saved", train).want(1, "saved has an unfinished checkpoint")

	done, err := filepath.Glob(filepath.Join(folder, "saved/iteration-*.covey"))
	testenv.Must(t, err)
	longer := fmt.Sprint(train, len(done)+5)
	j = startLine(t, folder, "covey train %s -o m --checkpoint saved --resume", longer)
	j.want(0, fmt.Sprintf("after %d iterations", len(done))).wantModelOf(longer)
}

func TestInterruptSavesWhatWasLearnedFromAPipe(t *testing.T) {
	t.Parallel()
	folder := jobFolder(t)
	testenv.Must(t, syscall.Mkfifo(filepath.Join(folder, "pipe"), 0o600))
	for _, saved := range []string{"m.covey", "m.last-good.covey"} { // the first is then a model to keep
		j := startLine(t, folder, "covey train pipe --solver online --checkpoint at-%s --checkpoint-rows 20000 -o m.covey", saved)
		pipe, err := os.OpenFile(filepath.Join(folder, "pipe"), os.O_WRONLY, 0)
		testenv.Must(t, err)
		for _, v := range visits(100_000, rand.New(rand.NewPCG(1, 0))) {
			_, err := pipe.WriteString(visitRow("vw", v) + "\n")
			testenv.Must(t, err)
		}
		j.untilFile("at-" + saved + "/latest.covey")
		testenv.Must(t, j.cmd.Process.Signal(os.Interrupt))
		j.want(1, "rows is in "+saved)
		testenv.Must(t, pipe.Close())
		startLine(t, folder, "covey inspect %s", saved).want(0, "")
	}
}
