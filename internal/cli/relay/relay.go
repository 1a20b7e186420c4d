// Package relay lets an engine's workers print, and reach the user's files, through their launcher.
package relay

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/launcher"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/run"
)

// A worker sends its launcher a request and gets a reply, except to progress. A file's content
// follows either as a message of its own. Large files go a block at a time.
const channel = launcher.FreeChannel

type operation int

const (
	opNote operation = iota
	opWarn
	opProgress
	opPrint
	opMakeFolder
	opNames
	opKind
	opRead
	opOpen
	opReadAt
	opClose
	opCreate
	opWrite
	opCommit
	opAbandon
	opRemove
)

// reads reports whether content follows the reply.
func (o operation) reads() bool { return o == opRead || o == opReadAt }

type request struct {
	Op          operation
	Text        string // a message or a path
	Stage       run.Stage
	Done, Total int64
	Block       container.Ref // to read
}

type reply struct {
	Names   []string
	Kind    container.Kind
	Size    int64
	Failure string
	Missing bool
}

func (r reply) Error() string        { return r.Failure }
func (r reply) Is(target error) bool { return r.Missing && target == fs.ErrNotExist }

// Serve is the launcher's side. It returns what the worker printed.
func Serve(ctx context.Context, l *link.Link, log *terminal.Log) (printed []byte) {
	var files run.DirectFiles
	var open openFiles
	defer open.close()
	for {
		var q request
		var r reply
		var content []byte
		err := l.ReceiveValue(ctx, channel, &q)
		if err == nil && q.Op == opWrite {
			content, err = l.Receive(ctx, channel)
		}
		if err != nil {
			return printed
		}
		switch q.Op {
		case opProgress:
			log.Progress(q.Stage, q.Done, q.Total)
			continue
		case opNote:
			log.Note(q.Text)
		case opWarn:
			log.Warn(q.Text)
		case opPrint:
			printed = append(printed, q.Text...)
		case opMakeFolder:
			err = files.MakeFolder(ctx, q.Text)
		case opNames:
			r.Names, err = files.Names(ctx, q.Text)
		case opKind:
			r.Kind = files.Kind(ctx, q.Text)
		case opRead:
			content, err = files.Read(ctx, q.Text)
		case opOpen:
			r.Size, err = open.open(ctx, q.Text)
		case opReadAt:
			content, err = open.read(q.Block)
		case opClose:
			open.closeReader()
		case opCreate:
			open.create(ctx, q.Text)
		case opWrite:
			err = open.write(content)
		case opCommit:
			err = open.endWriter(nil)
		case opAbandon:
			if err = open.endWriter(errAbandoned); errors.Is(err, errAbandoned) {
				err = nil
			}
		case opRemove:
			err = files.Remove(ctx, q.Text)
		}
		if err != nil {
			r.Failure, r.Missing = err.Error(), errors.Is(err, fs.ErrNotExist)
		}
		if l.SendValue(ctx, channel, r) != nil || q.Op.reads() && l.Send(ctx, channel, content) != nil {
			return printed
		}
	}
}

// Writing returns a function that writes content.
func Writing(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Client is the worker's side, and a run.Files.
type Client struct {
	Link *link.Link

	mu       sync.Mutex
	reported time.Time
	writing  sync.Mutex
}

// call goes through with a request that it has begun, so that replies stay in step. The link's
// heartbeats bound the wait.
func (r *Client) call(ctx context.Context, q request, content []byte) (answer reply, read []byte, err error) {
	if ctx.Err() != nil {
		return answer, nil, ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.Link.SendValue(ctx, channel, q)
	if err == nil && q.Op == opWrite {
		err = r.Link.Send(ctx, channel, content)
	}
	if err == nil {
		err = r.Link.ReceiveValue(ctx, channel, &answer)
	}
	if err == nil && q.Op.reads() {
		read, err = r.Link.Receive(ctx, channel)
	}
	switch {
	case err != nil:
		return answer, nil, cluster.Blame("the launcher", err)
	case answer.Failure != "":
		return answer, nil, answer
	}
	return answer, read, nil
}

func (r *Client) do(ctx context.Context, op operation, text string) error {
	_, _, err := r.call(ctx, request{Op: op, Text: text}, nil)
	return err
}

// Note prints a note. A launcher that cannot be told ends the work anyway.
func (r *Client) Note(message string) { _ = r.do(context.Background(), opNote, message) }

// Warn prints a warning.
func (r *Client) Warn(message string) { _ = r.do(context.Background(), opWarn, message) }

// Progress reports progress, five times a second at most.
func (r *Client) Progress(stage run.Stage, done, total int64) {
	const interval = 200 * time.Millisecond
	if !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	if time.Since(r.reported) >= interval {
		r.reported = time.Now()
		_ = r.Link.SendValue(context.Background(), channel, request{Op: opProgress, Stage: stage, Done: done, Total: total})
	}
}

// MakeFolder implements run.Files.
func (r *Client) MakeFolder(ctx context.Context, folder string) error {
	return r.do(ctx, opMakeFolder, folder)
}

// Names implements run.Files.
func (r *Client) Names(ctx context.Context, folder string) ([]string, error) {
	answer, _, err := r.call(ctx, request{Op: opNames, Text: folder}, nil)
	return answer.Names, err
}

// Kind implements run.Files.
func (r *Client) Kind(ctx context.Context, path string) container.Kind {
	answer, _, _ := r.call(ctx, request{Op: opKind, Text: path}, nil)
	return answer.Kind
}

// Read implements run.Files.
func (r *Client) Read(ctx context.Context, path string) ([]byte, error) {
	_, content, err := r.call(ctx, request{Op: opRead, Text: path}, nil)
	return content, err
}

// Remove implements run.Files.
func (r *Client) Remove(ctx context.Context, path string) error { return r.do(ctx, opRemove, path) }

// Stdout returns the worker's standard output, which the launcher prints once the job has succeeded.
func (r *Client) Stdout() io.Writer { return resultWriter{r} }

type resultWriter struct{ launcher *Client }

func (w resultWriter) Write(text []byte) (int, error) {
	return len(text), w.launcher.do(context.Background(), opPrint, string(text))
}
