package idx

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/table"
)

const (
	maxDimensions = 8
	maxElements   = table.MaxPixels // of one item
)

// Detect reports whether the first bytes of a file, already decompressed, are an IDX header.
func Detect(head []byte) bool {
	return len(head) >= 4 && head[0] == 0 && head[1] == 0 && kind(head[2]).size() > 0 &&
		head[3] >= 1 && head[3] <= maxDimensions
}

// IsLabels reports whether the first bytes of a file are the header of an array of one dimension.
func IsLabels(head []byte) bool { return Detect(head) && head[3] == 1 }

// LabelPaths returns the names that the labels of a file of images may have, likeliest first.
func LabelPaths(imagesPath string) []string {
	start := strings.LastIndexAny(imagesPath, `/\`) + 1
	folder, name := imagesPath[:start], imagesPath[start:]
	suffixes := []string{"", ".gz", ".zst", ".bz2", ".xz"}
	for i := 1; i < len(suffixes); i++ {
		if bare, ok := strings.CutSuffix(name, suffixes[i]); ok {
			name, suffixes[0], suffixes[i] = bare, suffixes[i], ""
			break
		}
	}
	labels := strings.NewReplacer("image", "label", "Image", "Label", "IMAGE", "LABEL",
		"idx2", "idx1", "idx3", "idx1", "idx4", "idx1").Replace(name)
	if labels == name {
		return nil
	}
	other := strings.NewReplacer("-idx1", ".idx1", ".idx1", "-idx1").Replace(labels)
	var paths []string
	for _, stem := range slices.Compact([]string{labels, other}) {
		for _, suffix := range suffixes {
			paths = append(paths, folder+stem+suffix)
		}
	}
	return paths
}

// kind is the type of the elements.
type kind byte

const (
	unsignedByte kind = 0x08
	signedByte   kind = 0x09
	short        kind = 0x0b
	integer      kind = 0x0c
	float        kind = 0x0d
	double       kind = 0x0e
)

// size is 0 for an unknown kind.
func (k kind) size() int {
	return map[kind]int{unsignedByte: 1, signedByte: 1, short: 2, integer: 4, float: 4, double: 8}[k]
}

// bits is the size of the float that holds an element exactly.
func (k kind) bits() int {
	if k == float {
		return 32
	}
	return 64
}

func (k kind) at(data []byte, i int) float64 {
	switch k {
	case unsignedByte:
		return float64(data[i])
	case signedByte:
		return float64(int8(data[i]))
	case short:
		return float64(int16(binary.BigEndian.Uint16(data[2*i:])))
	case integer:
		return float64(int32(binary.BigEndian.Uint32(data[4*i:])))
	case float:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(data[4*i:])))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(data[8*i:]))
}

// array is one IDX file after its header.
type array struct {
	path     string
	r        io.Reader
	kind     kind
	items    int64
	shape    []int // of an item
	elements int   // of an item
}

func openArray(path string, r io.Reader) (*array, error) {
	a := &array{path: path, r: r, elements: 1}
	head := make([]byte, 4)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, a.failure(err, "its header")
	}
	if !Detect(head) {
		return nil, fmt.Errorf("%s does not begin with an IDX header; check the file or --input-format", path)
	}
	sizes := make([]uint32, head[3])
	if err := binary.Read(r, binary.BigEndian, sizes); err != nil {
		return nil, a.failure(err, "its header")
	}
	a.kind, a.items = kind(head[2]), int64(sizes[0])
	for _, size := range sizes[1:] {
		if size == 0 || int64(a.elements)*int64(size) > maxElements {
			return nil, fmt.Errorf("%s has images of shape %v, but an image must have 1 to %d values; check the file",
				path, sizes[1:], maxElements)
		}
		a.shape = append(a.shape, int(size))
		a.elements *= int(size)
	}
	return a, nil
}

// read returns the next items in buffer. Asked for none, it checks that the file has ended.
func (a *array) read(buffer []byte, first int64, items int) ([]byte, error) {
	if items == 0 {
		switch _, err := io.ReadFull(a.r, make([]byte, 1)); {
		case err == nil:
			return nil, fmt.Errorf("%s goes on after the %d items that its header announces; "+
				"IDX files cannot be joined, so name each one", a.path, a.items)
		case err != io.EOF:
			return nil, a.failure(err, "its trailer")
		}
		return buffer[:0], nil
	}
	size := a.elements * a.kind.size()
	buffer = slices.Grow(buffer[:0], items*size)[:items*size]
	if n, err := io.ReadFull(a.r, buffer); err != nil {
		return nil, a.failure(err, fmt.Sprintf("item %d of %d", first+int64(n/size)+1, a.items))
	}
	return buffer, nil
}

// skip skips the first items.
func (a *array) skip(items int64) error {
	size := int64(a.elements * a.kind.size())
	if seeker, ok := a.r.(io.Seeker); ok {
		_, err := seeker.Seek(items*size, io.SeekCurrent)
		return err
	}
	if n, err := io.CopyN(io.Discard, a.r, items*size); err != nil {
		return a.failure(err, fmt.Sprintf("item %d of %d", n/size+1, a.items))
	}
	return nil
}

func (a *array) failure(err error, place string) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one has another cause
		return fmt.Errorf("%s is cut short in %s; copy or download it again", a.path, place)
	}
	return fmt.Errorf("%s, %s: %w", a.path, place, err)
}
