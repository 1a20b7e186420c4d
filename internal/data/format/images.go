package format

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/covey-ml/covey/internal/base/raster"
	"github.com/covey-ml/covey/internal/data/format/chunk"
	"github.com/covey-ml/covey/internal/data/format/idx"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
)

var imageExtensions = []string{".png", ".jpg", ".jpeg"}

// DefaultImageSides is the shape of images that are large or differ in size, unless they are all grey.
var DefaultImageSides = []int{32, 32, 3}

// areImages reports whether files are read as images. If most are named so, the others are bad rows.
func areImages(files []vfs.Entry, f Flags) bool {
	if f.Format != "" || f.Delimiter != "" {
		return f.format() == formatImage
	}
	named := 0
	for _, file := range files {
		if slices.Contains(imageExtensions, lastExtension(file.Path)) {
			named++
		}
	}
	return named > 0 && 2*named >= len(files)
}

// imageLayout is how all images are read, also those in archives.
type imageLayout struct {
	shape  raster.Shape
	pixels *idx.Pixels // nil until the first image is opened
}

func (r *Reader) openImage(entry vfs.Entry) (part, error) {
	if r.imageLayout.pixels == nil {
		shape, sides := r.chooseShape()
		*r.imageLayout = imageLayout{shape, idx.NewPixels(sides)}
	}
	if r.options.Width == 0 { // else a model has decided
		r.notes.Note(cmp.Or(entry.Root, entry.Path),
			"read as images of "+r.imageLayout.shape.String()+", a class a folder (--image-size overrides)")
	}
	r.first.CompareAndSwap(nil, &opened{entry.Path, formatImage})
	return &document{reader: r, Entry: entry, isImage: true}, nil
}

// chooseShape takes what --image-size leaves open from the images that came before, or else from a sample.
func (r *Reader) chooseShape() (shape raster.Shape, sides []int) {
	given, _ := r.options.imageShape()
	other, known := raster.ShapeOf(r.options.ImageSides)
	if !known && given.Channels == 0 {
		other = r.sampleShape()
	}
	shape = raster.Shape{
		Height:   cmp.Or(given.Height, other.Height),
		Width:    cmp.Or(given.Width, other.Width),
		Channels: cmp.Or(given.Channels, other.Channels),
	}
	if known && shape == other {
		return shape, r.options.ImageSides
	}
	return shape, shape.Sides()
}

// sampleShape looks at images from all over the list. Small ones of one size keep it.
func (r *Reader) sampleShape() raster.Shape {
	const samples, maxKeptSide = 100, 64
	usual, _ := raster.ShapeOf(DefaultImageSides)
	sizes, inColour := map[[2]int]bool{}, false
	for i, n := 0, min(samples, len(r.files)); i < n; i++ {
		entry := r.files[i*len(r.files)/n]
		if entry.Size < 0 { // a stream can be read only once
			continue
		}
		file, _ := r.readImage(entry) // a fault is reported when its turn comes
		height, width, err := raster.Size(file)
		if err != nil {
			continue
		}
		sizes[[2]int{height, width}] = true
		if !inColour {
			pixels, _ := raster.AppendFile(r.ctx, nil, file, usual)
			inColour = hasColour(pixels)
		}
	}
	shape := usual
	for size := range sizes {
		if len(sizes) == 1 && max(size[0], size[1]) <= maxKeptSide {
			shape.Height, shape.Width = size[0], size[1]
		}
		if !inColour {
			shape.Channels = 1
		}
	}
	return shape
}

func hasColour(pixels []byte) bool {
	for pixel := range slices.Chunk(pixels, 3) {
		if pixel[0] != pixel[1] || pixel[1] != pixel[2] {
			return true
		}
	}
	return false
}

func (r *Reader) readImage(entry vfs.Entry) ([]byte, error) {
	in, err := r.openInput(entry, new(atomic.Int64), false) // the reader counts whole files
	if err != nil {
		return nil, err
	}
	defer in.close()
	file, err := in.Peek(chunk.MaxRow + 1)
	if len(file) > chunk.MaxRow {
		return nil, &table.RowError{Path: entry.Path, Reason: "the image is larger than the limit of 64 MiB; shrink it"}
	}
	if height, width, _ := raster.Size(file); err == nil && r.options.Require != nil {
		cost := int64(raster.Cost(file))
		if err := r.options.Require(cost*int64(height*width), cost*raster.MaxPixels); err != nil {
			return nil, fmt.Errorf("%s has %d×%d pixels: %w", entry.Path, width, height, err)
		}
	}
	return file, err
}

// addImage makes a file the one row of a batch.
func (r *Reader) addImage(b *table.Batch, entry vfs.Entry) error {
	file, err := r.readImage(entry)
	if err != nil {
		return err
	}
	pixels, err := raster.AppendFile(r.ctx, nil, file, r.imageLayout.shape)
	if err != nil {
		return cmp.Or(r.ctx.Err(), error(&table.RowError{Path: entry.Path, Reason: err.Error()}))
	}
	r.imageLayout.pixels.AddBytes(b, pixels)
	return nil
}
