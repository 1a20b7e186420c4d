// Package bridge answers the Python package over a pair of pipes. The two come in one wheel, so the protocol is
// private, and has no version.
//
// A request is a message of JSON, and one more for each of its Inputs. The reply is frames.
package bridge

//go:generate go run ./gen ../../../python/covey/_options.py

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Call is a command line to run.
type Call struct {
	Args     []string
	Stdout   io.Writer
	Listener terminal.Listener
	// Rows, unless nil, opens the rows that DATA stands for.
	Rows func(columnar.Options) (table.Source, error)
}

// Host is the program around the bridge.
type Host struct {
	Runtime run.Runtime // for scoring
	Run     func(context.Context, Call) error
	// Exit ends the process. It is for work that goes on for too long after Python has gone.
	Exit func()
}

// The names of inputs, which stand for them in messages.
const (
	modelInput      = "model.covey"
	rowsInput       = "X"
	validationInput = "validation"
)

type request struct {
	Op     string   `json:"op"`     // train, eval, load, save or score
	Inputs []string `json:"inputs"` // the messages that follow, of which rowsInput is the last
	Paths  []string `json:"paths"`  // of the data, or of the model to load or save
	Rows   int64    `json:"rows"`   // in rowsInput

	Options map[string]any `json:"options"` // by flag, its text or a list of items
	Staging string         `json:"staging"` // a folder that an engine's workers can read

	Labels  []string `json:"labels"`  // to find among the classes of the model that is loaded
	Keyed   bool     `json:"keyed"`   // the rows were objects, so that an absent column is empty
	Explain int      `json:"explain"` // contributions to give for each row, in place of its scores

	// Names and Cells stand for rowsInput if it is one row of plain values. A cell is text, a float or null.
	Names []string `json:"names"`
	Cells []any    `json:"cells"`

	messages map[string]*message
}

type server struct {
	Host
	conn    *conn
	scratch scratch

	model   *model.Model
	env     *run.Env
	session *score.Session
	row     oneRow
}

// grace is how long work has to end once Python has gone.
const grace = 10 * time.Second

// Serve answers requests until Python closes a pipe or ctx is done.
func Serve(ctx context.Context, in io.Reader, out io.Writer, host Host) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{Host: host, conn: newConn(in, out, cancel)}
	ended := make(chan struct{})
	defer close(ended)
	context.AfterFunc(ctx, func() {
		select {
		case <-ended:
		case <-time.After(grace):
			s.scratch.clear()
			host.Exit()
		}
	})
	for ctx.Err() == nil {
		s.answer(ctx)
	}
	if s.env != nil {
		s.env.Close()
	}
}

// answer reads a request and replies. A pipe that fails has ended ctx.
func (s *server) answer(ctx context.Context) {
	var q request
	text, err := io.ReadAll(&message{conn: s.conn})
	if err == nil {
		err = json.Unmarshal(text, &q)
	}
	var readable <-chan struct{}
	watch := func() { readable = s.conn.watch() }
	q.messages = map[string]*message{}
	for _, name := range q.Inputs {
		q.messages[name] = &message{conn: s.conn}
	}
	switch {
	case q.Op == "score" && len(q.Paths) == 0: // it keeps pace with its input, and so needs no watching
	case len(q.Inputs) == 0:
		watch()
	default:
		q.messages[q.Inputs[len(q.Inputs)-1]].onEnd = watch
	}
	if err == nil {
		s.conn.holdProgress()
		err = s.do(ctx, &q)
	}
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		_ = s.conn.send(errorFrame, []byte(s.scratch.hide(err.Error())))
	default:
		_ = s.conn.send(doneFrame, nil)
	}
	for _, name := range q.Inputs {
		_, _ = io.Copy(io.Discard, q.messages[name])
	}
	if readable != nil {
		<-readable
	}
}

// complete reports whether a request has what its operation reads.
func (q *request) complete() bool {
	switch q.Op {
	case "load":
		return len(q.Paths) > 0 || q.messages[modelInput] != nil
	case "save":
		return len(q.Paths) > 0 && q.messages[modelInput] != nil
	case "score":
		return len(q.Paths) > 0 || q.messages[rowsInput] != nil || q.Cells != nil
	}
	return true
}

func (s *server) do(ctx context.Context, q *request) error {
	if !q.complete() {
		return errors.New("the request lacks a path or an input")
	}
	switch q.Op {
	case "train", "eval":
		return s.command(ctx, q)
	case "load":
		return s.load(ctx, q)
	case "save":
		return save(ctx, q)
	case "score":
		if s.model == nil {
			return errors.New("no model is loaded")
		}
		return s.score(ctx, q)
	}
	return fmt.Errorf("there is no operation %q", q.Op)
}
