// Package terminal writes what the command shows: messages, progress, tables and predictions.
// It escapes whatever in users' text a terminal would act on.
package terminal

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/covey-ml/covey/internal/run"
)

// Progress shows once work has taken this long: as a bar on a terminal, and else as a line at
// this interval.
const (
	barAfter     = 500 * time.Millisecond
	lineInterval = 10 * time.Second
)

// Listener is a program that shows messages and progress itself.
type Listener interface {
	Note(message string)
	Warn(message string)
	Progress(stage run.Stage, done, total int64)
}

// Log writes to standard error. It is safe for concurrent use.
type Log struct {
	Quiet    bool     // only warnings and errors are printed
	Listener Listener // unless nil, gets what would be printed

	terminal bool
	mu       sync.Mutex
	out      io.Writer
	said     map[string]bool
	lastLine time.Time
	stage    run.Stage
	started  time.Time // of the stage
	done     int64
	bars     *mpb.Progress
	bar      *mpb.Bar
	status   atomic.Pointer[string] // what the bar shows beside itself
}

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// NewLog returns a Log that writes to out.
func NewLog(out io.Writer) *Log {
	return &Log{out: out, terminal: Is(out), said: map[string]bool{}, lastLine: time.Now()}
}

// Say prints a message, unless it has been printed before.
func (l *Log) Say(message string) { l.say("", message, Listener.Note) }

func (l *Log) say(prefix, message string, tell func(Listener, string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.said[prefix+message] {
		return
	}
	l.said[prefix+message] = true
	if l.Listener != nil {
		tell(l.Listener, Printable(message))
		return
	}
	l.removeBar()
	fmt.Fprintln(l.out, Printable(prefix+message))
}

// Note is Say unless the log is quiet.
func (l *Log) Note(message string) {
	if !l.Quiet {
		l.Say(message)
	}
}

// Warn prints a warning.
func (l *Log) Warn(message string) { l.say("warning: ", message, Listener.Warn) }

// Fail prints an error.
func (l *Log) Fail(message string) { l.Say("covey: " + message) }

// Progress shows how far a stage has come. A total under 1 is unknown.
func (l *Log) Progress(stage run.Stage, done, total int64) {
	if l.Quiet {
		return
	}
	if l.Listener != nil {
		l.Listener.Progress(stage, done, total)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if stage != l.stage {
		l.removeBar()
		l.stage, l.started, l.done = stage, now, 0
	}
	l.done = max(l.done, done)
	switch elapsed := now.Sub(l.started); {
	case l.terminal && elapsed >= barAfter:
		status := describeProgress(stage, l.done, total, elapsed)
		l.status.Store(&status)
		l.showBar(total)
	case !l.terminal && now.Sub(l.lastLine) >= lineInterval:
		l.lastLine = now
		fmt.Fprintf(l.out, "%s: %s\n", Printable(stage.Name), describeProgress(stage, l.done, total, elapsed))
	}
}

func describeProgress(stage run.Stage, done, total int64, elapsed time.Duration) string {
	text := fmt.Sprintf("%.0f MB", float64(done)/1e6)
	if total > 0 {
		text = fmt.Sprintf("%d%%", 100*done/total)
	}
	if elapsed < barAfter { // too early to tell a rate
		return text
	}
	seconds := elapsed.Seconds()
	if stage.Bytes {
		text += fmt.Sprintf(", %.0f MB/s", float64(done)/1e6/seconds)
	} else if total > 0 {
		rate := 100 * float64(done) / float64(total) / seconds
		decimals := max(0, 1-int(math.Floor(math.Log10(max(rate, 1e-4))))) // for two digits
		text += fmt.Sprintf(", %.*f%%/s", decimals, rate)
	}
	if total > 0 && done > 0 {
		text += fmt.Sprintf(", %v left", time.Duration(seconds*float64(total-done)/float64(done)+0.5)*time.Second)
	}
	return text
}

func (l *Log) showBar(total int64) {
	if l.bar == nil {
		l.bars = mpb.New(mpb.WithOutput(l.out), mpb.WithWidth(30))
		l.bar = l.bars.AddBar(0, // a bar made without a total ends only when it is told to
			mpb.PrependDecorators(decor.Name(Printable(l.stage.Name))),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *l.status.Load() })))
	}
	l.bar.SetTotal(max(total, 0), false)
	l.bar.SetCurrent(min(l.done, max(total, 0)))
}

func (l *Log) removeBar() {
	if l.bar != nil {
		l.bar.Abort(true)
		l.bars.Wait()
		l.bar = nil
	}
}

// EndProgress removes the bar, so that other output can follow.
func (l *Log) EndProgress() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removeBar()
}
