package serve

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
	"github.com/covey-ml/covey/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fit returns a model in which the id 9007199254740993 and the site news mean the first label.
func fit(l2 float64, labels ...any) *covey.Model {
	var rows []covey.Row
	for i, label := range labels {
		rows = append(rows, covey.Row{"label": label, "site": []string{"news", "games", "shop"}[i], "id": 9007199254740993 - i, "age": 20 + i})
	}
	o := train.Options{L2: []float64{l2}, Categorical: []string{"id"}}
	return must(train.Rows(context.Background(), slices.Values(slices.Repeat(rows, 4)), o)).Model
}

// running is a real server on loopback.
type running struct {
	t          *testing.T
	path, base string
	client     *http.Client
	stop       func() error
	ticks      chan time.Time // each makes the server look at the model file
	said       chan string
}

func options(t testing.TB, m *covey.Model) Options {
	o := Options{
		Path: filepath.Join(t.TempDir(), "clicks.v2.covey"), Load: score.LoadModel,
		MaxBody: 200_000, MaxBatch: 3, Timeout: time.Minute, Warn: func(string) {},
	}
	testenv.Must(t, m.Save(o.Path))
	return o
}

func start(t *testing.T, o Options) *running {
	return startOn(t, o, must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")))
}

func startOn(t *testing.T, o Options, l net.Listener) *running {
	r := &running{t: t, path: o.Path, base: "http://" + l.Addr().String()}
	r.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	r.ticks, r.said = make(chan time.Time), make(chan string, 100)
	o.Note = func(message string) { r.said <- message }
	o.Warn = o.Note
	ctx, cancel := context.WithCancel(context.Background())
	s, ended := must(New(ctx, o)), make(chan error, 1)
	s.watcher.ticks = r.ticks
	go func() { ended <- s.Serve(ctx, l) }()
	r.stop = sync.OnceValue(func() error {
		r.client.CloseIdleConnections()
		cancel()
		return <-ended
	})
	t.Cleanup(func() { testenv.Must(t, r.stop()) })
	return r
}

const (
	statusPath  = "/v1/models/clicks.v2"
	predictPath = statusPath + ":predict"
	oneRow      = `{"instances": [{"site": "news"}]}`
)

// ask returns the status and the body, or the error. Headers come as names and values.
func (r *running) ask(method, path, body string, headers ...string) string {
	request := must(http.NewRequestWithContext(r.t.Context(), method, r.base+path, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[1] == "chunked" {
			request.ContentLength = -1
		}
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer := must(io.ReadAll(response.Body))
	if (path != "/metrics" || response.StatusCode != http.StatusOK) && (!json.Valid(answer) || response.Header.Get("Content-Type") != "application/json") {
		r.t.Errorf("%s answers %q, which is not JSON", path, answer)
	}
	return fmt.Sprintf("%d %s", response.StatusCode, strings.TrimSpace(string(answer)))
}

func (r *running) expect(got string, want ...string) {
	r.t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			r.t.Errorf("%.400s lacks %s", got, part)
		}
	}
}

// poll makes the server look at the model file, and checks what it says.
func (r *running) poll(want string) {
	r.t.Helper()
	r.ticks <- time.Time{}
	r.expect(<-r.said, want)
}

func answerOf(m *covey.Model, rows ...covey.Row) string {
	var each []string
	for _, row := range rows {
		p := must(m.Predict(row))
		each = append(each, fmt.Sprintf(`{"prediction":%q,"probability":%v}`, p.Class, p.Probability))
	}
	return `200 {"predictions":[` + strings.Join(each, ",") + "]}"
}

func TestAnswersAreTheLibrarys(t *testing.T) {
	m := fit(1, "yes", "no")
	r := start(t, options(t, m))
	odd, even := covey.Row{"id": 9007199254740993}, covey.Row{"id": 9007199254740992}
	if answerOf(m, odd) == answerOf(m, even) {
		t.Fatal("the model does not tell the ids apart")
	}
	r.expect(r.ask("POST", predictPath, `{"signature_name": "serving_default", "instances": [{"id": 9007199254740993}, {"id": 9007199254740992},
		{"SITE": "n\u0065ws", "age": 2.0e1, "id": null, "other": {"a:b": [1, {"a:b": "\":"}]}}]}`), answerOf(m, odd, even, covey.Row{"site": "news", "age": 20}))
	r.expect(r.ask("POST", predictPath, "\uFEFF"+strings.Repeat(" ", 2*smallBody)+oneRow), answerOf(m, covey.Row{"site": "news"}))
	r.expect(r.ask("POST", predictPath, `{"instances": []}`), answerOf(m))
	r.expect(r.ask("GET", statusPath, ""), "200 ", `"name":"clicks.v2"`, `"ready":true`, `"state":"AVAILABLE"`, `"version":"1"`, `"classes":["no","yes"]`)
	r.expect(r.ask("GET", "/v1/models", ""), `200 {"models":["clicks.v2"]}`)
	r.expect(r.ask("POST", predictPath, "{"), "400 ")
	r.expect(r.ask("GET", "/metrics", ""), `covey_requests_total{code="200",model="clicks.v2"} 3`, `covey_requests_total{code="400",model="clicks.v2"} 1`,
		`covey_predictions_total{model="clicks.v2"} 4`, `covey_request_duration_seconds_count{model="clicks.v2"} 4`, "go_goroutines")
}

func TestRefusals(t *testing.T) {
	r := start(t, options(t, fit(1, "yes", "no")))
	for body, want := range map[string]string{
		`{"instances": [{"age": 1}, {"age": "old"}]}`:         `400 {"error":"instances[1], column \"age\": \"old\" is not a number","row":1,"column":"age"}`,
		`{"instances": [{"age": 1e999}]}`:                     `"row":0,"column":"age"`,
		`{"instances": [{"age": 1, "site": "a", "age": 2}]}`:  `the key is there twice","row":0,"column":"age"`,
		`{"instances": [{"age": 1, "AGE": 2}]}`:               "a second value",
		`{"instances": [{"age": 1}, {"town": "a"}]}`:          "instances[1]: the row has none of the model's columns",
		`{"instances": [{"age": 1}, null]}`:                   "instances[1]: a row must be an object",
		`{"instances": [["news", 1, 2]]}`:                     "instances[0]: a row must be an object",
		`{"instances": [{"age": NaN}, {"age": nil}]}`:         "the JSON is wrong at byte 39",
		`{"instances": [{"age": 1NaN}]}`:                      "the JSON is wrong",
		`{"instances": [{"site": {"name": "news"}}]}`:         `no object other than`,
		`{"instances": [{"SITE": [{}]}]}`:                     `"row":0,"column":"SITE"`,
		`{"instances": [{"site": {"b64": "a", "b": 1}}]}`:     `"row":0,"column":"site"`,
		`{"instances": [{"site": {"b64": "a b"}}]}`:           `not base64","row":0,"column":"site"`,
		`{"inputs": {"age": [1, "old"]}}`:                     `inputs[1], column`,
		`{"inputs": {"age": [1, 2], "site": ["a"]}}`:          `not as long as`,
		`{"inputs": {"age": [1], "age": [1]}}`:                `give it once`,
		`{"inputs": {"age": 1}}`:                              `as a list`,
		`{"inputs": {}}`:                                      `no columns`,
		`{"inputs": {"age": [1]}, "instances": []}`:           `both`,
		`{"instances": [{"age": 1}`:                           "unexpected end",
		`{"instances": {"age": 1}}`:                           "not a list",
		`{"rows": []}`:                                        `the key \"rows\" is unknown`,
		`{"instances": [], "instances": []}`:                  "repeated",
		`[{"age": 1}]`:                                        "not a JSON object",
		`{}`:                                                  "no instances",
		``:                                                    "empty",
		oneRow + oneRow:                                       "after top-level value",
		"{\"instances\": [{\"site\": \"caf\xe9\"}]}":          "not UTF-8",
		`{"instances": [` + strings.Repeat("[", 20_000) + `]`: "the JSON is wrong",
	} {
		r.expect(r.ask("POST", predictPath, body), "400 ", want)
	}
	long := strings.Repeat(" ", 200_000) + oneRow
	r.expect(r.ask("POST", predictPath, long), "413 ", "--max-body")
	r.expect(r.ask("POST", predictPath, long, "Transfer-Encoding", "chunked"), "413 ", "--max-body")
	r.expect(r.ask("POST", predictPath, `{"instances": [{"age": 1}, {"age": 1}, {"age": 1}, {"age": 1}]}`), "413 ", "--max-batch")
	r.expect(r.ask("POST", predictPath, oneRow, "Content-Encoding", "gzip"), "415 ")
	r.expect(r.ask("GET", predictPath, ""), "405 ")
	r.expect(r.ask("POST", statusPath, oneRow), "405 ", predictPath)
	r.expect(r.ask("POST", "/v1/models/other:predict", oneRow), "404 ", predictPath)
	r.expect(r.ask("GET", "/", ""), "404 ")
}

// pipeListener has no socket, so a server on it can run on the fake clock of synctest.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return new(net.UnixAddr) }
func (l pipeListener) Close() error   { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// beginRequest sends a new server a request up to its body, and returns once the server is reading that.
func beginRequest(t *testing.T, o Options) (*running, net.Conn) {
	l := make(pipeListener)
	r := startOn(t, o, l)
	conn, serverEnd := net.Pipe()
	t.Cleanup(func() { conn.Close() })
	l <- serverEnd
	const head = "POST %s HTTP/1.1\r\nHost: covey\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
	must(fmt.Fprintf(conn, head, predictPath, len(oneRow)))
	must(io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))))
	return r, conn
}

