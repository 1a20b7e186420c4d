package chunk

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/transform"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// maxWindow is the zstd command's own limit, which `zstd --long` and `--ultra -22` keep to.
const maxWindow = 128 << 20

var bzip2Magic = lazy.Regexp(`^BZh[1-9](1AY&SY|\x17rE8P)`)

func compression(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame
		return "zstd"
	case bzip2Magic().Match(head):
		return "bzip2"
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return "xz"
	}
	return ""
}

// Decompress arranges for a gzip, zstd, bzip2 or xz stream to be read through its decoder, which runs
// ahead on its own goroutine until stop is called. For other streams stop is nil.
func (c *Cutter) Decompress(ctx context.Context) (stop func(), err error) {
	head, err := c.Peek(10)
	name := compression(head)
	if err != nil || name == "" {
		return nil, err
	}
	packed := bufio.NewReaderSize(c.Rest(), 64<<10)
	d := &decoder{name: name}
	release := func() {}
	switch name {
	case "gzip":
		d.source, err = gzip.NewReader(packed)
	case "bzip2":
		d.source = bzip2.NewReader(packed)
	case "xz":
		d.source, err = newXZReader(packed)
	default:
		var z *zstd.Decoder
		z, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		d.source, release = z, z.Close
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, d.explain(err))
	}
	a := ReadAhead(ctx, d)
	c.replaceSource(a)
	return func() {
		a.Stop()
		<-a.done
		release()
	}, nil
}

// Rest returns what has not been cut, to be read in place of cutting it.
func (c *Cutter) Rest() io.Reader {
	if c.ended {
		return bytes.NewReader(c.pending)
	}
	return io.MultiReader(bytes.NewReader(c.pending), c.source)
}

// Transform makes the cutter read the rest of the stream through a transformer.
func (c *Cutter) Transform(t transform.Transformer) {
	c.replaceSource(transform.NewReader(c.Rest(), t))
}

// replaceSource makes the cutter read from a filter of its Rest.
func (c *Cutter) replaceSource(filter io.Reader) {
	c.Jump(filter, 0, c.line, nil)
	c.altered = true
}

// decoder explains the errors of a decompressor.
type decoder struct {
	name   string
	source io.Reader
}

func (d *decoder) Read(p []byte) (int, error) {
	n, err := d.source.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = d.explain(err)
	}
	return n, err
}

func (d *decoder) explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return fmt.Errorf("the %s data is cut short; copy or export the file again", d.name)
	case errors.Is(err, ErrExpansion):
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return errors.New("the zstd window is over the limit of 128 MiB; decompress the file with zstd -d --long=31")
	}
	return fmt.Errorf("the %s data cannot be read (%w); copy or export the file again", d.name, err)
}
