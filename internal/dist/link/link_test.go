package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

func listen(t *testing.T) (*Listener, string, Config) {
	t.Helper()
	c := Config{NewSecret(), time.Minute}
	l, err := Listen("127.0.0.1:0", c)
	testenv.Must(t, err)
	t.Cleanup(l.Close)
	return l, fmt.Sprintf("127.0.0.1:%d", l.Port()), c
}

func connect(t *testing.T, l *Listener, address string, c Config) [2]*Link {
	t.Helper()
	dialled, err := Dial(t.Context(), address, c)
	testenv.Must(t, err)
	accepted, err := l.Accept(t.Context())
	testenv.Must(t, err)
	return [2]*Link{dialled, accepted}
}

// bothWays runs a test from the end that dialled, and from the other.
func bothWays(t *testing.T, test func(from, to *Link)) {
	l, address, c := listen(t)
	for i := range 2 {
		ends := connect(t, l, address, c)
		test(ends[i], ends[1-i])
	}
}

func TestALinkThatHasEndedIsStillAccepted(t *testing.T) {
	l, address, c := listen(t)
	dialled, err := Dial(t.Context(), address, c)
	testenv.Must(t, err)
	testenv.Must(t, dialled.Send(t.Context(), 0, []byte("hello")))
	dialled.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	accepted, err := l.Accept(ctx)
	testenv.Must(t, err)
	if message, err := accepted.Receive(ctx, 0); string(message) != "hello" {
		t.Errorf("got %q and %v", message, err)
	}
}

func TestMessagesOfEverySizeArriveBeforeTheEnd(t *testing.T) {
	content := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	sizes := []int{0, 1, 1000, chunkSize - 1, chunkSize, chunkSize + 1, 0, 2 * chunkSize, len(content)}
	bothWays(t, func(from, to *Link) {
		var senders sync.WaitGroup
		for channel := range comm.Channel(3) {
			senders.Go(func() {
				for _, size := range sizes {
					if err := from.Send(t.Context(), channel, content[:size/3], nil, content[size/3:size]); err != nil {
						t.Error(err)
					}
				}
			})
		}
		senders.Wait()
		from.Close()
		for channel := range comm.Channel(3) {
			for _, size := range sizes {
				if got, err := to.Receive(t.Context(), channel); err != nil || !bytes.Equal(got, content[:size]) {
					t.Fatalf("%d bytes came for %d: %v", len(got), size, err)
				}
			}
		}
		_, err := to.Receive(t.Context(), 0)
		sendErr := to.Send(t.Context(), 0)
		if !errors.Is(err, ErrEnded) || !errors.Is(sendErr, ErrEnded) || !errors.Is(from.Err(), net.ErrClosed) {
			t.Errorf("the ends have %v and %v", err, from.Err())
		}
	})
}

// noWait is a context that is cancelled as soon as someone waits for it.
type noWait struct {
	context.Context
	cancel func()
}

func (c noWait) Done() <-chan struct{} {
	c.cancel()
	return c.Context.Done()
}

func TestSendWaitsForCredit(t *testing.T) {
	bothWays(t, func(from, to *Link) {
		ctx, cancel := context.WithCancel(t.Context())
		testenv.Must(t, from.Send(ctx, 1, make([]byte, comm.MaxBacklog)))
		if from.Send(noWait{ctx, cancel}, 1) == nil {
			t.Error("a message passed a full backlog")
		}
		if _, err := to.Receive(t.Context(), 1); errors.Join(err, from.Send(t.Context(), 1)) != nil {
			t.Error("receiving did not make room")
		}
	})
}

func TestAbortGivesItsCause(t *testing.T) {
	bothWays(t, func(from, to *Link) {
		from.Abort([]byte("disk full"))
		_, err := to.Receive(t.Context(), 0)
		if abort, ok := errors.AsType[AbortError](err); !ok || string(abort.Cause) != "disk full" {
			t.Errorf("got %#v", err)
		}
	})
}

// memoryStream is a stream that loses all frames once it is cut.
type memoryStream struct {
	ctx     context.Context
	out, in *comm.Loop
	cut     *atomic.Bool
}

func (s memoryStream) SendMsg(frame any) error {
	if s.cut.Load() {
		return nil
	}
	return s.out.Send(s.ctx, 0, *frame.(*[]byte))
}

func (s memoryStream) RecvMsg(into any) error {
	frame, err := s.in.Receive(s.ctx, 0)
	return cmp.Or(err, into.(*decoder).readBytes(frame))
}

func TestHeartbeatsTellIdleFromCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var there, back comm.Loop
		var cut atomic.Bool
		a := start(memoryStream{t.Context(), &there, &back, &cut}, time.Second)
		b := start(memoryStream{t.Context(), &back, &there, &cut}, time.Second)
		<-time.After(time.Minute) // on synctest's clock
		testenv.Must(t, errors.Join(a.Err(), b.Err()))
		cut.Store(true)
		for _, end := range []*Link{a, b} {
			if _, err := end.Receive(t.Context(), 0); !errors.Is(err, LostError{"it was silent for 1s"}) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestTheWireShowsNeitherMessagesNorTheSecret(t *testing.T) {
	l, address, c := listen(t)
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	defer proxy.Close()
	far, err := net.Dial("tcp", address)
	testenv.Must(t, err)
	var copying sync.WaitGroup
	forward := func(to, from net.Conn) {
		defer to.Close()
		var seen bytes.Buffer
		_, _ = io.Copy(to, io.TeeReader(from, &seen))
		if bytes.Contains(seen.Bytes(), []byte("plain words")) || bytes.Contains(seen.Bytes(), c.Secret) {
			t.Error("the wire shows a message or the secret")
		}
	}
	copying.Go(func() {
		if near, err := proxy.Accept(); err == nil {
			copying.Go(func() { forward(near, far) })
			forward(far, near)
		}
	})
	ends := connect(t, l, proxy.Addr().String(), c)
	testenv.Must(t, ends[0].Send(t.Context(), 0, []byte("plain words")))
	_, err = ends[1].Receive(t.Context(), 0)
	testenv.Must(t, err)
	ends[0].Close()
	copying.Wait()
}

func TestAPeerWithoutTheSecretIsRefused(t *testing.T) {
	l, address, c := listen(t)
	if _, err := Dial(t.Context(), address, Config{NewSecret(), time.Minute}); !errors.Is(err, ErrWrongSecret) {
		t.Errorf("dialling with another secret: %v", err)
	}
	// A caller that does not check the listener is refused by it, with another key or with none.
	other, err := tlsConfig(NewSecret())
	testenv.Must(t, err)
	for _, cert := range []*tls.Certificate{&other.Certificates[0], {}} {
		config := &tls.Config{InsecureSkipVerify: true, NextProtos: other.NextProtos}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }
		socket, err := tls.Dial("tcp", address, config)
		if err == nil {
			_, err = io.ReadFull(socket, make([]byte, 1))
			socket.Close()
		}
		if err == nil || !strings.Contains(err.Error(), "remote error: tls") {
			t.Errorf("a stranger got %v", err)
		}
	}
	ends := connect(t, l, address, c)
	ends[0].Close()
	if !errors.Is(ends[1].Err(), ErrEnded) {
		t.Error("the listener accepted another link than the one with the secret")
	}
	if _, err := Listen("127.0.0.1:0", Config{[]byte("short"), time.Minute}); err == nil {
		t.Error("a short secret was taken")
	}
}

func TestDamagedFramesAreRefused(t *testing.T) {
	for name, frame := range map[string][]byte{
		"empty": {}, "cut short": newFrame(heartbeatFrame, 0, 0, 0)[:5], "unknown kind": newFrame(9, 0, 0, 0),
		"huge": newFrame(chunkFrame, 0, 1<<50, 0), "too long": append(newFrame(chunkFrame, 0, 1, 2), 1, 2),
	} {
		if err := new(decoder).readBytes(frame); !errors.Is(err, errBadFrame) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func (in *decoder) readBytes(frame []byte) error {
	return in.read(mem.BufferSlice{mem.SliceBuffer(frame)})
}

func TestAMessageGrowsBeyondItsFirstAllocation(t *testing.T) {
	message := make([]byte, maxPrealloc+2*chunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(message)
	var in decoder
	for _, frame := range chunks(3, [][]byte{message}) {
		testenv.Must(t, in.readBytes(frame))
	}
	if !bytes.Equal(in.message, message) {
		t.Error("the message changed")
	}
}

func TestChunksOfOneMessageMustAgree(t *testing.T) {
	for name, second := range map[string][]byte{
		"size": newFrame(chunkFrame, 1, 2, 0), "channel": append(newFrame(chunkFrame, 2, 3, 1), 'c'),
	} {
		var in decoder
		testenv.Must(t, in.readBytes(append(newFrame(chunkFrame, 1, 3, 2), "ab"...)))
		if err := in.readBytes(second); !errors.Is(err, errBadFrame) {
			t.Errorf("a chunk with another %s: %v", name, err)
		}
	}
}

func FuzzFrames(f *testing.F) {
	heartbeat := newFrame(heartbeatFrame, 0, 0, 0)
	f.Add(append(newFrame(chunkFrame, 1, 3, 2), "ab"...), heartbeat, append(newFrame(chunkFrame, 1, 3, 1), 'c'))
	f.Add(newFrame(creditFrame, 1, 99, 0), newFrame(chunkFrame, 1, 0, 0), append(newFrame(abortFrame, 0, 0, 1), '!'))
	f.Add(append(newFrame(chunkFrame, 0, 1<<39, 1), 'a'), heartbeat, newFrame(closeFrame, 0, 0, 0))
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		testenv.LimitAllocation(t, func() {
			var in decoder
			var sent []byte
			for _, frame := range [][]byte{a, b, c} {
				if in.readBytes(slices.Clone(frame)) != nil {
					return
				} else if in.kind != chunkFrame {
					continue
				}
				sent = append(sent, frame[headerSize:]...)
				if !bytes.Equal(in.message, sent) || len(sent) > in.number {
					t.Fatalf("a message of %d bytes is %q after the chunks %q", in.number, in.message, sent)
				}
				if len(sent) == in.number {
					in.message, sent = nil, nil
				}
			}
		})
	})
}
