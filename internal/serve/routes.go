package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
)

// apiError is an answer other than success.
type apiError struct {
	status  int
	Message string `json:"error"`
	Row     *int   `json:"row,omitempty"` // the index in instances or inputs
	Column  string `json:"column,omitempty"`
}

func apiErrorf(status int, format string, args ...any) *apiError {
	return &apiError{status: status, Message: fmt.Sprintf(format, args...)}
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	const models = "/v1/models"
	start, path := time.Now(), r.URL.Path
	name, named := strings.CutPrefix(path, models+"/")
	name, predicts := strings.CutSuffix(name, ":predict")
	explains := false
	if !predicts {
		name, explains = strings.CutSuffix(name, ":explain")
	}
	name, number, pinned := strings.Cut(name, "/versions/")
	predicts = (predicts || explains) && named
	v := s.current.Load()
	var f *apiError
	rows := 0
	switch {
	case path != "/healthz" && !s.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		f = apiErrorf(http.StatusUnauthorized,
			`the token is missing or wrong; send the header "Authorization: Bearer TOKEN"`)
	case named && name != s.name || !named && path != models && path != "/healthz" && path != "/metrics":
		f = apiErrorf(http.StatusNotFound, "there is nothing at %s; predictions are at POST %s/%s:predict",
			table.Quote(path), models, s.name)
	case pinned && number != strconv.Itoa(v.number):
		f = apiErrorf(http.StatusNotFound, "only version %d is served; leave out /versions/ to get the latest", v.number)
	case predicts && r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		f = apiErrorf(http.StatusMethodNotAllowed, "%s takes POST", table.Quote(path))
	case predicts:
		rows, f = s.predict(w, r, v, explains, start.Add(s.Timeout))
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		f = apiErrorf(http.StatusMethodNotAllowed, "%s takes GET; predictions are at POST %s/%s:predict",
			table.Quote(path), models, s.name)
	case named:
		sendValue(w, http.StatusOK, s.status(v))
	case path == models:
		sendValue(w, http.StatusOK, object{"models": []string{s.name}})
	case path == "/healthz":
		sendValue(w, http.StatusOK, object{"status": "ok"})
	default:
		s.metrics.handler.ServeHTTP(w, r)
	}
	status := http.StatusOK
	if f != nil {
		status = f.status
		sendValue(w, status, f)
	}
	if predicts {
		s.metrics.answered(status, rows, time.Since(start))
	}
}

// authorized compares hashes, so that its time tells nothing of the token, not even its length.
func (s *Server) authorized(r *http.Request) bool {
	if s.Token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(given[:], s.token[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

type object = map[string]any

func (s *Server) status(v *version) object {
	status := object{
		"name": s.name, "ready": true, "columns": v.model.ColumnNames(),
		"model_version_status": []object{{
			"version": strconv.Itoa(v.number), "state": "AVAILABLE",
			"status": object{"error_code": "OK", "error_message": ""},
		}},
	}
	if v.model.Task().Classifies() {
		status["classes"] = v.model.Label.Classes
	}
	if refused := s.refused.Load(); refused != nil {
		status["reload_error"] = *refused
	}
	return status
}

func sendValue(w http.ResponseWriter, status int, value any) {
	body, _ := json.Marshal(value) // only strings, integers and bools
	send(w, status, append(body, '\n'))
}

func send(w http.ResponseWriter, status int, body ...[]byte) {
	size := 0
	for _, part := range body {
		size += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.WriteHeader(status)
	for _, part := range body {
		_, _ = w.Write(part) // a client that has gone cannot be told
	}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // strings always encode
	return quoted
}
