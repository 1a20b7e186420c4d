package format

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/format/xlsx"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// archive is a file that holds others. A reader of its own reads them, as it would a folder. It
// cannot be split, so of several workers the one that has its first byte reads it all.
type archive struct {
	*Reader
	users
	skipped bool // another worker reads it
}

func (a *archive) cut(b *table.Batch) (func(*table.Batch) error, error) {
	if a.skipped {
		return nil, io.EOF
	}
	fill, err := a.Reader.cut(b)
	if err != nil {
		return nil, err
	}
	return a.during(fill), nil
}

// members are the files in an archive.
type members struct {
	entries []vfs.Entry
	open    func(path string) (io.ReadCloser, error)
	flags   Flags
	cleanUp func()
}

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

// openZip opens a zip archive or a workbook. It returns nil if there are no rows in it.
func (r *Reader) openZip(in *input) (p part, format string, err error) {
	source, size, cleanUp, err := r.randomAccess(in)
	if err != nil {
		return nil, "", err
	}
	m, err := r.zipMembers(in, &blockReader{source: source}, size)
	if err != nil {
		cleanUp()
		return nil, "", fmt.Errorf("%s: %w", in.path, err)
	}
	o := r.options
	o.Flags = m.flags
	inner := NewReader(r.ctx, m.entries, o)
	inner.notes, inner.openMember, inner.imageLayout = r.notes, m.open, r.imageLayout
	release := func() {
		inner.Close()
		m.cleanUp()
		cleanUp()
	}
	for inner.err == nil && inner.part == nil && inner.next < inner.end { // to learn the format
		inner.openNext()
	}
	if inner.part == nil {
		err = inner.err
		release()
		return nil, "", err
	}
	return &archive{Reader: inner, users: users{release: func() { release(); in.close() }}}, inner.Format(), nil
}

func (r *Reader) zipMembers(in *input, source io.ReaderAt, size int64) (*members, error) {
	directory, err := zip.NewReader(source, size)
	if err != nil {
		return nil, fmt.Errorf("the zip archive or workbook cannot be read (%w); copy or download it again", err)
	}
	// Sizes can be trusted, as reading a member fails once it passes its own.
	limit := max(chunk.FreeExpansion, chunk.MaxExpansion*size)
	var unpacked uint64
	for _, f := range directory.File {
		unpacked += min(f.UncompressedSize64, uint64(limit)+1)
		if unpacked > uint64(limit) {
			return nil, chunk.ErrExpansion
		}
	}
	switch {
	case xlsx.Is(directory) && unpacked > xlsx.MaxSize:
		return nil, errors.New("the workbook expands to more than the limit of 2 GiB; save the sheet as CSV")
	case xlsx.Is(directory):
		return r.sheetOf(in, directory, limit)
	case slices.ContainsFunc(directory.File, func(f *zip.File) bool { return slices.Contains(officeParts, f.Name) }):
		return nil, errors.New("the file is an Office document other than xlsx, such as ods or xlsb, " +
			"which is not read as data; save the sheet as xlsx or CSV")
	case r.openMember != nil:
		return nil, errors.New("an archive inside another is not read; unpack the outer one first")
	}
	return r.filesOf(in, directory)
}

var officeParts = []string{"[Content_Types].xml", "META-INF/manifest.xml"}

// tableFolder matches the paths that show a Delta, Iceberg or Hudi table.
var tableFolder = lazy.Regexp(`/(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json)`)

// hiddenPath matches the paths that listing a folder leaves out, such as those in __MACOSX.
var hiddenPath = lazy.Regexp(`/(\.|_[^=/]*(/|$))`)

// filesOf lists an archive as a folder of its name would be.
func (r *Reader) filesOf(in *input, directory *zip.Reader) (*members, error) {
	m := &members{flags: r.options.Flags, cleanUp: func() {}}
	files := map[string]*zip.File{}
	for _, f := range directory.File {
		name := path.Clean("/" + strings.ToValidUTF8(strings.ReplaceAll(f.Name, `\`, "/"), "\uFFFD"))
		switch {
		case tableFolder().MatchString(name):
			return nil, errors.New("the archive holds a Delta, Iceberg or Hudi table; unpack it first")
		case !f.Mode().IsRegular() || hiddenPath().MatchString(name):
			continue
		case f.Flags&1 != 0:
			return nil, errors.New("the archive is encrypted; unpack it first")
		case files[in.path+name] != nil:
			return nil, fmt.Errorf("the archive holds %s twice; unpack it first", table.Quote(name[1:]))
		}
		files[in.path+name] = f
		m.entries = append(m.entries,
			vfs.Entry{Path: in.path + name, Size: int64(f.UncompressedSize64), Root: cmp.Or(in.root, in.path)})
	}
	slices.SortFunc(m.entries, func(a, b vfs.Entry) int { return strings.Compare(a.Path, b.Path) })
	if len(files) > 1 {
		r.notes.Note(in.path, fmt.Sprintf("the %d files in the archive are read as a folder", len(files)))
	}
	m.open = func(path string) (io.ReadCloser, error) {
		if files[path] == nil {
			return nil, fs.ErrNotExist
		}
		return files[path].Open()
	}
	return m, nil
}

// openFile opens one of the reader's files.
func (r *Reader) openFile(entry vfs.Entry) (vfs.File, error) {
	if r.openMember == nil {
		return entry.Open(r.ctx)
	}
	member, err := r.openMember(entry.Path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; unpack the archive first", entry.Path, err)
	}
	return vfs.Stream(member), nil
}

// blockReader reads a file in large blocks, as a server takes as long over the small reads of archive/zip.
type blockReader struct {
	source io.ReaderAt

	mu     sync.Mutex
	block  []byte
	offset int64
}

func (r *blockReader) ReadAt(p []byte, offset int64) (n int, err error) {
	const size, behind = 1 << 20, 128 << 10 // members are read at once, and so not quite in order
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(p) > size-behind || offset < 0 {
		return r.source.ReadAt(p, offset)
	}
	if offset < r.offset || offset+int64(len(p)) > r.offset+int64(len(r.block)) {
		r.offset = max(0, offset-behind)
		r.block = slices.Grow(r.block[:0], size)[:size]
		n, err = r.source.ReadAt(r.block, r.offset)
		r.block = r.block[:n]
	}
	n = copy(p, r.block[min(offset-r.offset, int64(len(r.block))):])
	if n == len(p) {
		return n, nil
	}
	return n, err
}
