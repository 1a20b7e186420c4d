package serve

import (
	"cmp"
	"context"
	"io"
	"strconv"

	"golang.org/x/sync/semaphore"

	"bytes"
	"errors"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// Bodies and answers of up to smallBody bytes never wait, and their buffers are kept. Larger bodies
// share maxInFlight bytes, and so do larger answers; one that exceeds even that takes all. A larger
// body also waits for one of a few turns, as decoding takes many times its size.
const (
	smallBody   = 64 << 10
	maxInFlight = 64 << 20
)

// exchange is one request for predictions, with its buffers.
type exchange struct {
	version  *version
	deadline time.Time
	held     []func() // each gives back bytes in flight

	body   bytes.Buffer
	answer answer
	row    map[string]any
	scores []float64 // of the rows so far
}

var exchanges = sync.Pool{New: func() any { return &exchange{row: map[string]any{}} }}

func (e *exchange) close() {
	for _, release := range e.held {
		release()
	}
	if e.held == nil {
		e.version, e.answer.version = nil, nil
		exchanges.Put(e)
	}
}

// reserve waits until so many bytes may be in flight, and holds them until the exchange is closed.
func (s *Server) reserve(ctx context.Context, e *exchange, inFlight *semaphore.Weighted, size int64) *apiError {
	ctx, cancel := context.WithDeadline(ctx, e.deadline)
	defer cancel()
	size = min(size, maxInFlight)
	if inFlight.Acquire(ctx, size) != nil {
		return apiErrorf(http.StatusServiceUnavailable,
			"other large requests took all of %v; try again, or send fewer rows at a time", s.Timeout)
	}
	e.held = append(e.held, func() { inFlight.Release(size) })
	return nil
}

// predict answers a request and returns the number of its rows, or sends nothing.
func (s *Server) predict(w http.ResponseWriter, r *http.Request, v *version, explains bool, deadline time.Time) (
	int, *apiError) {
	e := exchanges.Get().(*exchange)
	defer e.close()
	e.version, e.deadline = v, deadline
	var f *apiError
	if e.answer.top, f = s.top(r, v); f != nil {
		return 0, f
	}
	if e.answer.reasons = 0; explains {
		if e.answer.reasons, f = reasons(r, v); f != nil {
			return 0, f
		}
	}
	if f := s.readBody(w, r, e); f != nil {
		return 0, f
	}
	rows, f := s.score(r.Context(), e)
	if f != nil {
		return 0, f
	}
	v.watch.answered(e.scores)
	send(w, http.StatusOK, e.answer.finish()...)
	return rows, nil
}

// top returns how many classes a request's answer lists, or 0 for no list.
func (s *Server) top(r *http.Request, v *version) (int, *apiError) {
	classifies := v.model.Task().Classifies()
	if r.URL.RawQuery == "" || !r.URL.Query().Has("top") {
		if !classifies {
			return 0, nil
		}
		return s.Top, nil
	}
	k, err := strconv.Atoi(r.URL.Query().Get("top"))
	switch {
	case err != nil || k < 1:
		return 0, apiErrorf(http.StatusBadRequest, "top must be a whole number from 1 up")
	case !classifies:
		return 0, apiErrorf(http.StatusBadRequest, "top lists classes, and the model predicts a number")
	}
	return k, nil
}

// reasons returns how many contributions an explanation has.
func reasons(r *http.Request, v *version) (int, *apiError) {
	const usual = 5
	if !v.model.CanExplain() {
		return 0, apiErrorf(http.StatusBadRequest, "%v", model.ErrCannotExplain)
	}
	if !r.URL.Query().Has("features") {
		return usual, nil
	}
	n, err := strconv.Atoi(r.URL.Query().Get("features"))
	if err != nil || n < 1 || n > model.MaxExplained {
		return 0, apiErrorf(http.StatusBadRequest, "features must be a whole number from 1 to %d", model.MaxExplained)
	}
	return n, nil
}

func (s *Server) readBody(w http.ResponseWriter, r *http.Request, e *exchange) *apiError {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return apiErrorf(http.StatusUnsupportedMediaType, "the encoding %s is not read; send the body uncompressed",
			table.Quote(encoding))
	}
	var err error
	body := http.MaxBytesReader(w, r.Body, s.MaxBody)
	e.body.Reset()
	if r.ContentLength <= s.MaxBody {
		_, err = e.body.ReadFrom(io.LimitReader(body, smallBody+1))
	}
	if err == nil && e.body.Len() > smallBody {
		size := r.ContentLength
		if size < 0 {
			size = s.MaxBody
		}
		if f := s.reserve(r.Context(), e, s.bodies, size); f != nil {
			return f
		}
		e.body.Grow(max(int(min(size, maxInFlight))-e.body.Len(), 0) + bytes.MinRead)
		_, err = e.body.ReadFrom(body)
	}
	switch _, long := errors.AsType[*http.MaxBytesError](err); {
	case long || r.ContentLength > s.MaxBody:
		return apiErrorf(http.StatusRequestEntityTooLarge,
			"the body has over %d bytes; send fewer rows at a time, or raise --max-body", s.MaxBody)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.tooSlow()
	case err != nil:
		return apiErrorf(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return nil
}

func (s *Server) tooSlow() *apiError {
	return apiErrorf(http.StatusRequestTimeout,
		"the request took over %v; send fewer rows at a time, or raise --timeout", s.Timeout)
}

// score turns the body into the answer. One bad row fails the request.
func (s *Server) score(ctx context.Context, e *exchange) (rows int, f *apiError) {
	if e.body.Len() > smallBody {
		select {
		case s.large <- struct{}{}:
			defer func() { <-s.large }()
		case <-time.After(time.Until(e.deadline)):
			return 0, s.tooSlow()
		}
	}
	q, f := newRequest(e.body.Bytes())
	if f != nil {
		return 0, f
	}
	v := e.version
	scorer := v.scorers.Get().(*model.Scorer)
	defer v.scorers.Put(scorer)
	scoreRow := scorer.Values
	if e.answer.reasons > 0 {
		scoreRow = func(row map[string]any) ([]float64, error) { return scorer.ToExplain(row, q.context) }
	}
	if q.context != nil {
		if err := cmp.Or(v.refuseAllObjects(q.context), scorer.SetContext(q.context)); err != nil {
			return 0, contextError(err)
		}
		if e.answer.reasons == 0 {
			scoreRow = scorer.Candidate
		}
	}
	e.answer.reset(v, q.key == byColumn)
	e.scores = e.scores[:0]
	watched := v.watch.begin(&q)
	for reserved := false; ; {
		instance, more, f := q.next(e.row)
		switch {
		case !more:
			return q.rows, f
		case q.rows > s.MaxBatch:
			return 0, apiErrorf(http.StatusRequestEntityTooLarge,
				"the request has over %d rows; send fewer at a time, or raise --max-batch", s.MaxBatch)
		case time.Now().After(e.deadline):
			return 0, s.tooSlow()
		}
		row, p, err := v.predict(scoreRow, instance, q.nested)
		if err != nil {
			return 0, q.rowError(err)
		}
		if e.scores = append(e.scores, p.Value); watched.takes() {
			v.watch.add(row, q.context, p, watched.standsFor)
		}
		if e.answer.reasons > 0 {
			e.answer.contributions = scorer.Explain(p, e.answer.reasons)
		}
		e.answer.add(p)
		if e.answer.size() > smallBody && !reserved {
			size := int64(min(q.rows+q.rowsLeft(), s.MaxBatch)) * int64(e.answer.size()/q.rows+1)
			if f := s.reserve(ctx, e, s.answers, size); f != nil {
				return 0, f
			}
			reserved = true
		}
	}
}

// predict scores an object, or the bare value of a model's only column, and returns it as a row. Nested says that
// there may be objects among its values.
func (v *version) predict(scoreRow func(map[string]any) ([]float64, error), instance any, nested bool) (
	_ map[string]any, p model.Prediction, err error) {
	if row, ok := instance.(map[string]any); ok && len(row) == 1 && !v.model.IsScalar("b64") {
		instance, err = binaryOr(row)
		if err != nil {
			return nil, p, err
		}
	}
	row, ok := instance.(map[string]any)
	if !ok {
		columns := v.model.Pipeline.Columns
		// A sparse column would take a list of values for the names of features.
		if len(columns) != 1 || instance == nil || columns[0].Kind == feature.Sparse && columns[0].Shape == nil {
			return nil, p, errors.New(`a row must be an object such as {"column": value}`)
		}
		row = map[string]any{columns[0].Name: instance}
	}
	if nested {
		if err := v.refuseAllObjects(row); err != nil {
			return nil, p, err
		}
	}
	scores, err := scoreRow(row)
	if err != nil {
		return nil, p, err
	}
	return row, v.model.Predict(scores, v.threshold), nil
}

func (v *version) refuseAllObjects(row map[string]any) error {
	for name, value := range row {
		if err := v.refuseObjects(name, value); err != nil {
			return err
		}
	}
	return nil
}

// refuseObjects finds an object in a scalar column, which would be scored as an empty cell.
func (v *version) refuseObjects(name string, value any) error {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			if err := v.refuseObjects(name, element); err != nil {
				return err
			}
		}
	case map[string]any:
		if v.model.IsScalar(name) {
			return &table.ValueError{Column: name, Reason: `it takes no object other than {"b64": "…"}`}
		}
		if !v.model.Wants(name) {
			return nil
		}
		for key, member := range value {
			if err := v.refuseObjects(name+"."+key, member); err != nil {
				return err
			}
		}
	}
	return nil
}
