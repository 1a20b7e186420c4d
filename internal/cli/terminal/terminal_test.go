package terminal

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/run"
)

func TestPredictionsAreEscapedOnlyOnATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{false: "id\n\"a\x1b[2J\r\u202eb\"\n", true: `id` + "\n" + `a\x1b[2J\r\u202eb` + "\n"} {
		layout := &CSVLayout{Escape: terminal}
		if got := string(layout.AppendCell(layout.Begin([]string{"id"}), 0, []byte("a\x1b[2J\r\u202eb"), false)); got != want {
			t.Errorf("terminal %v: got %q, want %q", terminal, got, want)
		}
	}
}

func TestProgressOffATerminalIsOccasionalLines(t *testing.T) {
	var out strings.Builder
	log, reading := NewLog(&out), run.Stage{Name: "reading", Bytes: true}
	log.lastLine = time.Now().Add(-lineInterval)
	for done := range int64(100) {
		log.Progress(reading, 25+done, 200)
	}
	if got := out.String(); got != "reading: 12%\n" {
		t.Errorf("got %q, want one line without a rate", got)
	}
	if got, want := describeProgress(reading, 50e6, 200e6, 2*time.Second), "25%, 25 MB/s, 6s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAMessageRemovesTheBar(t *testing.T) {
	log, reading := NewLog(io.Discard), run.Stage{Name: "reading"}
	log.terminal, log.stage, log.started = true, reading, time.Now().Add(-barAfter)
	if log.Progress(reading, 1, 2); log.bar == nil {
		t.Fatal("long work shows no bar")
	}
	if log.Warn("check this"); log.bar != nil {
		t.Error("the bar stays beside a message")
	}
}
