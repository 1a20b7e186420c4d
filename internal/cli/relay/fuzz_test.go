package relay

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/testenv"
)

// file follows what requests should make of one.
type file struct {
	content, pending string
	writing          bool
}

func (f *file) follow(op operation, content []byte) {
	switch {
	case op == opCreate:
		f.pending, f.writing = "", true
	case op == opWrite:
		f.pending += string(content)
	case op == opCommit && f.writing:
		f.content, f.writing = f.pending, false
	case op == opAbandon:
		f.writing = false
	case op == opRemove:
		f.content = ""
	}
}

// FuzzRequests sends requests about one file in any order, and then bytes that are none. The file is the last that
// was committed, and nothing is left beside it.
func FuzzRequests(f *testing.F) {
	for _, ops := range [][]operation{
		{opCreate, opWrite, opWrite, opCommit, opOpen, opReadAt, opRead, opClose, opReadAt},
		{opWrite, opCommit, opAbandon, opCreate, opWrite, opCreate, opWrite}, {opProgress, opKind, opNames, opRemove, opOpen, 99},
	} {
		var text []byte
		for _, op := range ops {
			text = append(text, byte(op))
		}
		f.Add(text, int64(-1), int64(1<<62), []byte("\xff\xff\xff\x7f"))
	}
	c := link.Config{Secret: link.NewSecret(), Timeout: time.Minute}
	listener, err := link.Listen("127.0.0.1:0", c)
	testenv.Must(f, err)
	defer listener.Close()
	f.Fuzz(func(t *testing.T, ops []byte, offset, size int64, content []byte) {
		worker, err := link.Dial(t.Context(), fmt.Sprintf("127.0.0.1:%d", listener.Port()), c)
		testenv.Must(t, err)
		launcher, err := listener.Accept(t.Context())
		testenv.Must(t, err)
		defer launcher.Close()
		served := make(chan []byte)
		go func() { served <- Serve(t.Context(), launcher, terminal.NewLog(io.Discard)) }()

		path, want := filepath.Join(t.TempDir(), "m"), file{content: "old"}
		testenv.Must(t, os.WriteFile(path, []byte(want.content), 0o600))
		client := &Client{Link: worker}
		for _, op := range ops[:min(len(ops), 20)] {
			q := request{Op: operation(op), Text: path, Done: offset, Total: size, Block: container.Ref{Offset: offset, Size: size}}
			if q.Op == opProgress {
				testenv.Must(t, worker.SendValue(t.Context(), channel, q))
			} else if q.Op != opMakeFolder {
				_, _, _ = client.call(t.Context(), q, content) // many are refused
				want.follow(q.Op, content)
			}
		}
		if comm.Decode(content, new(request)) != nil { // or it could name any path
			testenv.Must(t, worker.Send(t.Context(), channel, content))
		}
		worker.Close()
		<-served

		got, _ := os.ReadFile(path) // it may have been removed
		left, err := filepath.Glob(filepath.Join(filepath.Dir(path), "?*?"))
		if string(got) != want.content || len(left) > 0 || err != nil {
			t.Errorf("the file has %q and not %q, beside %q: %v", got, want.content, left, err)
		}
	})
}
