package serve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"unicode/utf8"

	"github.com/covey-ml/covey/internal/table"
)

const wantedBody = `send {"instances": [{"column": value}]}`

// eachInstance decodes {"instances": […]} an element at a time. Numbers are json.Numbers, which keep
// every digit, and an element that is an object is the given map, emptied and filled again.
func eachInstance(body []byte, row map[string]any, visit func(instance any) *fault) *fault {
	// The decoder would replace a bad byte in silence, and so make a category unknown.
	if body = bytes.TrimPrefix(body, []byte("\uFEFF")); !utf8.Valid(body) {
		return faultf(http.StatusBadRequest, "the body is not UTF-8, as JSON must be")
	}
	d := decoder{json.NewDecoder(bytes.NewReader(body)), body}
	d.UseNumber()
	if f := d.expect('{', "the body is not a JSON object"); f != nil {
		return f
	}
	found := false
	for d.More() {
		var f *fault
		switch key, err := d.Token(); {
		case err != nil:
			f = d.malformed(err)
		case key == "instances" && !found:
			found, f = true, d.instances(row, visit)
		case key == "signature_name": // TensorFlow Serving's clients send it
			f = d.malformed(d.Decode(new(string)))
		default:
			name, _ := key.(string)
			f = faultf(http.StatusBadRequest, "the key %s is unknown or repeated; %s", table.Quote(name), wantedBody)
		}
		if f != nil {
			return f
		}
	}
	if f := d.expect('}', "the body's object does not end"); f != nil {
		return f
	}
	if len(bytes.Trim(body[d.InputOffset():], space)) > 0 {
		return faultf(http.StatusBadRequest, "the body goes on after its object; %s", wantedBody)
	}
	if !found {
		return faultf(http.StatusBadRequest, "the body has no instances; %s", wantedBody)
	}
	return nil
}

const space = " \t\r\n"

type decoder struct {
	*json.Decoder
	body []byte
}

// malformed returns nil for nil.
func (d decoder) malformed(err error) *fault {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return faultf(http.StatusBadRequest, "the body is empty or cut short; %s", wantedBody)
	}
	return faultf(http.StatusBadRequest, "the JSON is wrong after byte %d (%v); %s", d.InputOffset(), err, wantedBody)
}

func (d decoder) expect(delimiter json.Delim, otherwise string) *fault {
	token, err := d.Token()
	if err == nil && token != delimiter {
		return faultf(http.StatusBadRequest, "%s; %s", otherwise, wantedBody)
	}
	return d.malformed(err)
}

func (d decoder) instances(row map[string]any, visit func(instance any) *fault) *fault {
	if f := d.expect('[', "instances is not a list"); f != nil {
		return f
	}
	for i := 0; d.More(); i++ {
		text := bytes.TrimLeft(d.body[d.InputOffset():], ","+space)
		var instance any
		var err error
		if bytes.HasPrefix(text, []byte("{")) {
			clear(row)
			instance, err = row, d.Decode(&row)
		} else {
			err = d.Decode(&instance)
		}
		if f := d.malformed(err); f != nil {
			return rowFault(i, errors.New(f.Message))
		}
		// Of a key that repeats, the decoder keeps the last value in silence.
		if text = text[:len(text)-len(d.body[d.InputOffset():])]; keysSpelled(text) != keysOf(instance) {
			return rowFault(i, &table.ValueError{Column: repeatedKey(json.NewDecoder(bytes.NewReader(text))), Reason: "the key is there twice"})
		}
		if f := visit(instance); f != nil {
			return f
		}
	}
	return d.expect(']', "the list of instances does not end")
}

// keysSpelled counts the keys of valid JSON, which are its colons outside strings.
func keysSpelled(text []byte) (n int) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		case ':':
			if !quoted {
				n++
			}
		}
	}
	return n
}

func keysOf(value any) (n int) {
	switch v := value.(type) {
	case map[string]any:
		for _, inner := range v {
			n += 1 + keysOf(inner)
		}
	case []any:
		for _, inner := range v {
			n += keysOf(inner)
		}
	}
	return n
}

// repeatedKey reads a valid value, and returns the first key that one of its objects has twice.
func repeatedKey(d *json.Decoder) string {
	d.UseNumber()
	open, _ := d.Token()
	if _, nested := open.(json.Delim); !nested {
		return ""
	}
	for seen := map[json.Token]bool{}; d.More(); {
		if open == json.Delim('{') {
			key, _ := d.Token()
			if name, _ := key.(string); seen[key] && name != "" {
				return name
			}
			seen[key] = true
		}
		if name := repeatedKey(d); name != "" {
			return name
		}
	}
	_, _ = d.Token()
	return ""
}
