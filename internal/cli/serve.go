package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/serve"
)

// serveFlags are those that serve.Options does not hold as they are.
type serveFlags struct{ listen, maxBody, tokenFile, certificate, key string }

func (a *app) serveCommand() *cobra.Command {
	var flags serveFlags
	o := serve.Options{Load: score.LoadModel, Poll: 250 * time.Millisecond}
	cmd := &cobra.Command{
		Use:   "serve MODEL",
		Short: "Score rows over HTTP",
		Long: `Score rows over HTTP, at POST /v1/models/NAME:predict. NAME is the model file's name without its
extension. When the file is replaced, the new model takes over and no request is dropped.`,
		Example: `  covey serve clicks.covey
  curl 127.0.0.1:8080/v1/models/clicks:predict -d '{"instances": [{"site": "news", "age": 31}]}'`,
		Args: cobra.MatchAll(atLeast("MODEL"), cobra.MaximumNArgs(1)),
	}
	cmd.RunE = a.action(func(ctx context.Context, r run.Runtime, args []string) error {
		if err := flags.complete(&o); err != nil {
			return err
		}
		runtime.GOMAXPROCS(r.Threads) // 0 changes nothing
		o.Path, o.Threshold = args[0], config.ThresholdOf(a.options)
		o.Note, o.Warn = r.Note, r.Warn
		return a.serve(ctx, flags.listen, o)
	})
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&flags.listen, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`; port 0 takes a free one")
	a.addThreshold(f)
	f.IntVar(&o.Top, "top", 0, "answer with the `K` most probable classes, unless a request has ?top=K")
	f.BoolVar(&o.NoWatch, "no-watch", false, "do not watch for drift and unknown keys, nor keep a histogram of scores")
	f.StringVar(&flags.tokenFile, "token-file", "", "demand the bearer token in `FILE` (default: that in "+tokenVariable+", if set)")
	f.StringVar(&flags.certificate, "tls-cert", "", "serve HTTPS with the PEM certificate chain in `FILE`")
	f.StringVar(&flags.key, "tls-key", "", "the certificate's PEM private key is in `FILE`")
	f.StringVar(&flags.maxBody, "max-body", "8MiB", "refuse a request whose body is over `SIZE`")
	f.IntVar(&o.MaxBatch, "max-batch", 10_000, "refuse a request with over `N` rows")
	f.DurationVar(&o.Timeout, "timeout", 10*time.Second, "refuse a request that takes over `TIME` to arrive and be scored")
	return cmd
}

func (a *app) serve(ctx context.Context, address string, o serve.Options) error {
	server, err := serve.New(ctx, o)
	if errors.Is(err, serve.ErrThreshold) {
		return usage.Errorf("%v", err)
	} else if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	at := url.URL{Scheme: "http", Host: listener.Addr().String(), Path: "/v1/models/" + server.Name() + ":predict"}
	if o.TLS != nil {
		at.Scheme = "https"
	}
	result := map[string]string{"name": server.Name(), "address": at.Host, "url": at.String()}
	if err := a.print(result, func(p *page) { p.Table(row{"serving " + at.String()}) }); err != nil {
		return errors.Join(err, listener.Close())
	}
	return server.Serve(ctx, listener)
}

// complete checks the flags, and reads the files that they name.
func (f *serveFlags) complete(o *serve.Options) (err error) {
	_, port, _ := net.SplitHostPort(f.listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return usage.Errorf("--listen must be HOST:PORT, such as 127.0.0.1:8080")
	}
	switch o.MaxBody, err = memory.Parse(f.maxBody); {
	case err != nil:
		return usage.Errorf("--max-body: %v", err)
	case o.Top < 0:
		return usage.Errorf("--top must be at least 1")
	case o.MaxBatch < 1:
		return usage.Errorf("--max-batch must be at least 1")
	case o.Timeout <= 0 || o.Timeout > 24*time.Hour:
		return usage.Errorf("--timeout must be over 0 and at most 24h")
	case (f.certificate == "") != (f.key == ""):
		return usage.Errorf("--tls-cert and --tls-key need each other")
	}
	if f.certificate != "" {
		pair, err := tls.LoadX509KeyPair(f.certificate, f.key)
		if err != nil {
			return fmt.Errorf("%s and %s are not a PEM certificate and its key: %w", f.certificate, f.key, err)
		}
		o.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	o.Token, err = readToken(f.tokenFile)
	return err
}

// tokenVariable holds the token unless a file does. A flag's value would show in the list of processes.
const tokenVariable = "COVEY_TOKEN"

func readToken(path string) (string, error) {
	source := tokenVariable
	token, given := os.LookupEnv(source)
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("--token-file: %w", err)
		}
		source, token, given = path, strings.TrimPrefix(string(text), "\uFEFF"), true
	}
	token = strings.TrimSpace(token)
	if given && (token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return "", fmt.Errorf("%s must hold the token alone: one word of terminal.Printable ASCII", source)
	}
	return token, nil
}
