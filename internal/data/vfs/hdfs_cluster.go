package vfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// cluster is an HDFS file system. It serves one call of this package, or one open file, so its
// connections can end with that call's context.
type cluster struct {
	options hdfs.ClientOptions
	umask   fs.FileMode
	retries retries
	writing bool

	mu               sync.Mutex
	client           *hdfs.Client
	closeConnections context.CancelFunc // those of client
}

func (c *cluster) call(ctx context.Context, request func(*hdfs.Client) error) error {
	return c.retries.do(ctx, func() error { return c.attempt(ctx, request) })
}

func (c *cluster) attempt(ctx context.Context, request func(*hdfs.Client) error) error {
	client, err := c.connect(ctx)
	if err == nil {
		err = request(client)
	}
	err = c.explain(err)
	if _, broken := errors.AsType[transient](err); broken {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.client == client {
			// A client avoids a NameNode that failed, so a new one is made; it starts at the next.
			c.options.Addresses = slices.Concat(c.options.Addresses[1:], c.options.Addresses[:1])
			c.disconnect()
		}
	}
	return err
}

func (c *cluster) connect(ctx context.Context) (*hdfs.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	ctx, closeConnections := context.WithCancel(ctx)
	options := c.options
	idle := timeouts.idle
	options.NamenodeDialFunc = dialWithTimeout(ctx, options.NamenodeDialFunc, idle)
	if c.writing { // while nothing is written, a DataNode only answers the client's heartbeats
		const heartbeat = 30 * time.Second
		idle += heartbeat
	}
	options.DatanodeDialFunc = dialWithTimeout(ctx, options.DatanodeDialFunc, idle)
	client, err := hdfs.NewClient(options)
	if err != nil {
		closeConnections()
		return nil, err
	}
	c.client, c.closeConnections = client, closeConnections
	// The client fetches these on first use, without a lock.
	if _, err := client.ServerDefaults(); err != nil {
		c.disconnect()
		return nil, err
	}
	return client, nil
}

func (c *cluster) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disconnect()
}

func (c *cluster) disconnect() {
	if c.client != nil {
		c.closeConnections()
		c.client.Close()
		c.client = nil
	}
}

// The client gives these failures only as text. A NameNode that is failing over may do so amid a login.
var (
	failingOver = lazy.Regexp(`(Standby|Retriable)Exception|i/o timeout|connection re(set|fused)|` + errHungUp.Error())
	keyFailure  = lazy.Regexp(`^(kms: |fail to get KMS|not supported C)`)
)

func (c *cluster) explain(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if err == nil {
		return nil
	}
	var remote hdfs.Error
	answered := errors.As(err, &remote)
	text := err.Error()
	if answered {
		message, _, _ := strings.Cut(remote.Message(), "\n") // a Java stack trace follows
		text = remote.Exception()[strings.LastIndexByte(remote.Exception(), '.')+1:] + ": " + message
	}
	switch {
	case strings.Contains(text, "SIMPLE authentication is not enabled"):
		return errors.New("the cluster requires Kerberos; point HADOOP_CONF_DIR at its configuration and run kinit")
	case failingOver().MatchString(text):
		return transient{errors.New(text)}
	case keyFailure().MatchString(text):
		return zoneError(text)
	case strings.Contains(text, "SASL handshake") && c.options.Token != nil:
		return fmt.Errorf("the delegation token was refused (%s); correct HADOOP_TOKEN_FILE_LOCATION", text)
	case strings.Contains(text, "SASL handshake") && c.options.KerberosClient != nil:
		return fmt.Errorf("logging in with Kerberos failed (%s); run kinit", text)
	case errors.Is(err, fs.ErrNotExist) || strings.HasPrefix(text, "FileNotFoundException"):
		return errNoFile
	case errors.Is(err, fs.ErrPermission) || strings.HasPrefix(text, "AccessControlException"):
		return fmt.Errorf("%w for the user %q; check the path's permissions, and HADOOP_USER_NAME or the Kerberos ticket", fs.ErrPermission, c.options.User)
	case answered:
		return errors.New("HDFS answered " + text)
	case errors.Is(err, errChanged), errors.Is(err, errUnfinished),
		errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrInvalid), errors.Is(err, syscall.ENOTEMPTY):
		return err
	}
	return transient{errors.New(text)}
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// dialWithTimeout makes connections that end with ctx, or when their server is silent for too long.
func dialWithTimeout(ctx context.Context, dial dialFunc, idle time.Duration) dialFunc {
	return func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return hdfsConn{conn, idle, context.AfterFunc(ctx, func() { conn.Close() })}, nil
	}
}

type hdfsConn struct {
	net.Conn
	idle         time.Duration
	stopWatching func() bool
}

func (c hdfsConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.idle))
	n, err := c.Conn.Read(p)
	if err != nil {
		c.Close() // the client drops failed connections without closing them
	}
	if errors.Is(err, io.EOF) { // the client would take it for the end of a block, and try again for ever
		err = errHungUp
	}
	return n, err
}

func (c hdfsConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.idle))
	return c.Conn.Write(p)
}

// SetDeadline ignores the client, which clears deadlines that it did not set.
func (hdfsConn) SetDeadline(time.Time) error { return nil }

func (c hdfsConn) Close() error {
	c.stopWatching()
	if err := c.Conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}
