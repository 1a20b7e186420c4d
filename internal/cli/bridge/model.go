package bridge

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/model"
)

// description is what Python needs to know of a model.
type description struct {
	Label   string   `json:"label"`
	Weight  string   `json:"weight"`
	Classes []string `json:"classes"`
	Several bool     `json:"several"`
	Columns []string `json:"columns"` // of training, without the label and the weight
	Sparse  bool     `json:"sparse"`  // the only one is sparse
	Found   []int    `json:"found"`   // the class of each of the request's Labels, or −1
}

// load takes the model to score with, and describes it. One that it reads from a path it also sends.
func (s *server) load(ctx context.Context, q *request) error {
	name, source := modelInput, io.Reader(q.messages[modelInput])
	if len(q.Paths) > 0 {
		file, err := vfs.Open(ctx, q.Paths[0])
		if err != nil {
			return err
		}
		defer file.Close()
		name, source = q.Paths[0], io.TeeReader(file, frames{s.conn, modelFrame})
	}
	m, err := model.ReadStream(source)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.model, s.session = m, nil
	return json.NewEncoder(frames{s.conn, outputFrame}).Encode(describe(m, q.Labels))
}

func describe(m *model.Model, labels []string) description {
	d := description{Label: m.Label.Name, Weight: m.Layout.Weight, Several: m.Label.Several, Found: []int{}}
	d.Classes = append([]string{}, m.Label.Classes...)
	d.Columns = slices.DeleteFunc(append([]string{}, m.Layout.Columns...), func(name string) bool {
		return name == d.Label || name == d.Weight
	})
	d.Sparse = len(m.Pipeline.Columns) == 1 && m.Pipeline.Columns[0].Kind == feature.Sparse
	if d.Sparse || len(d.Columns) == 0 {
		d.Columns = m.ColumnNames()
	}
	for _, label := range labels {
		found := -1
		if classes, err := m.Label.ParseAll(nil, bytes.TrimSpace([]byte(label))); err == nil && len(classes) == 1 {
			found = int(classes[0])
		}
		d.Found = append(d.Found, found)
	}
	return d
}

func save(ctx context.Context, q *request) error {
	if err := outputs.Check(ctx, q.Paths[0], container.Model); err != nil {
		return err
	}
	return writeFile(ctx, q.Paths[0], q.messages[modelInput])
}

func writeFile(ctx context.Context, path string, content io.Reader) error {
	return vfs.Write(ctx, path, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}
