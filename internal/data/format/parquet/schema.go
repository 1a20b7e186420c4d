package parquet

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/covey-ml/covey/internal/data/format/arrowfile"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
)

const maxDepth = 100 // keeps levels within a byte

// levels are the highest repetition and definition levels at a place in the schema.
type levels struct {
	repeat, define uint8
	element        uint8 // the definition level from which the innermost list has an element
}

// leaf is a column as the file stores it.
type leaf struct {
	levels
	*columnar.Type
	index    int // among the file's leaves
	physical format.Type
	width    int
	slot     int    // among the leaves being read, or -1
	column   string // names it in errors
}

// column is a column of the batches.
type column struct {
	table.Field
	value      *leaf
	keys       []*leaf // of the maps around value, outermost first; of a vector, its indexes
	vector     bool    // a Spark ML vector
	unreadable string
	wanted     bool
}

type node struct {
	*format.SchemaElement
	levels
	children []*node
	leaf     *leaf
}

// columnAdder adds the columns at and below a node, which lies in maps of some keys.
type columnAdder func(s *schema, n *node, name string, keys []*leaf)

// readSchema returns the file's columns and its number of leaves.
func readSchema(m *metadata, durations columnar.Durations, add columnAdder) ([]*column, int, error) {
	s := &schema{elements: m.Schema}
	root, err := s.parse(levels{}, 0)
	if err != nil {
		return nil, 0, err
	}
	if len(s.elements) > 0 {
		return nil, 0, damage("its schema is malformed")
	}
	var meanings map[string][]arrowfile.Meaning
	if durations != columnar.InTicks {
		meanings, err = arrowMeanings(m)
		if err != nil {
			return nil, 0, damage("its Arrow schema cannot be decoded")
		}
	}
	for i, n := range root.children {
		leaves, theirs := n.appendLeaves(nil), meanings[n.Name]
		if len(theirs) != len(leaves) { // a tool that rewrites a file may keep its old Arrow schema
			theirs = make([]arrowfile.Meaning, len(leaves))
		}
		for j, l := range leaves {
			l.leaf.Type = typeOf(l.SchemaElement, theirs[j], durations)
		}
		add(s, n, columnar.TopName(n.Name, i), nil)
	}
	fields := make([]*table.Field, len(s.columns))
	for i, c := range s.columns {
		fields[i] = &c.Field
	}
	columnar.MakeDistinct(fields)
	return s.columns, s.leaves, nil
}

// arrowMeanings returns what the Arrow schema that pandas, Polars and others add says of each field's leaves.
func arrowMeanings(m *metadata) (map[string][]arrowfile.Meaning, error) {
	i := slices.IndexFunc(m.KeyValueMetadata, func(pair format.KeyValue) bool { return pair.Key == "ARROW:schema" })
	if i < 0 {
		return nil, nil
	}
	message, err := base64.StdEncoding.DecodeString(m.KeyValueMetadata[i].Value)
	if err != nil {
		return nil, err
	}
	return arrowfile.Meanings(message)
}

func (n *node) appendLeaves(leaves []*node) []*node {
	if n.leaf != nil {
		return append(leaves, n)
	}
	for _, child := range n.children {
		leaves = child.appendLeaves(leaves)
	}
	return leaves
}

type schema struct {
	elements []format.SchemaElement // not yet parsed; the tree is stored depth first
	leaves   int
	columns  []*column
}

