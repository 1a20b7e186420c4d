package relay

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/run"
)

// blockSize is the most content in one message of a file that is streamed.
const blockSize = 1 << 20

var (
	errAbandoned = errors.New("the worker did not finish the file")
	errNotOpen   = errors.New("the worker has no file open")
)

// openFiles is the launcher's side of the file that a worker is reading, and of the one that it is writing.
type openFiles struct {
	reader  run.File
	writer  *io.PipeWriter
	written chan error
}

func (o *openFiles) open(ctx context.Context, path string) (size int64, err error) {
	o.closeReader()
	file, err := run.DirectFiles{}.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	o.reader = file
	return file.Size(), nil
}

// read returns less than a block at the end of the file.
func (o *openFiles) read(block container.Ref) ([]byte, error) {
	if o.reader == nil {
		return nil, errNotOpen
	}
	content := make([]byte, max(0, min(block.Size, blockSize)))
	n, err := o.reader.ReadAt(content, block.Offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return content[:n], err
}

func (o *openFiles) closeReader() {
	if o.reader != nil {
		o.reader.Close()
		o.reader = nil
	}
}

func (o *openFiles) create(ctx context.Context, path string) {
	_ = o.endWriter(errAbandoned) // of an earlier file
	content, writer := io.Pipe()
	written := make(chan error, 1)
	o.writer, o.written = writer, written
	go func() {
		err := run.DirectFiles{}.Write(ctx, path, func(w io.Writer) error {
			_, err := io.CopyBuffer(w, content, make([]byte, blockSize))
			return err
		})
		content.CloseWithError(err)
		written <- err
	}()
}

func (o *openFiles) write(content []byte) error {
	if o.writer == nil {
		return errNotOpen
	}
	defer comm.Recycle(content)
	_, err := o.writer.Write(content)
	return err
}

// endWriter puts the file in its place, unless there is a cause to drop it.
func (o *openFiles) endWriter(cause error) error {
	if o.writer == nil {
		return errNotOpen
	}
	o.writer.CloseWithError(cause)
	o.writer = nil
	return <-o.written
}

func (o *openFiles) close() {
	o.closeReader()
	_ = o.endWriter(errAbandoned) // nobody is left to tell
}

// Write implements run.Files.
func (r *Client) Write(ctx context.Context, path string, write func(io.Writer) error) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.do(ctx, opCreate, path); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	buffered := bufio.NewWriterSize(remoteFile{ctx: ctx, launcher: r}, blockSize)
	err := write(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		return r.do(ctx, opCommit, "")
	}
	// If the launcher's write failed, its error names the file.
	if failure := r.do(ctx, opAbandon, ""); failure != nil {
		return failure
	}
	return err
}

// Open implements run.Files.
func (r *Client) Open(ctx context.Context, path string) (run.File, error) {
	answer, _, err := r.call(ctx, request{Op: opOpen, Text: path}, nil)
	if err != nil {
		return nil, err
	}
	return remoteFile{ctx, r, answer.Size}, nil
}

// remoteFile is the worker's side of an open file.
type remoteFile struct {
	ctx      context.Context
	launcher *Client
	size     int64
}

func (f remoteFile) Size() int64  { return f.size }
func (f remoteFile) Close() error { return f.launcher.do(f.ctx, opClose, "") }

func (f remoteFile) Write(content []byte) (written int, err error) {
	for block := range slices.Chunk(content, blockSize) {
		if _, _, err := f.launcher.call(f.ctx, request{Op: opWrite}, block); err != nil {
			return written, err
		}
		written += len(block)
	}
	return written, nil
}

func (f remoteFile) ReadAt(into []byte, offset int64) (read int, err error) {
	for block := range slices.Chunk(into, blockSize) {
		place := container.Ref{Offset: offset + int64(read), Size: int64(len(block))}
		_, content, err := f.launcher.call(f.ctx, request{Op: opReadAt, Block: place}, nil)
		read += copy(block, content)
		if err != nil || len(content) < len(block) {
			return read, cmp.Or(err, io.EOF)
		}
		comm.Recycle(content)
	}
	return read, nil
}
