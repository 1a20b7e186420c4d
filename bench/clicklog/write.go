package clicklog

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

// Format is a way of writing rows.
type Format struct {
	header    string
	appendRow func([]byte, *row) []byte
}

// Write writes a sample, and returns the log loss on it of the model that labelled it, which is
// the floor for any learner.
func Write(w io.Writer, format Format, rows int, seed uint64) (logLoss float64, err error) {
	out := bufio.NewWriterSize(w, 1<<20)
	if _, err := out.WriteString(format.header); err != nil {
		return 0, err
	}
	p := newPopulation(seed)
	var r row
	var chance float64
	for range rows {
		r, chance = p.draw()
		logLoss -= math.Log(chance)
		if _, err := out.Write(format.appendRow(out.AvailableBuffer(), &r)); err != nil {
			return 0, err
		}
	}
	return logLoss / float64(rows), out.Flush()
}

// TSV has the columns label, I1 to I13 and C1 to C26, under a header.
func TSV() Format {
	header := "label"
	for c := range counts {
		header += fmt.Sprintf("\tI%d", c+1)
	}
	for c := range categories {
		header += fmt.Sprintf("\tC%d", c+1)
	}
	return Format{header + "\n", appendTSV}
}

func appendTSV(b []byte, r *row) []byte {
	b = appendLabel(b, r, "0")
	for _, n := range r.count {
		b = append(b, '\t')
		if n >= 0 {
			b = strconv.AppendInt(b, int64(n), 10)
		}
	}
	for _, v := range r.category {
		b = append(b, '\t')
		if v != 0 {
			b = appendHex(b, v)
		}
	}
	return append(b, '\n')
}

// VW is for Vowpal Wabbit. A count is given as its bit length.
func VW() Format {
	return Format{appendRow: func(b []byte, r *row) []byte {
		return appendVW(append(appendLabel(b, r, "-1"), " |"...), r, appendName)
	}}
}

// VWNamespaces is VW with a namespace for each column.
func VWNamespaces() Format {
	return Format{appendRow: func(b []byte, r *row) []byte { return appendVW(appendLabel(b, r, "-1"), r, appendNamespace) }}
}

func appendNamespace(b []byte, kind byte, column int) []byte {
	return append(strconv.AppendInt(append(b, ' ', '|', kind), int64(column+1), 10), ' ')
}

func appendVW(b []byte, r *row, appendName func(b []byte, kind byte, column int) []byte) []byte {
	for c, n := range r.count {
		if n >= 0 {
			b = strconv.AppendInt(appendName(b, 'I', c), int64(bucket(n)), 10)
		}
	}
	for c, v := range r.category {
		if v != 0 {
			b = appendHex(appendName(b, 'C', c), v)
		}
	}
	return append(b, '\n')
}

// Namespaces has a letter for each column, in order.
const Namespaces = "abcdefghijklmABCDEFGHIJKLMNOPQRSTUVWXYZ"

// VWByColumn is VW with each column in a namespace of its own.
func VWByColumn() Format { return Format{appendRow: appendVWByColumn} }

func appendVWByColumn(b []byte, r *row) []byte {
	b = appendLabel(b, r, "-1")
	for c, n := range r.count {
		if n >= 0 {
			b = strconv.AppendInt(append(b, ' ', '|', Namespaces[c], ' ', 'b'), int64(bucket(n)), 10)
		}
	}
	for c, v := range r.category {
		if v != 0 {
			b = appendHex(append(b, ' ', '|', Namespaces[counts+c], ' '), v)
		}
	}
	return append(b, '\n')
}

// LIBSVM returns formats with a feature for each category and for each bit length of a count.
// Training rows give features their ids, from 1 as they are met. Test rows, written afterwards,
// use those ids and leave out the features that have none.
func LIBSVM() (train, test Format) {
	v := &vocabulary{ids: map[uint64]uint32{}}
	train.appendRow = func(b []byte, r *row) []byte { return v.appendRow(b, r, true) }
	test.appendRow = func(b []byte, r *row) []byte { return v.appendRow(b, r, false) }
	return train, test
}

type vocabulary struct {
	ids map[uint64]uint32 // by column and value
}

func (v *vocabulary) appendRow(b []byte, r *row, grow bool) []byte {
	ids := make([]uint32, 0, counts+categories)
	add := func(column int, value uint32) {
		key := uint64(column)<<32 | uint64(value)
		id := v.ids[key]
		if id == 0 && grow {
			id = uint32(len(v.ids) + 1)
			v.ids[key] = id
		}
		if id != 0 {
			ids = append(ids, id)
		}
	}
	for c, n := range r.count {
		if n >= 0 {
			add(c, uint32(bucket(n)))
		}
	}
	for c, value := range r.category {
		if value != 0 {
			add(counts+c, value)
		}
	}
	slices.Sort(ids)
	b = appendLabel(b, r, "-1")
	for _, id := range ids {
		b = append(strconv.AppendUint(append(b, ' '), uint64(id), 10), ":1"...)
	}
	return append(b, '\n')
}

func appendLabel(b []byte, r *row, negative string) []byte {
	if r.click {
		return append(b, '1')
	}
	return append(b, negative...)
}

func appendName(b []byte, kind byte, column int) []byte {
	return append(strconv.AppendInt(append(b, ' ', kind), int64(column+1), 10), '=')
}

func appendHex(b []byte, v uint32) []byte {
	var word [4]byte
	binary.BigEndian.PutUint32(word[:], v)
	return hex.AppendEncode(b, word[:])
}
