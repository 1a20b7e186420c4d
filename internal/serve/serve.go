// Package serve scores rows over HTTP, in the REST convention of TensorFlow Serving and KServe v1.
package serve

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/covey-ml/covey/internal/model"
)

// Options describe a server. Only Threshold, Token, TLS and NoWatch may be left out.
type Options struct {
	// Path names the model. If it is a local file, it is looked at every Poll for a new model.
	Path string
	Load func(ctx context.Context, path string) (*model.Model, error)
	Poll time.Duration

	Threshold *float64 // overrides the model's
	Top       int      // if positive, the classes to list for a request that does not say
	Token     string   // demanded as a bearer token by all but /healthz
	TLS       *tls.Config
	NoWatch   bool // leaves out drift, unknown keys and the histogram of scores

	MaxBody  int64         // bytes in a request
	MaxBatch int           // rows in a request
	Timeout  time.Duration // to read and score a request, and again to send the answer

	// Note gets what happened and Warn what the user should check, from any goroutine.
	Note, Warn func(message string)
}

// Server serves one model.
type Server struct {
	Options
	name    string
	token   [sha256.Size]byte
	current atomic.Pointer[version]
	refused atomic.Pointer[string] // why the file as it is now is not served
	watcher watcher
	large   chan struct{} // has an element for each large request being decoded
	metrics *metrics

	bodies, answers *semaphore.Weighted // the bytes in flight of large ones
}

// ErrThreshold is the error for a model that Options.Threshold does not apply to.
var ErrThreshold = errors.New("--threshold needs a label with two classes, and so does --cost; with several labels a row, only --threshold applies")

// New loads the model.
func New(ctx context.Context, o Options) (*Server, error) {
	base := filepath.Base(o.Path)
	s := &Server{Options: o, name: base, token: sha256.Sum256([]byte(o.Token)),
		large: make(chan struct{}, runtime.GOMAXPROCS(0))}
	if name := strings.TrimSuffix(base, filepath.Ext(base)); name != "" {
		s.name = name
	}
	s.bodies, s.answers = semaphore.NewWeighted(maxInFlight), semaphore.NewWeighted(maxInFlight)
	s.metrics = newMetrics(s.name, watchCollector{s})
	s.watcher = watcher{ticks: time.Tick(o.Poll), seen: stampOf(o.Path)}
	if err := s.load(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Name returns the model's name in addresses: that of its file, without the extension.
func (s *Server) Name() string { return s.name }

// Serve answers requests until ctx ends, and then those that have begun. It closes the listener.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	const idle, maxHeaderBytes = 2 * time.Minute, 64 << 10
	if warning := s.exposure(l.Addr()); warning != "" {
		s.Warn(warning)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.handle), TLSConfig: s.TLS, ErrorLog: log.New(errorLog{s}, "", 0),
		ReadTimeout: s.Timeout, WriteTimeout: 2 * s.Timeout, IdleTimeout: idle, MaxHeaderBytes: maxHeaderBytes,
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() { s.watch(ctx) })

	ended := make(chan error, 1)
	go func() {
		if s.TLS != nil {
			ended <- server.ServeTLS(l, "", "")
		} else {
			ended <- server.Serve(l)
		}
	}()
	select {
	case err := <-ended:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	s.Note("finishing the requests that have begun")
	// No request outlasts its limits, but a connection that has sent nothing is given five seconds.
	grace := 2*s.Timeout + 6*time.Second
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	err := server.Shutdown(last)
	<-ended
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(fmt.Errorf("some requests had not ended after %v, and were cut off", grace), server.Close())
	}
	return err
}

// exposure returns a warning if other machines can reach the address unchecked or overheard.
func (s *Server) exposure(address net.Addr) string {
	switch tcp, ok := address.(*net.TCPAddr); {
	case !ok || tcp.IP.IsLoopback():
		return ""
	case s.Token == "":
		return fmt.Sprintf("anyone who can reach %s can use the model; set a token with --token-file or COVEY_TOKEN",
			address)
	case s.TLS == nil:
		return "the token travels unencrypted; pass --tls-cert and --tls-key, unless a proxy adds TLS"
	}
	return ""
}

// errorLog takes the log of net/http. Failed handshakes, which any client can cause, are only counted.
type errorLog struct{ s *Server }

func (w errorLog) Write(line []byte) (int, error) {
	if first, _, _ := strings.Cut(string(line), "\n"); strings.HasPrefix(first, "http: Accept error") ||
		strings.Contains(first, "panic serving") {
		w.s.Warn(first)
	}
	w.s.metrics.connectionErrors.Inc()
	return len(line), nil
}
