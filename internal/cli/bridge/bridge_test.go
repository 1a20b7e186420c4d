package bridge

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/testenv"
)

// The tests in python/ cover what Python sends. These need only Go.

func messages(texts ...string) (data []byte) {
	for _, text := range texts {
		for chunk := range slices.Chunk([]byte(text), 7) {
			data = append(binary.LittleEndian.AppendUint32(data, uint32(len(chunk))), chunk...)
		}
		data = append(data, 0, 0, 0, 0)
	}
	return data
}

func nextFrame(t *testing.T, r io.Reader) string {
	t.Helper()
	var head [5]byte
	_, err := io.ReadFull(r, head[:])
	testenv.Must(t, err)
	payload := make([]byte, binary.LittleEndian.Uint32(head[1:]))
	_, err = io.ReadFull(r, payload)
	testenv.Must(t, err)
	return string(head[:1]) + " " + string(payload)
}

func TestEachRefusalLeavesTheNextRequestInStep(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		Serve(t.Context(), in, out, Host{Run: func(_ context.Context, call Call) error {
			if call.Rows != nil {
				_, err := call.Rows(columnar.Options{})
				return err
			}
			return errors.New("cannot use " + call.Args[len(call.Args)-1])
		}})
	}()
	for _, c := range []struct {
		sent []string
		want string
	}{
		{[]string{`{"op": "score", "inputs": ["X"]}`, "unread"}, "e no model is loaded"},
		{[]string{`{"op": "load", "inputs": ["model.covey"]}`, strings.Repeat("no model", 99)}, "e model.covey: "},
		{[]string{`{"op": "train", "inputs": ["X"]}`, strings.Repeat("no Arrow", 99)}, "e X: the Arrow file is damaged"},
		{[]string{`{"op": "train", "inputs": ["X"], "options": {"engine": "local"}}`, "rows"}, "e cannot use X"},
		{[]string{`{"op": "load"}`}, "e the request lacks"},
		{[]string{`{"op": "save", "inputs": ["model.covey"]}`, "model"}, "e the request lacks"},
		{[]string{`{"op": "dance"}`}, "e there is no operation"},
		{[]string{`{`}, "e unexpected end"},
	} {
		written := make(chan struct{})
		go func() {
			defer close(written)
			_, _ = requests.Write(messages(c.sent...)) // the reply shows whether it arrived
		}()
		if got := nextFrame(t, replies); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s gives %q, want %q", c.sent[0], got, c.want)
		}
		<-written
	}
	requests.Close()
	<-ended
}

func TestWorkEndsAndLeavesNoFileWhenPythonHasGone(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	sent := messages(`{"op": "train", "inputs": ["X"], "options": {"engine": "local"}}`, "some rows")
	for length := range len(sent) + 1 {
		Serve(t.Context(), bytes.NewReader(sent[:length]), io.Discard, Host{Run: func(ctx context.Context, _ Call) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Fatalf("after %d bytes, %s is left", length, left[0].Name())
		}
	}
}

func TestItemsOfListsStayWhole(t *testing.T) {
	names := []string{"plain", "city, state", `say "hi", twice`, `"quoted"`, "it's, so", "'a'", " spaced"}
	var items, weighted, dated []any
	for _, name := range names {
		items, weighted, dated = append(items, name), append(weighted, name+"=2"), append(dated, name+"=dmy")
	}
	flags, err := flagsOf(map[string]any{
		"ignore": items, "categorical": items, "class-weight": weighted, "date": dated, "cross": []any{}, "columns": "a,b",
	})
	testenv.Must(t, err)
	var o config.Values
	testenv.Must(t, o.SetArgs(flags, config.TrainOptions()))
	for _, got := range [][]string{
		config.Ignore.Get(&o), config.Categorical.Get(&o),
		slices.Collect(maps.Keys(config.ClassWeight.Get(&o))), slices.Collect(maps.Keys(config.Date.Get(&o))),
	} {
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(names))) {
			t.Errorf("the names became %q", got)
		}
	}
	if !config.Cross.Given(&o) || len(config.FeatureColumns.Get(&o)) != 2 {
		t.Errorf("an empty list, or a flag's text, is lost in %q", flags)
	}
	for _, options := range []map[string]any{{"epochs": []any{"1", "2"}}, {"l1": []any{"x"}}, {"threads": []any{"1"}}} {
		if flags, err := flagsOf(options); err == nil {
			t.Errorf("%v is taken as %q", options, flags)
		}
	}
}