func TestASlowRequestIsRefused(t *testing.T) {
	o := options(t, fit(1, "yes", "no"))
	synctest.Test(t, func(t *testing.T) {
		r, conn := beginRequest(t, o)
		r.expect(string(must(io.ReadAll(conn))), "HTTP/1.1 408 ", "--timeout")
	})

	s := must(New(t.Context(), o))
	e := &exchange{version: s.current.Load(), deadline: time.Now().Add(-time.Second), row: object{}}
	e.body.WriteString(oneRow)
	if _, f := s.score(t.Context(), e); f == nil || f.status != http.StatusRequestTimeout {
		t.Errorf("scoring past the deadline gives %v", f)
	}
}

func TestShutdownFinishesWhatHasBegun(t *testing.T) {
	m := fit(1, "yes", "no")
	o, want := options(t, m), strings.TrimPrefix(answerOf(m, covey.Row{"site": "news"}), "200 ")
	synctest.Test(t, func(t *testing.T) {
		r, conn := beginRequest(t, o)
		ended := make(chan error, 1)
		go func() { ended <- r.stop() }()
		r.expect(<-r.said, "finishing")
		synctest.Wait()
		if len(ended) > 0 {
			t.Fatalf("the server ended amid a request: %v", <-ended)
		}
		must(io.WriteString(conn, oneRow))
		r.expect(string(must(io.ReadAll(conn))), "HTTP/1.1 200 ", want)
		testenv.Must(t, <-ended)
	})
}

