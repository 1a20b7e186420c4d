// Package onnx builds a graph and writes it as an ONNX model. Field numbers are those of onnx.proto.
package onnx

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"

	wire "google.golang.org/protobuf/encoding/protowire"
)

// The versions written. Version 4 of ai.onnx.ml is the first whose LabelEncoder takes doubles.
const (
	irVersion = 9
	opset     = 19
	mlOpset   = 4
	mlDomain  = "ai.onnx.ml"
)

// Type is a tensor's element type.
type Type int64

// The types.
const (
	Float  Type = 1
	Int64  Type = 7
	String Type = 8
	Double Type = 11
)

// Value names a tensor of a graph.
type Value string

type message []byte

func (m message) bytes(field wire.Number, data []byte) message {
	return wire.AppendBytes(wire.AppendTag(m, field, wire.BytesType), data)
}

func (m message) text(field wire.Number, text string) message { return m.bytes(field, []byte(text)) }

func (m message) number(field wire.Number, x int64) message {
	return wire.AppendVarint(wire.AppendTag(m, field, wire.VarintType), uint64(x))
}

// Tensor is a constant.
type Tensor message

// NewTensor returns values in a shape; with no shape, it is a list.
func NewTensor[T float32 | float64 | int64 | string](values []T, shape ...int) Tensor {
	if shape == nil {
		shape = []int{len(values)}
	}
	var m message
	for _, size := range shape {
		m = m.number(1, int64(size))
	}
	kind := Double
	switch list := any(values).(type) {
	case []string:
		for _, text := range list {
			m = m.text(6, text)
		}
		return Tensor(m.number(2, int64(String)))
	case []float32:
		kind = Float
	case []int64:
		kind = Int64
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // numbers always encode
	return Tensor(m.number(2, int64(kind)).bytes(9, raw))
}

// Attribute is a named int, string, Type or Tensor, or a list of ints, float32s or strings.
type Attribute struct {
	Name  string
	Value any
}

func (a Attribute) encode() message {
	const anInt, aString, aTensor, floats, ints, texts = 2, 3, 4, 6, 7, 8
	m := message{}.text(1, a.Name)
	switch value := a.Value.(type) {
	case int:
		return m.number(3, int64(value)).number(20, anInt)
	case Type:
		return m.number(3, int64(value)).number(20, anInt)
	case string:
		return m.text(4, value).number(20, aString)
	case Tensor:
		return m.bytes(5, value).number(20, aTensor)
	case []float32:
		raw, _ := binary.Append(nil, binary.LittleEndian, value) // numbers always encode
		return m.bytes(7, raw).number(20, floats)
	case []string:
		for _, text := range value {
			m = m.text(9, text)
		}
		return m.number(20, texts)
	}
	for _, x := range a.Value.([]int) {
		m = m.number(8, int64(x))
	}
	return m.number(20, ints)
}

// Graph is operations in the order in which they can run.
type Graph struct {
	encoded message
	taken   map[string]bool
}

// NewGraph starts a graph whose inputs will have the given names.
func NewGraph(inputs []string) *Graph {
	g := &Graph{encoded: message{}.text(2, "covey"), taken: map[string]bool{}}
	for _, name := range inputs {
		g.taken[name] = true
	}
	return g
}

func (g *Graph) unique(name string) Value {
	for g.taken[name] {
		name += "_"
	}
	g.taken[name] = true
	return Value(name)
}

func (g *Graph) fresh() Value { return g.unique("covey_" + strconv.Itoa(len(g.taken))) }

// declare describes a tensor whose first dimension counts the rows.
func (g *Graph) declare(field wire.Number, name Value, kind Type, rest []int) {
	shape := message{}.bytes(1, message{}.text(2, "rows"))
	for _, size := range rest {
		shape = shape.bytes(1, message{}.number(1, int64(size)))
	}
	tensor := message{}.number(1, int64(kind)).bytes(2, shape)
	g.encoded = g.encoded.bytes(field, message{}.text(1, string(name)).bytes(2, message{}.bytes(1, tensor)))
}

// Input adds an input, of which each row has the shape.
func (g *Graph) Input(name string, kind Type, shape ...int) Value {
	g.declare(11, Value(name), kind, shape)
	return Value(name)
}

// Output makes x an output. Underscores are added to a name that an input has.
func (g *Graph) Output(name string, x Value, kind Type, shape ...int) {
	g.declare(12, g.node(g.unique(name), "Identity", nil, x), kind, shape)
}

// Constant adds a tensor.
func (g *Graph) Constant(t Tensor) Value {
	name := g.fresh()
	g.encoded = g.encoded.bytes(5, message(t).text(8, string(name)))
	return name
}

// Op adds an operation with one result.
func (g *Graph) Op(name string, inputs ...Value) Value { return g.OpWith(name, nil, inputs...) }

// OpWith is Op with attributes.
func (g *Graph) OpWith(name string, attributes []Attribute, inputs ...Value) Value {
	return g.node(g.fresh(), name, attributes, inputs...)
}

func (g *Graph) node(output Value, op string, attributes []Attribute, inputs ...Value) Value {
	var m message
	for _, input := range inputs {
		m = m.text(1, string(input))
	}
	m = m.text(2, string(output)).text(4, op)
	for _, a := range attributes {
		m = m.bytes(5, a.encode())
	}
	if op == "LabelEncoder" || op == "TreeEnsembleRegressor" {
		m = m.text(7, mlDomain)
	}
	g.encoded = g.encoded.bytes(1, m)
	return output
}

// Write writes the model.
func (g *Graph) Write(w io.Writer) error {
	m := message{}.number(1, irVersion).text(2, "covey").bytes(7, g.encoded)
	m = m.bytes(8, message{}.number(2, opset)).bytes(8, message{}.text(1, mlDomain).number(2, mlOpset))
	if len(m) > math.MaxInt32 {
		return fmt.Errorf("an ONNX file holds at most 2 GiB, and this model needs %d bytes", len(m))
	}
	_, err := w.Write(m)
	return err
}
