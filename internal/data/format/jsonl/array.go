package jsonl

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/text/transform"

	"github.com/covey-ml/covey/internal/base/lazy"
)

var arrayOfObjects = lazy.Regexp(`^\s*\[\s*\{\s*["}]`)

// IsArray reports whether a text starts as an array of objects does. If JSON is expected a bracket is enough.
func IsArray(head []byte, expected bool) bool {
	return arrayOfObjects().Match(head) || expected && bytes.HasPrefix(bytes.TrimLeft(head, " \t\r\n"), []byte("["))
}

// ArrayToLines returns a transformer that gives each element of an array a line, so that line n is
// element n. It replaces bytes one for one, and leaves checking the elements to Parse.
func ArrayToLines() transform.Transformer { return new(arraySplitter) }

var errNoObjects = errors.New("the JSON array does not hold objects; write each row as an object, with names as keys")

type arraySplitter struct {
	depth             int // 1 between the elements
	inString, escaped bool
	filled            bool  // the current element has begun
	afterComma        bool  // so another element must come
	elements          int64 // that have ended
}

func (a *arraySplitter) Reset() { *a = arraySplitter{} }

func (a *arraySplitter) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	n := copy(dst, src)
	for i, c := range dst[:n] {
		switch {
		case c == '\n':
			dst[i] = '\r' // as much a space between tokens, and as wrong in a string
			a.escaped = false
		case a.inString:
			a.inString = a.escaped || c != '"'
			a.escaped = !a.escaped && c == '\\'
		case c == ' ' || c == '\t' || c == '\r':
		default:
			dst[i], err = a.token(c)
			if err != nil {
				return i, i, err
			}
		}
	}
	if n < len(src) {
		return n, n, transform.ErrShortDst
	}
	if atEOF && a.depth > 0 {
		err = a.errorf("is cut short")
	}
	return n, n, err
}

// token takes a byte outside strings that is no space, and returns what stands for it.
func (a *arraySplitter) token(c byte) (byte, error) {
	switch {
	case a.depth == 0 && c == '[':
		a.depth++
		return ' ', nil
	case a.depth == 0:
		return 0, fmt.Errorf("text follows the JSON array, after row %d; remove it", a.elements)
	case a.depth == 1 && (c == ',' || c == ']'):
		return a.endElement(c)
	case a.depth == 1 && !a.filled && c != '{' && a.elements == 0:
		return 0, errNoObjects
	case c == '{' || c == '[':
		a.depth++
	case (c == '}' || c == ']') && a.depth > 1:
		a.depth--
	}
	a.filled, a.inString = true, c == '"'
	return c, nil
}

func (a *arraySplitter) endElement(c byte) (byte, error) {
	filled, needed := a.filled, a.afterComma || c == ','
	a.filled, a.afterComma = false, c == ','
	if c == ']' {
		a.depth--
	}
	switch {
	case filled:
		a.elements++
		return '\n', nil
	case needed:
		return 0, a.errorf("has a comma too many")
	}
	return ' ', nil
}

func (a *arraySplitter) errorf(fault string) error {
	return fmt.Errorf("the JSON array %s at row %d; correct it, or export it again", fault, a.elements+1)
}
