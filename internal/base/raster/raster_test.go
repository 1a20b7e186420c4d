package raster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

func grey(width int, shades ...byte) *image.Gray {
	return &image.Gray{Pix: shades, Stride: width, Rect: image.Rect(0, 0, width, len(shades)/width)}
}

func asPNG(t testing.TB, picture image.Image) []byte {
	var file bytes.Buffer
	testenv.Must(t, png.Encode(&file, picture))
	return file.Bytes()
}

func exif(orientation byte) string {
	return "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00\x00\x00\x00\x00"
}

func pngChunk(kindAndData string) []byte {
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(kindAndData)-4)), kindAndData...)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE([]byte(kindAndData)))
}

const afterHeader = 33 // of a PNG file

// The results are those of Pillow's ImageOps.exif_transpose.
func TestImagesAreTurnedUpright(t *testing.T) {
	stored := asPNG(t, grey(3, 1, 2, 3, 4, 5, 6))
	for orientation, want := range map[byte]string{
		1: "2 3 [1 2 3 4 5 6]", 2: "2 3 [3 2 1 6 5 4]", 3: "2 3 [6 5 4 3 2 1]", 4: "2 3 [4 5 6 1 2 3]",
		5: "3 2 [1 4 2 5 3 6]", 6: "3 2 [4 1 5 2 6 3]", 7: "3 2 [6 3 5 2 4 1]", 8: "3 2 [3 6 2 5 1 4]",
		9: "2 3 [1 2 3 4 5 6]",
	} {
		file := slices.Insert(slices.Clone(stored), afterHeader, pngChunk("eXIf"+exif(orientation))...)
		height, width, _ := Size(file)
		pixels, err := AppendFile(t.Context(), nil, file, Shape{height, width, 1})
		if got := fmt.Sprintf("%d %d %d", height, width, pixels); err != nil || got != want {
			t.Errorf("orientation %d gives %s, %v; want %s", orientation, got, err, want)
		}
	}
}

func TestAJPEGFileIsTurnedAndShrunk(t *testing.T) {
	row := append(bytes.Repeat([]byte{0}, 32), bytes.Repeat([]byte{255}, 32)...)
	var stored bytes.Buffer
	testenv.Must(t, jpeg.Encode(&stored, grey(64, bytes.Repeat(row, 16)...), nil))
	segment := "Exif\x00\x00" + exif(6)
	file := slices.Insert(stored.Bytes(), 2, append([]byte{0xff, 0xe1, 0, byte(len(segment) + 2)}, segment...)...)
	pixels, err := AppendFile(t.Context(), nil, file, Shape{4, 1, 1})
	if err != nil || pixels[0] > 5 || pixels[3] < 250 {
		t.Errorf("got %v, %v; want black above white", pixels, err)
	}
}

func TestColours(t *testing.T) {
	picture := image.NewNRGBA(image.Rect(5, 5, 8, 6))
	copy(picture.Pix, []byte{255, 0, 0, 255, 0, 0, 0, 0, 10, 200, 30, 255})
	for channels, want := range map[int][]byte{1: {76, 255, 124}, 3: {255, 0, 0, 255, 255, 255, 10, 200, 30}} {
		if got, err := Append(nil, picture, Shape{1, 3, channels}); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d channels: got %v, %v; want %v", channels, got, err, want)
		}
	}
}

func TestShrinkingTakesEveryPixelIntoAccount(t *testing.T) {
	stripes := grey(90, bytes.Repeat([]byte{0, 0, 255}, 30*90)...)
	got, err := Append(nil, stripes, Shape{3, 3, 1})
	if err != nil || slices.Min(got) < 80 || slices.Max(got) > 90 {
		t.Errorf("got %v, %v; want about 85", got, err)
	}
}

func TestHugeAndDamagedFilesAreRefused(t *testing.T) {
	huge := append([]byte(codecs[0].magic), pngChunk("IHDR\x00\x00\x20\x01\x00\x00\x20\x00\x08\x00\x00\x00\x00")...)
	if _, err := AppendFile(t.Context(), nil, huge, Shape{1, 1, 1}); !strings.Contains(fmt.Sprint(err), "8193×8192 pixels") {
		t.Errorf("got %v", err)
	}
	shades := make([]byte, 64)
	_, _ = rand.NewChaCha8([32]byte{}).Read(shades)
	file := asPNG(t, grey(8, shades...))
	for size := range file {
		if _, err := AppendFile(t.Context(), nil, file[:size], Shape{8, 8, 1}); err == nil {
			t.Errorf("the first %d bytes are taken for an image", size)
		}
	}
}

func TestParseShape(t *testing.T) {
	for text, want := range map[string]Shape{"28": {28, 28, 0}, "20X30": {20, 30, 0}, "8x9x1": {8, 9, 1}} {
		if got, err := ParseShape(text); err != nil || got != want {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"0", "x", "-3", "8x8x2", "8x8x3x1", "1025", "big"} {
		if _, err := ParseShape(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
	}
}

func TestCostFollowsWhatTheDecoderAllocates(t *testing.T) {
	const side, usual = 1000, 6 // bytes a pixel
	bounds := image.Rect(0, 0, side, side)
	var photo bytes.Buffer
	testenv.Must(t, jpeg.Encode(&photo, image.NewRGBA(bounds), nil))
	for name, file := range map[string][]byte{
		"8 bits": asPNG(t, image.NewNRGBA(bounds)), "16 bits": asPNG(t, image.NewNRGBA64(bounds)), "baseline": photo.Bytes(),
		// Its first scan has only the blocks' means, of which the rest of the file is enough.
		"progressive": []byte(strings.NewReplacer("\xff\xc0", "\xff\xc2", "\x11\x00\x3f\x00", "\x11\x00\x00\x00").Replace(photo.String())),
	} {
		allocated := testenv.Allocated(func() { _, _ = AppendFile(t.Context(), nil, file, Shape{2, 2, 3}) })
		if cost := Cost(file); allocated > cost*usual*side*side || cost > 1 && allocated < usual*side*side {
			t.Errorf("%s takes %d bytes at a cost of %d", name, allocated, cost)
		}
	}
}

func FuzzAppendFile(f *testing.F) {
	var photo bytes.Buffer
	testenv.Must(f, jpeg.Encode(&photo, grey(2, 1, 2), nil))
	f.Add(slices.Insert(photo.Bytes(), 2, []byte("\xff\xe1\x00\x22Exif\x00\x00"+exif(6))...))
	f.Add(slices.Insert(asPNG(f, grey(2, 1, 2)), afterHeader, pngChunk("eXIf"+exif(6))...))
	f.Fuzz(func(t *testing.T, file []byte) {
		if height, width, _ := Size(file); height*width > 1<<16 {
			t.Skip()
		}
		if pixels, err := AppendFile(t.Context(), nil, file, Shape{2, 3, 3}); err == nil && len(pixels) != 18 {
			t.Fatalf("got %d values", len(pixels))
		}
	})
}
