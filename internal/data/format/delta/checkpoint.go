package delta

import (
	"io"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/format/parquet"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// fields are those that actions are made of.
var fields = []string{
	"add.path", "add.size", "add.partitionValues", "add.deletionVector", "sidecar.path", "metaData.schemaString",
	"metaData.partitionColumns", "metaData.configuration", "protocol.minReaderVersion", "protocol.readerFeatures",
}

// readParquet reads a checkpoint. It goes by the paths of the leaf columns, because writers differ
// in which fields they have and in which of them are optional.
func readParquet(f vfs.File, apply func(action) error) error {
	want := func(path string) bool { return slices.Contains(fields, fieldName(path)) }
	file, err := parquet.OpenLeaves("checkpoint", f, f.Size(), columnar.Options{Want: want, Durations: columnar.InTicks})
	if err != nil {
		return err
	}
	var b table.Batch
	for {
		fill, err := file.Cut()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure
			return nil
		}
		if err != nil {
			return err
		}
		b.Reset()
		if err := fill(&b); err != nil {
			return err
		}
		if err := applyRows(&b, apply); err != nil {
			return err
		}
	}
}

func applyRows(b *table.Batch, apply func(action) error) error {
	names, cursors := make([]string, len(b.Columns)), make([]int, len(b.Columns))
	for j := range b.Columns {
		names[j] = leafName(b.Columns[j].Name)
		b.Untype(j)
	}
	for i := range b.Rows {
		values := row{}
		for j := range b.Columns {
			from, to := b.Columns[j].CellsOf(i, &cursors[j])
			for _, cell := range b.Columns[j].Cells[from:to] {
				values[names[j]] = append(values[names[j]], string(b.Cell(cell)))
			}
		}
		if err := apply(values.action()); err != nil {
			return err
		}
	}
	return nil
}

// fieldName returns the action and its field with which a leaf's path starts.
func fieldName(path string) string {
	parts := strings.Split(path, ".")
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

// leafName joins an action, its field, and the last part of a longer path: add.partitionValues.key.
// A list is named by its field alone.
func leafName(path string) string {
	name := fieldName(path)
	if name == path || name == "metaData.partitionColumns" || name == "protocol.readerFeatures" {
		return name
	}
	return name + path[strings.LastIndex(path, "."):]
}

// row holds the values of each leaf. A null is empty, as in a partition's value.
type row map[string][]string

func (r row) action() (a action) {
	switch {
	case r.has("add.path"):
		a.Add = &file{
			Path: r.text("add.path"), Size: r.number("add.size"), PartitionValues: r.pairs("add.partitionValues"),
			DeletionVector: deletionVector{
				StorageType:    r.text("add.deletionVector.storageType"),
				PathOrInlineDv: r.text("add.deletionVector.pathOrInlineDv"),
				Offset:         r.number("add.deletionVector.offset"),
			},
		}
	case r.has("sidecar.path"):
		a.Sidecar = &file{Path: r.text("sidecar.path")}
	case r.has("metaData.schemaString"):
		a.MetaData = &metadata{
			SchemaString:     r.text("metaData.schemaString"),
			PartitionColumns: r["metaData.partitionColumns"],
			Configuration:    r.pairs("metaData.configuration"),
		}
	case r.has("protocol.minReaderVersion"):
		a.Protocol = &protocol{r.number("protocol.minReaderVersion"), r["protocol.readerFeatures"]}
	}
	return a
}

func (r row) has(name string) bool { return r.text(name) != "" }

func (r row) text(name string) string {
	if len(r[name]) == 0 {
		return ""
	}
	return r[name][0]
}

func (r row) number(name string) int64 { return number(r.text(name)) }

func (r row) pairs(name string) map[string]string {
	pairs, keys, values := map[string]string{}, r[name+".key"], r[name+".value"]
	for i := range min(len(keys), len(values)) {
		pairs[keys[i]] = values[i]
	}
	return pairs
}
