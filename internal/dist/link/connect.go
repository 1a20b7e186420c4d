package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
)

// Config is what both ends of a link need.
type Config struct {
	Secret []byte
	// Timeout is how long a dial may take, and a peer may be silent before it counts as lost.
	Timeout time.Duration
}

// ErrWrongSecret says that what answered at an address does not have the secret.
var ErrWrongSecret = errors.New("it does not have this job's secret")

const (
	service = "covey.Link"
	method  = "Talk"

	// Readers never pause, as backlogs are bounded by credit, so HTTP/2 need hold nothing back.
	window     = 64 << 20
	bufferSize = 128 << 10 // for writing; TLS buffers what is read
)

// Listener accepts links from those who have the secret. Others do not get beyond TLS.
type Listener struct {
	socket   net.Listener
	server   *grpc.Server
	timeout  time.Duration
	accepted chan *Link
	open     context.Context
	close    context.CancelFunc
}

// Listen listens at host:port. Port 0 is any free one, and an empty host is every interface.
func Listen(address string, c Config) (*Listener, error) {
	tlsConf, err := tlsConfig(c.Secret)
	if err != nil {
		return nil, err
	}
	l := &Listener{accepted: make(chan *Link), timeout: c.Timeout}
	if l.socket, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	l.open, l.close = context.WithCancel(context.Background())
	// Keepalive frees the socket of a lost peer.
	keepAlive := keepalive.ServerParameters{Time: max(c.Timeout, time.Second), Timeout: 2 * c.Timeout}
	l.server = grpc.NewServer(grpc.Creds(serverCredentials{credentials.NewTLS(tlsConf)}),
		grpc.ConnectionTimeout(c.Timeout), grpc.KeepaliveParams(keepAlive), grpc.ForceServerCodecV2(codec{}),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.WriteBufferSize(bufferSize), grpc.ReadBufferSize(0), experimental.BufferPool(pool{}))
	desc := grpc.StreamDesc{StreamName: method, Handler: l.serve, ServerStreams: true, ClientStreams: true}
	l.server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{desc}}, nil)
	go func() {
		_ = l.server.Serve(l.socket) // Accept reports that it has ended
		l.close()
	}()
	return l, nil
}

// serve passes a new link to Accept, and keeps its stream open for as long as it lasts.
func (l *Listener) serve(_ any, s grpc.ServerStream) error {
	caller, _ := peer.FromContext(s.Context())
	link := start(s, l.timeout)
	link.socket = caller.AuthInfo.(authInfo).socket
	defer context.AfterFunc(l.open, func() { link.end(net.ErrClosed) })()
	go func() { // a link that ends first is accepted too, since it holds what the peer sent
		select {
		case l.accepted <- link:
		case <-l.open.Done():
		}
	}()
	<-link.Done()
	return nil
}

// Port returns the port that it listens on.
func (l *Listener) Port() int { return l.socket.Addr().(*net.TCPAddr).Port }

// Accept waits for the next link.
func (l *Listener) Accept(ctx context.Context) (*Link, error) {
	select {
	case link := <-l.accepted:
		return link, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close frees the port, and drops the links that came through it.
func (l *Listener) Close() {
	l.close()
	_ = l.socket.Close()
	go l.server.Stop() // it waits for handshakes that a silent caller never finishes
}

// Dial tries once to link to a listener. The link outlives ctx.
func Dial(ctx context.Context, address string, c Config) (*Link, error) {
	tlsConf, err := tlsConfig(c.Secret)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	// gRPC gets a connection that is already encrypted: its own dialer would turn the reason for a
	// failure into text, and would reconnect.
	socket, err := dialTLS(ctx, address, tlsConf)
	if err != nil {
		return nil, err
	}
	once := make(chan net.Conn, 1)
	once <- socket
	close(once)
	client, err := grpc.NewClient("passthrough:///covey", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, first := <-once; first {
				return socket, nil
			}
			return nil, net.ErrClosed
		}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})), experimental.WithBufferPool(pool{}),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithWriteBufferSize(bufferSize), grpc.WithReadBufferSize(0), grpc.WithDisableRetry())
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	disconnect := func() {
		_ = socket.under.Close() // first, as TLS would wait to send its close_notify to a frozen peer
		_ = client.Close()
	}
	inTime := context.AfterFunc(ctx, disconnect)
	duplex := &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}
	s, err := client.NewStream(context.Background(), duplex, "/"+service+"/"+method)
	if !inTime() {
		return nil, ctx.Err()
	} else if err != nil {
		disconnect()
		return nil, fmt.Errorf("it hung up: %w", err)
	}
	link := start(s, c.Timeout)
	link.socket = socket.under
	link.local = socket.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	context.AfterFunc(link.alive, disconnect)
	return link, nil
}

func dialTLS(ctx context.Context, address string, tlsConf *tls.Config) (tlsConn, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return tlsConn{}, err
	}
	under := &batchingConn{Conn: raw}
	conn := tls.Client(under, tlsConf)
	if err = conn.HandshakeContext(ctx); err == nil {
		return tlsConn{conn, under}, nil
	}
	_ = raw.Close()
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); untrusted || notTLS {
		err = ErrWrongSecret
	}
	return tlsConn{}, err
}
