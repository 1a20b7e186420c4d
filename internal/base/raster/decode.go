// Package raster turns PNG and JPEG files into the bytes of pixels of one size, alike for training and scoring.
package raster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/bep/imagemeta"
	"golang.org/x/sync/semaphore"
)

// MaxPixels is the limit on a file's width times its height.
const MaxPixels = 1 << 26

// decoding bounds the pixels that are in memory at once, however many goroutines decode small files of huge images.
var decoding = semaphore.NewWeighted(2 * MaxPixels)

type codec struct {
	magic  string
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	meta   imagemeta.ImageFormat
}

var codecs = []codec{
	{"\x89PNG\r\n\x1a\n", png.DecodeConfig, png.Decode, imagemeta.PNG},
	{"\xff\xd8\xff", jpeg.DecodeConfig, jpeg.Decode, imagemeta.JPEG},
}

func codecOf(file []byte) *codec {
	for i, c := range codecs {
		if bytes.HasPrefix(file, []byte(c.magic)) {
			return &codecs[i]
		}
	}
	return nil
}

// IsFile reports whether some bytes start as a PNG or JPEG file does.
func IsFile(file []byte) bool { return codecOf(file) != nil }

// Size returns the height and width of a file's image once it is upright, without decoding it.
func Size(file []byte) (height, width int, err error) {
	c := codecOf(file)
	if c == nil {
		return 0, 0, errors.New("it is not a PNG or JPEG image; convert or remove it")
	}
	config, err := c.config(bytes.NewReader(file))
	switch {
	case err != nil:
		return 0, 0, damaged(err)
	case int64(config.Width)*int64(config.Height) > MaxPixels:
		return 0, 0, fmt.Errorf("the image has %d×%d pixels, more than the limit of 67,108,864; shrink it",
			config.Width, config.Height)
	case c.orientation(file).transposed:
		return config.Width, config.Height, nil
	}
	return config.Height, config.Width, nil
}

// Cost returns how many times the usual memory it may take to decode a file's pixels.
func Cost(file []byte) int {
	const depthAt, interlaceAt = 24, 28 // in a PNG file
	switch c := codecOf(file); {
	case c == nil || len(file) <= interlaceAt:
		return 1
	case c.meta == imagemeta.PNG:
		return (1 + int(file[depthAt]/16)) * (1 + int(file[interlaceAt]))
	case bytes.Contains(file, []byte("\xff\xc2")): // progressive, for which all coefficients are kept
		return 3
	}
	return 1
}

func damaged(err error) error {
	return fmt.Errorf("the image cannot be decoded (%w); save it again, or remove it", err)
}

// AppendFile is Append for a PNG or JPEG file, which is first turned upright as its EXIF tag says.
func AppendFile(ctx context.Context, dst, file []byte, shape Shape) ([]byte, error) {
	height, width, err := Size(file)
	if err != nil {
		return dst, err
	}
	if err := decoding.Acquire(ctx, int64(height*width)); err != nil {
		return dst, err
	}
	defer decoding.Release(int64(height * width))
	c := codecOf(file)
	decoded, err := c.decode(bytes.NewReader(file))
	if err != nil {
		return dst, damaged(err)
	}
	return appendUpright(dst, decoded, shape, c.orientation(file))
}

// orientation says how to find an upright pixel in the stored image: mirror its place, then transpose it.
type orientation struct{ mirroredX, mirroredY, transposed bool }

// orientations has the values of the EXIF tag. Any other means upright.
var orientations = map[uint16]orientation{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {true, false, true}, 7: {true, true, true}, 8: {false, true, true},
}

// orientation reads the tag. Like a viewer, it takes an image whose metadata is damaged for upright.
func (c *codec) orientation(file []byte) (o orientation) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(file), ImageFormat: c.meta, Sources: imagemeta.EXIF,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool { return tag.Tag == "Orientation" && tag.Namespace == "IFD0" },
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ := tag.Value.(uint16)
			o = orientations[value]
			return imagemeta.ErrStopWalking
		},
	})
	return o
}