func TestReloadsDropNoRequest(t *testing.T) {
	models, row := []*covey.Model{fit(1, "yes", "no"), fit(2, "yes", "no")}, covey.Row{"site": "news"}
	answers := []string{answerOf(models[0], row, row), answerOf(models[1], row, row)}
	const twoRows = `{"instances": [{"site": "news"}, {"site": "news"}]}`
	o := options(t, models[0])
	o.NoWatch = true // the rows lack columns
	r := start(t, o)
	var clients sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for range 3 {
		clients.Go(func() {
			for ctx.Err() == nil {
				if got := r.ask("POST", predictPath, twoRows); !slices.Contains(answers, got) {
					t.Errorf("got %s, want one of %s", got, answers)
					return
				}
			}
		})
	}
	for i := 1; i <= 20; i++ {
		testenv.Must(t, models[i%2].Save(r.path))
		r.poll(fmt.Sprintf("as version %d", i+1))
		r.expect(r.ask("POST", predictPath, twoRows), answers[i%2])
	}
}

func TestABadFileLeavesTheOldModel(t *testing.T) {
	m, next, row := fit(1, "yes", "no"), fit(2, "yes", "no"), covey.Row{"site": "news"}
	o := options(t, m)
	o.Threshold = new(0.5)
	r := start(t, o)
	whole := must(os.ReadFile(r.path))
	for _, c := range []struct {
		change func() error
		want   string
	}{
		{func() error { return os.Truncate(r.path, int64(len(whole)/2)) }, "still serving version 1: " + r.path},
		{func() error { return os.Remove(r.path) }, "is gone"},
		{func() error { return fit(1, "a", "b", "c").Save(r.path) }, ErrThreshold.Error()},
	} {
		testenv.Must(t, c.change())
		r.poll(c.want)
		r.expect(r.ask("POST", predictPath, oneRow), answerOf(m, row))
		r.expect(r.ask("GET", statusPath, ""), `"ready":true`, `"version":"1"`, "reload_error")
		r.expect(r.ask("GET", "/metrics", ""), `covey_model_stale{model="clicks.v2"} 1`)
	}
	testenv.Must(t, next.Save(r.path))
	r.poll("as version 2")
	r.expect(r.ask("POST", predictPath, oneRow), answerOf(next, row))
	r.expect(r.ask("GET", "/metrics", ""), `covey_model_stale{model="clicks.v2"} 0`)
}

