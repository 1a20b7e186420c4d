package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
)

// Kind tells whether trying again could help.
type Kind int

// The kinds of failure.
const (
	Fault  Kind = iota // of the job, which would fail again
	Misuse             // a fault in what the user asked for
	Lost               // a rank died, froze or was cut off
	Absent             // the ranks never came together
)

// Failure is the first cause of a job's end, in the form in which it travels between processes.
type Failure struct {
	Kind    Kind
	Message string
	Host    string // where a rank's own error arose
	Joined  int    // how many ranks came, if others were Absent
}

func (f *Failure) valid() bool {
	return f.Kind >= Fault && f.Kind <= Absent && f.Message != "" && f.Joined >= 0
}

// Error names the host if it is another, as its files and limits may be the cause.
func (f *Failure) Error() string {
	if f.Host != "" && f.Host != hostname() {
		return fmt.Sprintf("on %s: %s", f.Host, f.Message)
	}
	return f.Message
}

// Failf returns a failure.
func Failf(kind Kind, format string, args ...any) *Failure {
	return &Failure{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsFailure returns the failure in err, or makes err one of the given kind.
func AsFailure(err error, kind Kind) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	return &Failure{Kind: kind, Message: err.Error(), Host: hostname()}
}

// Abort ends links, of which some may be nil, and gives their peers the failure.
func Abort(f *Failure, links ...*link.Link) {
	const maxLength = 4096
	short := *f
	short.Message = f.Message[:min(len(f.Message), maxLength)]
	cause := comm.Encode(short)
	each(links, func(l *link.Link) { l.Abort(cause) })
}

// Blame turns the error of a link to a peer into the cause that the peer gave, or else its loss.
func Blame(peer string, err error) *Failure {
	var f Failure
	if abort, ok := errors.AsType[link.AbortError](err); ok && comm.Decode(abort.Cause, &f) == nil && f.valid() {
		return &f
	}
	return Failf(Lost, "%s was lost: %v", peer, err)
}

// each calls do for all links that are not nil, concurrently.
func each(links []*link.Link, do func(*link.Link)) {
	var all sync.WaitGroup
	for _, l := range links {
		if l != nil {
			all.Go(func() { do(l) })
		}
	}
	all.Wait()
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
})
