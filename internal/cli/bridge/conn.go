package bridge

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/run"
)

// The kinds of frame that go to Python. A frame is its kind, a length of four bytes, and so many bytes.
const (
	noteFrame     = 'n'
	warningFrame  = 'w'
	progressFrame = 'p' // JSON
	modelFrame    = 'm' // part of a model file
	reportFrame   = 'h' // part of an HTML page
	outputFrame   = 'o' // part of the request's result
	errorFrame    = 'e' // ends the reply
	doneFrame     = 'd' // ends the reply
)

const (
	bufferSize = 64 << 10
	maxFrame   = 1 << 20 // of those that have part of something

	progressAfter    = 500 * time.Millisecond
	progressInterval = 100 * time.Millisecond
)

var errHungUp = errors.New("the caller has closed the connection")

// conn is the two pipes. Its sending side is safe for concurrent use, and is a terminal.Listener.
type conn struct {
	in     *bufio.Reader
	hangUp func() // is called once either pipe fails

	mu           sync.Mutex
	out          *bufio.Writer
	nextProgress time.Time
}

func newConn(in io.Reader, out io.Writer, hangUp func()) *conn {
	return &conn{in: bufio.NewReaderSize(in, bufferSize), out: bufio.NewWriterSize(out, bufferSize), hangUp: hangUp}
}

// message reads one message from Python: chunks, each after a length of four bytes, of which the last is empty.
type message struct {
	conn  *conn
	left  int // of the chunk
	ended bool
	onEnd func()
}

func (m *message) Read(p []byte) (int, error) {
	if m.left == 0 && !m.ended {
		var length [4]byte
		if _, err := io.ReadFull(m.conn.in, length[:]); err != nil {
			return 0, m.conn.lost()
		}
		m.left = int(binary.LittleEndian.Uint32(length[:]))
		m.ended = m.left == 0
		if m.ended && m.onEnd != nil {
			m.onEnd()
		}
	}
	if m.ended {
		return 0, io.EOF
	}
	n, err := m.conn.in.Read(p[:min(len(p), m.left)])
	m.left -= n
	if err != nil {
		return n, m.conn.lost()
	}
	return n, nil
}

func (c *conn) lost() error {
	c.hangUp()
	return errHungUp
}

// watch notices, during long work, that Python has gone. Nothing may be read until the channel is closed.
func (c *conn) watch() <-chan struct{} {
	readable := make(chan struct{})
	go func() {
		defer close(readable)
		if _, err := c.in.Peek(1); err != nil {
			c.hangUp()
		}
	}()
	return readable
}

// send writes a frame. Parts of a result may wait in the buffer for the frame that ends it.
func (c *conn) send(kind byte, payload []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = c.out.Write(binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(payload)))) // the next write fails too
	_, err := c.out.Write(payload)
	if err == nil && kind != outputFrame {
		err = c.out.Flush()
	}
	if err != nil {
		return c.lost()
	}
	return nil
}

// frames is a writer whose bytes go to Python in frames of one kind.
type frames struct {
	conn *conn
	kind byte
}

func (f frames) Write(p []byte) (written int, err error) {
	for ; written < len(p) && err == nil; written = min(written+maxFrame, len(p)) {
		err = f.conn.send(f.kind, p[written:min(written+maxFrame, len(p))])
	}
	return written, err
}

// A failure to send these ends the work through hangUp.

func (c *conn) Note(text string) { _ = c.send(noteFrame, []byte(text)) }
func (c *conn) Warn(text string) { _ = c.send(warningFrame, []byte(text)) }

func (c *conn) Progress(stage run.Stage, done, total int64) {
	if c.progressIsDue(progressInterval) {
		// Strings and integers always encode.
		text, _ := json.Marshal(map[string]any{"stage": stage.Name, "bytes": stage.Bytes, "done": done, "total": total})
		_ = c.send(progressFrame, text)
	}
}

// progressIsDue reports whether progress may be sent now, and if so lets the next wait for a pause.
func (c *conn) progressIsDue(pause time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	due := now.After(c.nextProgress)
	if due {
		c.nextProgress = now.Add(pause)
	}
	return due
}

// holdProgress keeps short work from showing any.
func (c *conn) holdProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nextProgress = time.Now().Add(progressAfter)
}
