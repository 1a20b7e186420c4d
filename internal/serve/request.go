package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/data/table"
)

func badBody(format string, args ...any) *apiError {
	return apiErrorf(http.StatusBadRequest, format+`; send {"instances": [{"column": value}]}`, args...)
}

// The keys of a request's rows: a list of them, or a list for each column.
const (
	byRow    = "instances"
	byColumn = "inputs"
)

// contextKey has the values that all rows share.
const contextKey = "context"

// request decodes a body a row at a time.
type request struct {
	cursor
	key     string   // byRow or byColumn
	rows    int      // decoded so far
	columns []column // if the value of byColumn is an object
	context map[string]any
}

// column is the rest of a column's list.
type column struct {
	name string
	at   int
}

// newRequest checks a body's syntax, and moves to its first row.
func newRequest(body []byte) (request, *apiError) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if f := checkSyntax(body); f != nil {
		return request{}, f
	}
	q := request{cursor: cursor{text: string(body)}}
	if !q.take('{') {
		return q, badBody("the body is not a JSON object")
	}
	if f := cmp.Or(q.findContext(), q.nextKey()); f != nil {
		return q, f
	}
	switch {
	case q.key == "":
		return q, badBody("the body has no instances")
	case q.key == byColumn && q.take('{'):
		return q, q.findColumns()
	case !q.take('['):
		return q, badBody("%s is not a list", q.key)
	}
	return q, nil
}

// findContext reads the context, which may come after the rows, without moving.
func (q *request) findContext() *apiError {
	if !strings.Contains(q.text, contextKey) && !strings.Contains(q.text, `\u`) {
		return nil
	}
	for c := q.cursor; !c.take('}'); {
		if c.quoted() != contextKey {
			c.skip()
			continue
		}
		if q.context != nil || !c.take('{') {
			return badBody("the context must be one object")
		}
		q.context = c.fill(map[string]any{})
		if c.fault != nil {
			return contextError(c.fault)
		}
	}
	return nil
}

func contextError(err error) *apiError {
	f := apiErrorf(http.StatusBadRequest, "%s: %v", contextKey, err)
	if bad, ok := errors.AsType[*table.ValueError](err); ok {
		f.Column = bad.Column
	}
	return f
}

// nextKey moves to the value of the key of the rows, of which there may be one, or to the body's end.
func (q *request) nextKey() *apiError {
	for !q.take('}') {
		switch key := q.quoted(); {
		case key == contextKey, key == "signature_name": // TensorFlow Serving's clients send the latter
			q.skip()
		case key != byRow && key != byColumn || key == q.key:
			return badBody("the key %s is unknown or repeated", table.Quote(key))
		case q.key != "":
			return badBody("the body has both %s and %s", byRow, byColumn)
		default:
			q.key = key
			return nil
		}
	}
	return nil
}

// findColumns reads on to the end of an object of lists, which must be equally long.
func (q *request) findColumns() *apiError {
	rows, seen := 0, map[string]bool{}
	for !q.take('}') {
		name := q.quoted()
		f := apiErrorf(http.StatusBadRequest, "inputs, column %s: ", table.Quote(name))
		f.Column = name
		if seen[name] || !q.take('[') {
			f.Message += "give it once, as a list with a value for each row"
			return f
		}
		seen[name] = true
		q.columns = append(q.columns, column{name, q.at})
		length := q.skipList()
		if len(q.columns) > 1 && length != rows {
			f.Message += "its list is not as long as that of " + table.Quote(q.columns[0].name)
			return f
		}
		rows = length
	}
	if q.columns == nil {
		return badBody("inputs has no columns")
	}
	return q.nextKey()
}

// next returns the next row, or false after the last. Numbers are json.Numbers, which keep every
// digit, and a row that is an object is the given map, emptied and filled again.
func (q *request) next(row map[string]any) (instance any, more bool, f *apiError) {
	q.fault, q.nested = nil, false
	clear(row)
	switch {
	case q.columns != nil:
		for i := range q.columns {
			c := &q.columns[i]
			q.at = c.at
			if q.take(']') {
				return nil, false, nil
			}
			row[c.name] = q.member(c.name)
			c.at = q.at
		}
		instance = row
	case q.take(']'):
		return nil, false, q.nextKey()
	case q.take('{'):
		instance = q.fill(row)
	default:
		instance = q.value()
	}
	q.rows++
	if q.fault != nil {
		return nil, false, q.rowError(q.fault)
	}
	return instance, true, nil
}

// rowsLeft counts those that next has yet to return.
func (q *request) rowsLeft() int {
	c := q.cursor
	if q.columns != nil {
		c.at = q.columns[0].at
	}
	return c.skipList()
}

// rowError blames the latest row.
func (q *request) rowError(err error) *apiError {
	row := q.rows - 1
	f := apiErrorf(http.StatusBadRequest, "%s[%d]: %v", q.key, row, err)
	if bad, ok := errors.AsType[*table.ValueError](err); ok {
		f = apiErrorf(http.StatusBadRequest, "%s[%d], %v", q.key, row, err)
		f.Column = bad.Column
	}
	f.Row = &row
	return f
}

// nonFinite hides the three words that TensorFlow Serving adds to JSON from a check of the syntax.
// An empty list of the same length is valid wherever they are, inside a string too, and nowhere else.
var nonFinite = strings.NewReplacer("NaN", "[ ]", "-Infinity", "[       ]", "Infinity", "[      ]")

func checkSyntax(body []byte) *apiError {
	switch {
	case !utf8.Valid(body):
		return apiErrorf(http.StatusBadRequest, "the body is not UTF-8, as JSON must be")
	case json.Valid(body):
		return nil
	case len(bytes.TrimSpace(body)) == 0:
		return badBody("the body is empty")
	}
	body = []byte(nonFinite.Replace(string(body)))
	if json.Valid(body) {
		return nil
	}
	wrong, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))) // it fails no other way
	return badBody("the JSON is wrong at byte %d (%v)", wrong.Offset, wrong)
}