func TestThreshold(t *testing.T) {
	o := options(t, fit(1, "yes", "no"))
	o.Threshold = new(0.999)
	r := start(t, o)
	r.expect(r.ask("POST", predictPath, oneRow), `"prediction":"no"`)
	o.Path = options(t, fit(1, 1.5, 2.5, 7.25)).Path
	if _, err := New(t.Context(), o); !errors.Is(err, ErrThreshold) {
		t.Errorf("a threshold for numbers: %v", err)
	}
}

func TestTokenOverTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate for loopback, and a client that trusts it
	defer lender.Close()
	o := options(t, fit(1, "yes", "no"))
	o.Token, o.TLS = "s3cret", &tls.Config{Certificates: lender.TLS.Certificates}
	r := start(t, o)
	r.base, r.client = strings.Replace(r.base, "http", "https", 1), lender.Client()
	r.expect(r.ask("POST", predictPath, oneRow, "Authorization", "bearer s3cret"), "200 ")
	for _, header := range []string{"", "Bearer", "Bearer s3cre", "Bearer s3cret2", "Basic s3cret", "s3cret"} {
		r.expect(r.ask("POST", predictPath, oneRow, "Authorization", header), "401 ")
	}
	r.expect(r.ask("GET", "/metrics", ""), "401 ")
	r.expect(r.ask("GET", statusPath, ""), "401 ")
	r.expect(r.ask("GET", "/healthz", ""), "200 ")
}

func TestExposure(t *testing.T) {
	for _, c := range []struct {
		ip   net.IP
		o    Options
		want string
	}{
		{net.IPv6loopback, Options{}, ""},
		{net.IPv4zero, Options{TLS: new(tls.Config)}, "anyone who can reach"},
		{net.IPv6unspecified, Options{Token: "t"}, "the token travels unencrypted"},
		{net.IPv4zero, Options{Token: "t", TLS: new(tls.Config)}, ""},
	} {
		if got := (&Server{Options: c.o}).exposure(&net.TCPAddr{IP: c.ip}); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%v: %q, want %q", c.ip, got, c.want)
		}
	}
}
