// Package forge makes damaged files of package container whose checksums are right, so that tests reach
// the decoders behind those. It changes one integer, one list or one JSON value at a time, also inside
// compressed content.
package forge

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
)

// Edit is a change to some bytes.
type Edit struct {
	Name string
	Make func() []byte
}

// within returns edits of a part as edits of what wrap puts it into.
func within(name string, edits []Edit, wrap func(part []byte) []byte) []Edit {
	for i, e := range edits {
		edits[i] = Edit{name + e.Name, func() []byte { return wrap(e.Make()) }}
	}
	return edits
}

// File is a container without its checksums.
type File struct {
	Kind     container.Kind
	Version  uint16
	Sections [][]byte
	Index    []byte // of a store, decompressed
}

const headerSize, sumSize, trailerSize = 8, 4, 8

// Open takes a well-formed file apart.
func Open(data []byte) File {
	f := File{Kind: container.Kind(data[headerSize-3]), Version: binary.LittleEndian.Uint16(data[headerSize-2:])}
	end := len(data) - trailerSize - sumSize
	start := end - int(binary.LittleEndian.Uint64(data[end+sumSize:]))
	if f.Index = data[start:end]; f.Kind == container.Store {
		f.Index = container.NewDecoder(f.Index).Packed(container.Unknown)
	}
	// A section ends where its checksum follows.
	table := crc32.MakeTable(crc32.Castagnoli)
	for from, at, sum := headerSize, headerSize, uint32(0); at+sumSize < start; {
		sum = crc32.Update(sum, table, data[at:at+1])
		if at++; sum == binary.LittleEndian.Uint32(data[at:]) {
			f.Sections = append(f.Sections, data[from:at])
			from, at, sum = at+sumSize, at+sumSize, 0
		}
	}
	return f
}

// Bytes returns the file with right checksums.
func (f File) Bytes() []byte {
	var data bytes.Buffer
	w := container.NewWriter(&data, f.Kind, f.Version)
	for _, section := range f.Sections {
		w.Section(section)
	}
	if f.Kind == container.Store {
		f.Index = packed(f.Index)
	}
	_, _ = w.Close(f.Index) // into memory
	return data.Bytes()
}

// WithSection returns the file with another payload in a section, and with an index that still locates all.
func (f File) WithSection(changed int, payload []byte) File {
	sections := slices.Clone(f.Sections)
	sections[changed] = payload
	was, is := refs(f.Sections), refs(sections)
	for i, end := len(was)-1, len(f.Index); i >= changed; i-- {
		if at := bytes.LastIndex(f.Index[:end], was[i]); at >= 0 {
			f.Index, end = slices.Concat(f.Index[:at], is[i], f.Index[at+len(was[i]):]), at
		}
	}
	f.Sections = sections
	return f
}

// refs returns the places of sections as an index has them.
func refs(sections [][]byte) (all [][]byte) {
	offset := int64(headerSize)
	for _, section := range sections {
		var e container.Encoder
		e.Ref(container.Ref{Offset: offset, Size: int64(len(section))})
		all, offset = append(all, e.Data), offset+int64(len(section))+sumSize
	}
	return all
}

func packed(content []byte) []byte {
	var e container.Encoder
	e.Packed(content)
	return e.Data
}

func plain(content []byte) []byte {
	var e container.Encoder
	e.Bytes(content)
	return e.Data
}

// Forger edits files. It remembers their JSON, so that it can give one the keys and values of another.
type Forger struct {
	seen map[string][]member // by the path of an object
}

// Edits lists the changes to a well-formed file.
func (g *Forger) Edits(data []byte) []Edit {
	f := Open(data)
	edits := within("index", g.Payload(f.Index), func(index []byte) []byte {
		return File{f.Kind, f.Version, f.Sections, index}.Bytes()
	})
	for i, section := range f.Sections {
		wrap := func(payload []byte) []byte { return f.WithSection(i, payload).Bytes() }
		edits = append(edits, within(fmt.Sprint("section ", i), g.Payload(section), wrap)...)
	}
	return edits
}

// Payload lists the changes to a payload or a message.
func (g *Forger) Payload(data []byte) (edits []Edit) {
	for at := 0; at < len(data); {
		name := fmt.Sprint(", byte ", at)
		replacing := func(size int, encode func([]byte) []byte) func([]byte) []byte {
			before, after := data[:at], data[at+size:]
			return func(part []byte) []byte { return slices.Concat(before, encode(part), after) }
		}
		content, size, encode := runAt(data[at:])
		if size > 0 {
			edits = append(edits, within(name, g.run(content), replacing(size, encode))...)
			at += size
			continue
		}
		x, size := binary.Uvarint(data[at:])
		edits = append(edits, within(name, integers(x), replacing(max(size, 1), bytes.Clone))...)
		edits = append(edits, within(name, otherBytes(data[at]), replacing(1, bytes.Clone))...)
		at++
	}
	return edits
}

// runAt recognises compressed content or JSON, with its length, at the start of some bytes.
func runAt(data []byte) (content []byte, size int, encode func([]byte) []byte) {
	const zstdMagic = "\x28\xb5\x2f\xfd"
	d := container.NewDecoder(data)
	length := d.Int(math.MaxInt32)
	if after := *d; bytes.HasPrefix(after.Bytes(), []byte(zstdMagic)) {
		d = container.NewDecoder(data)
		content, encode = d.Packed(length), packed
	} else if content, encode = d.Take(length), plain; !bytes.HasPrefix(content, []byte(`{"`)) {
		return nil, 0, nil
	}
	if d.Err() != nil {
		return nil, 0, nil
	}
	return content, len(data) - d.Len(), encode
}

func (g *Forger) run(content []byte) []Edit {
	edits, isJSON := g.document(content)
	if isJSON {
		return edits
	}
	const manyBytes = 4 << 20
	head := min(len(content), 32) // the rest is more of the same
	edits = within("", g.Payload(content[:head]), func(part []byte) []byte { return slices.Concat(part, content[head:]) })
	return append(edits,
		Edit{": empty", func() []byte { return nil }},
		Edit{": shorter", func() []byte { return content[:len(content)-1] }},
		Edit{": longer", func() []byte { return append(slices.Clone(content), 1) }},
		Edit{": many zeros", func() []byte { return make([]byte, manyBytes) }},
		Edit{": many ones", func() []byte { return bytes.Repeat([]byte{math.MaxUint8}, manyBytes) }},
	)
}

func integers(x uint64) (edits []Edit) {
	for _, other := range []uint64{0, x - 1, x + 1, 1 << 21, 1 << 27, math.MaxInt32, 1 << 40} {
		if other != x {
			encoded := func() []byte { return binary.AppendUvarint(nil, other) }
			edits = append(edits, Edit{fmt.Sprint(": integer ", other), encoded})
		}
	}
	return edits
}

func otherBytes(b byte) (edits []Edit) {
	for _, other := range []byte{b ^ 2, math.MaxUint8} {
		edits = append(edits, Edit{fmt.Sprint(": byte ", other), func() []byte { return []byte{other} }})
	}
	return edits
}
