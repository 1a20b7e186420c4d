package jsonl

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/covey-ml/covey/internal/base/lazy"
)

var (
	objectStart = lazy.Regexp(`^\{\s*("[^\n]*"\s*:|\}\s*\n)`)
	arrayStart  = lazy.Regexp(`^\[\s*(\{\s*["}]|\[\s*[-\d"])`)
)

// Detect reports whether a text starts as JSON does. If JSON is expected a bracket is enough.
func Detect(sample []byte, expected bool) bool {
	head := bytes.TrimLeft(sample, " \t\r\n")
	head = head[:min(len(head), 1024)]
	return objectStart().Match(head) || arrayStart().Match(head) || expected && bytes.IndexAny(head, "{[") == 0
}

// Check refuses JSON that does not have an object a line.
func Check(path string, sample []byte) error {
	sample = bytes.TrimLeft(sample, " \t\r\n")
	first, rest, _ := bytes.Cut(sample, []byte("\n"))
	switch {
	case bytes.HasPrefix(first, []byte("[")):
		return fmt.Errorf("%s: %w", path, errNoObjects)
	case !bytes.HasPrefix(first, []byte("{")) || len(rest) == 0 || json.Valid(first):
		return nil
	}
	var whole json.RawMessage
	err := json.NewDecoder(bytes.NewReader(sample)).Decode(&whole)
	if string(bytes.TrimSpace(first)) == "{" || err == nil && len(whole) > len(first) {
		return fmt.Errorf("%s: the file is JSON spread over several lines, not JSON Lines with an object a line; "+
			"convert it with jq -c '.', or with jq '.KEY' if a key holds the array of rows", path)
	}
	return nil
}