func (s *schema) parse(above levels, depth int) (*node, error) {
	if len(s.elements) == 0 || depth > maxDepth {
		return nil, damage("its schema is malformed or nested too deeply")
	}
	n := &node{SchemaElement: &s.elements[0], levels: above}
	s.elements = s.elements[1:]
	n.Name = strings.Clone(n.Name) // or it would keep the whole footer alive
	if depth > 0 && n.RepetitionType.V != format.Required {
		n.define++
		if n.repeated() {
			n.repeat++
			n.element = n.define
		}
	}
	if depth > 0 && n.Type.Valid && n.NumChildren.V == 0 {
		n.leaf = &leaf{levels: n.levels, index: s.leaves, physical: n.Type.V, width: widthOf(n.SchemaElement), slot: -1}
		s.leaves++
	}
	for range n.NumChildren.V {
		child, err := s.parse(n.levels, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

// flatten adds the columns at and below n. The groups that only wrap lists and maps add nothing
// to a name.
func (s *schema) flatten(n *node, name string, keys []*leaf) {
	_, variant := n.LogicalType.Value.(*format.VariantType)
	switch {
	case n.leaf != nil:
		s.columns = append(s.columns, newColumn(name, n.leaf, keys))
	case variant:
		s.columns = append(s.columns, &column{Field: table.Field{Name: name}, unreadable: "has the VARIANT type"})
	case n.isSparkVector():
		s.columns = append(s.columns, &column{
			Field: table.Field{Name: name, Form: table.Sparse}, vector: true,
			keys: []*leaf{n.children[2].listElement().leaf}, value: n.children[3].listElement().leaf,
		})
	case n.isList():
		s.flatten(n.listElement(), name, keys)
	case n.isMap():
		switch pair := n.children[0].children; {
		case len(pair) == 1:
			s.flatten(pair[0], name, keys)
		case pair[0].leaf == nil || pair[0].repeated():
			s.columns = append(s.columns,
				&column{Field: table.Field{Name: name}, unreadable: "is a map with compound keys"})
		default:
			s.flatten(pair[1], name, append(slices.Clip(keys), pair[0].leaf))
		}
	default:
		for _, child := range n.children {
			s.flatten(child, columnar.ChildName(name, child.Name), keys)
		}
	}
}

func (s *schema) addLeaves(n *node, name string, _ []*leaf) {
	if n.leaf != nil {
		if n.leaf.physical == format.ByteArray {
			n.leaf.Type = columnar.Untrimmed()
		}
		s.columns = append(s.columns, newColumn(name, n.leaf, nil))
	}
	for _, child := range n.children {
		s.addLeaves(child, name+"."+child.Name, nil)
	}
}

func newColumn(name string, value *leaf, keys []*leaf) *column {
	place := columnar.InRow
	if len(keys) > 0 && value.repeat == keys[len(keys)-1].repeat {
		place = columnar.InMap
	} else if value.repeat > 0 {
		place = columnar.InList
	}
	return &column{Field: value.Field(name, place, len(keys) > 0), value: value, keys: keys}
}

func (n *node) repeated() bool { return n.RepetitionType.V == format.Repeated }

func (n *node) converted(t deprecated.ConvertedType) bool {
	return n.ConvertedType.Valid && n.ConvertedType.V == t
}

func (n *node) wrapsRepeated() bool { return len(n.children) == 1 && n.children[0].repeated() }

func (n *node) isList() bool {
	_, ok := n.LogicalType.Value.(*format.ListType)
	return (ok || n.converted(deprecated.List)) && n.wrapsRepeated()
}

func (n *node) isMap() bool {
	_, ok := n.LogicalType.Value.(*format.MapType)
	return (ok || n.converted(deprecated.Map) || n.converted(deprecated.MapKeyValue)) && n.wrapsRepeated() &&
		(len(n.children[0].children) == 1 || len(n.children[0].children) == 2)
}

// listElement follows the format's rules for telling three-level lists from older two-level ones.
func (n *node) listElement() *node {
	inner := n.children[0]
	if len(inner.children) != 1 || inner.wrapsRepeated() || inner.Name == "array" || inner.Name == n.Name+"_tuple" {
		return inner
	}
	return inner.children[0]
}

// isSparkVector recognises how Spark ML saves a vector. Read as plain lists, the values of a
// sparse one would be parted from their indexes.
func (n *node) isSparkVector() bool {
	var names []string
	for _, child := range n.children {
		names = append(names, child.Name)
	}
	numbers := func(list *node) bool {
		if !list.isList() {
			return false
		}
		l := list.listElement().leaf
		return l != nil && l.Numeric && l.repeat == 1
	}
	return columnar.IsSparkVector(names) && numbers(n.children[2]) && numbers(n.children[3])
}
