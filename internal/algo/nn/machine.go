package nn

import (
	"bytes"
	"errors"
	"slices"
)

// Field is a run of features, whose embeddings a factorisation machine sums. It is usually a column.
type Field struct {
	First int `json:"first"` // feature
	// Many says that a row has several of its features, which interact with one another too.
	Many bool `json:"many,omitempty"`
}

// Machine is the shape of a factorisation machine (Rendle 2010). With eᶠ the sum of the embeddings in the
// field f, each times its value, an output is
//
//	bias + Σ_f linear(eᶠ) + Σ_{f<g} pair(f, g) · Σₖ head(k) · eᶠₖ · eᵍₖ
//
// A row of the table has the factors, and then a linear weight for each output. After the table come the
// weights of the pairs (Pan et al. 2018), a head for each output, and the biases. Without Pairs the weights of
// pairs are 1, and so is the head of a single output.
//
// Any layers that follow take the fields' sums side by side, and their outputs are added to the machine's.
type Machine struct {
	Fields  []Field `json:"fields"`
	Pairs   bool    `json:"pairs,omitempty"`
	Outputs int     `json:"-"`
}

// MaxFields is the most that a Machine has.
const MaxFields = 128

// machine is a Machine in its layer.
type machine struct {
	Machine
	factors, width int
	pairs, heads   int     // parameters
	fieldOf        []uint8 // by feature
	anyMany        bool
}

// layOutMachine completes a layer of the kind Factors. deep says that others follow.
func (l *Layer) layOutMachine(shape Machine, deep bool) error {
	features, fields := l.In.Size(), shape.Fields
	if len(fields) == 0 || len(fields) > MaxFields || fields[0].First != 0 || shape.Outputs < 1 {
		return errors.New("has no fields that fit")
	}
	m := &machine{Machine: shape, factors: l.Size[0], width: l.Size[0] + shape.Outputs}
	for f, field := range fields {
		end := features
		if f+1 < len(fields) {
			end = fields[f+1].First
		}
		if end <= field.First || end > features {
			return errors.New("has fields out of order")
		}
		m.fieldOf = append(m.fieldOf, bytes.Repeat([]byte{byte(f)}, end-field.First)...)
		m.anyMany = m.anyMany || field.Many
	}
	if m.Pairs {
		m.pairs = len(fields) * (len(fields) - 1) / 2
	}
	if m.Outputs > 1 {
		m.heads = m.factors * m.Outputs
	}
	l.machine, l.Weights, l.Biases = m, features*m.width, m.pairs+m.heads+m.Outputs
	l.Out = Shape{Channels: m.Outputs}
	if deep {
		l.Out.Channels = len(fields) * m.width
	}
	if len(fields)*m.width > maxActivations {
		return errors.New("has too many factors")
	}
	return nil
}

// split divides what follows the table, or its gradient. The heads lie by output.
func (m *machine) split(dense []float32) (pairs, heads, biases []float32) {
	return dense[:m.pairs], dense[m.pairs:][:m.heads], dense[m.pairs+m.heads:][:m.Outputs]
}

// spellPairs writes the weights of all pairs of fields as a symmetric matrix.
func (m *machine) spellPairs(matrix, pairs []float32) {
	fields, next := len(m.Fields), 0
	for f, field := range m.Fields {
		matrix[f*fields+f] = 0
		if field.Many {
			matrix[f*fields+f] = 1
		}
		for g := range f {
			weight := float32(1)
			if m.Pairs {
				weight = pairs[next]
				next++
			}
			matrix[f*fields+g], matrix[g*fields+f] = weight, weight
		}
	}
}

// outputs turns one row's sum of all embeddings, and twice its sum of products, into its outputs.
func (m *machine) outputs(dst, total, products, heads, biases []float32) {
	for c, bias := range biases {
		dst[c] = bias + total[m.factors+c] + m.headOf(c, products, heads)/2
	}
}

// headOf returns what products of factors add to an output.
func (m *machine) headOf(output int, products, heads []float32) (sum float32) {
	if m.heads == 0 {
		return sumOf(products[:m.factors])
	}
	for k, head := range heads[output*m.factors:][:m.factors] {
		sum += head * products[k]
	}
	return sum
}

func sumOf(x []float32) float32 {
	var a, b, c, d float32
	for ; len(x) >= 4; x = x[4:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
	}
	for _, rest := range x {
		a += rest
	}
	return a + b + (c + d)
}

// MachineWeights is what follows a machine's table, with the weights that are not parameters spelled out.
type MachineWeights struct {
	Pairs  []float32 // by field and field; on the diagonal, the weight of the pairs within a field
	Heads  []float32 // by output and factor
	Biases []float32
}

// MachineWeights returns those of a net that starts with a machine.
func (n *Net) MachineWeights(parameters []float32) MachineWeights {
	l := &n.Layers[0]
	m := l.machine
	pairs, heads, biases := m.split(parameters[l.Weights:])
	if m.heads == 0 {
		heads = slices.Repeat([]float32{1}, m.factors)
	}
	w := MachineWeights{make([]float32, len(m.Fields)*len(m.Fields)), heads, biases}
	m.spellPairs(w.Pairs, pairs)
	return w
}

// Machine returns the factorisation machine with which the net starts, or nil.
func (n *Net) Machine() *Machine {
	if m := n.Layers[0].machine; m != nil {
		return &m.Machine
	}
	return nil
}

// skips returns how many outputs of a machine go past the layers that follow it.
func (n *Net) skips() int {
	if m := n.Machine(); m != nil && len(n.Layers) > 1 {
		return m.Outputs
	}
	return 0
}
