package container_test

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/testenv"
)

func file(t *testing.T, kind container.Kind, version uint16) ([]byte, container.Ref) {
	var out bytes.Buffer
	w := container.NewWriter(&out, kind, version)
	ref := w.Section([]byte("123456789"))
	if size, err := w.Close([]byte("index")); err != nil || size != int64(out.Len()) {
		t.Fatalf("%d bytes written and %d reported: %v", out.Len(), size, err)
	}
	return out.Bytes(), ref
}

func read(data []byte, ref container.Ref) (string, error) {
	r, index, err := container.Open(bytes.NewReader(data), int64(len(data)), container.Model, 2)
	if err != nil {
		return "", err
	}
	section, err := r.Section(ref, nil)
	return string(section) + string(index), err
}

func TestLayout(t *testing.T) {
	data, ref := file(t, container.Model, 1)
	// E3069283 is the published check value of CRC-32C.
	const start, end = "COVEYM\x01\x00123456789\x83\x92\x06\xe3index", "\x05\x00\x00\x00\x00\x00\x00\x00"
	if !bytes.HasPrefix(data, []byte(start)) || !bytes.HasSuffix(data, []byte(end)) {
		t.Errorf("the file is %q", data)
	}
	if got, err := read(data, ref); got != "123456789index" || err != nil {
		t.Errorf("read %q: %v", got, err)
	}
}

func TestAnyDamageIsAnError(t *testing.T) {
	data, ref := file(t, container.Model, 1)
	for i := range 8 * len(data) {
		flipped := slices.Clone(data)
		flipped[i/8] ^= 1 << (i % 8)
		if _, err := read(flipped, ref); err == nil {
			t.Errorf("bit %d can flip unnoticed", i)
		}
		if _, err := read(data[:i/8], ref); err == nil {
			t.Errorf("a cut at %d goes unnoticed", i/8)
		}
	}
	for _, ref := range []container.Ref{
		{}, {Offset: 8, Size: -1}, {Offset: 8, Size: math.MaxInt64}, {Offset: math.MaxInt64, Size: 1},
	} {
		if _, err := read(data, ref); !errors.Is(err, container.ErrDamaged) {
			t.Errorf("the section %v: %v", ref, err)
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	store, _ := file(t, container.Store, 1)
	newer, _ := file(t, container.Model, 3)
	for want, data := range map[string][]byte{
		"a Covey store, not a model": store, "version 3, and this Covey supports versions 1 to 2": newer,
		"not a Covey model": []byte("a,b\n1,2\n"),
	} {
		if _, err := read(data, container.Ref{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if kind, ok := container.KindOf(bytes.NewReader(store)); !ok || kind != container.Store {
		t.Errorf("a store is a %v: %v", kind, ok)
	}
	if _, ok := container.KindOf(strings.NewReader("COVEYS,OTHERS\n1,2\n")); ok {
		t.Error("text passes for a store")
	}
}

func TestCodecRoundTrip(t *testing.T) {
	noise := make([]byte, 1<<12)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	long := bytes.Repeat(noise, 1<<10+1)
	floats := []float64{0, math.Copysign(0, -1), math.NaN(), math.Inf(-1), math.SmallestNonzeroFloat64, math.Pi}
	sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
	for _, size := range []int{0, 1, 63, 64, 5000, 4 << 20, 4<<20 + 1, len(long)} {
		x, ref := slices.Repeat(floats, size%100), container.Ref{Offset: 1 << 40, Size: int64(size)}
		var e container.Encoder
		e.Int(size)
		e.Packed(long[:size])
		e.Floats(x)
		e.Ref(ref)
		e.Bytes(noise[:size%100])
		d := container.NewDecoder(e.Data)
		same := d.Int(size) == size && bytes.Equal(d.Packed(size), long[:size]) &&
			slices.EqualFunc(d.Floats(len(x)), x, sameBits) && d.Ref() == ref && bytes.Equal(d.Bytes(), noise[:size%100])
		if !same || d.Err() != nil || d.Len() > 0 {
			t.Errorf("size %d: the same: %v, with %d bytes left: %v", size, same, d.Len(), d.Err())
		}
	}
}

func TestCompressedContentKeepsItsLimit(t *testing.T) {
	const size = 32 << 20
	var zeros, claim container.Encoder
	zeros.Packed(make([]byte, size))
	claim.Int(size)
	claim.Bytes([]byte{1, 2, 3})
	if d := container.NewDecoder(zeros.Data); len(d.Packed(container.Unknown)) != size {
		t.Errorf("what compresses best is refused: %v", d.Err())
	}
	for name, c := range map[string]struct {
		payload []byte
		decode  func(*container.Decoder)
	}{
		"over the limit": {zeros.Data, func(d *container.Decoder) { d.Packed(size - 1) }},
		"as a header":    {zeros.Data, func(d *container.Decoder) { d.Header() }},
		"as a plane":     {append([]byte{1}, zeros.Data...), func(d *container.Decoder) { d.Floats(size) }},
		"a length alone": {claim.Data, func(d *container.Decoder) { d.Packed(size) }},
	} {
		d := container.NewDecoder(c.payload)
		if allocated := testenv.Allocated(func() { c.decode(d) }); allocated > 1<<20 || d.Err() == nil {
			t.Errorf("%s: %d bytes were allocated: %v", name, allocated, d.Err())
		}
	}
}

func TestSectionsAreListedOnce(t *testing.T) {
	var e container.Encoder
	e.Ref(container.Ref{Offset: 8})
	e.Ref(container.Ref{Offset: 8})
	d := container.NewDecoder(e.Data)
	if first, second := d.Ref(), d.Ref(); first.Offset != 8 || d.Err() == nil {
		t.Errorf("got %v and %v: %v", first, second, d.Err())
	}
}

func TestDecoderRefusesClaimsBeyondItsPayload(t *testing.T) {
	for name, decode := range map[string]func(*container.Decoder){
		"Int": func(d *container.Decoder) { d.Int(100) }, "Bytes": func(d *container.Decoder) { d.Bytes() },
		"Packed": func(d *container.Decoder) { d.Packed(math.MaxInt) },
		"Floats": func(d *container.Decoder) { d.Floats(math.MaxInt) },
	} {
		var e container.Encoder
		e.Int(1 << 60)
		e.Bytes([]byte{1, 2, 3})
		d := container.NewDecoder(e.Data)
		decode(d)
		if !errors.Is(d.Err(), container.ErrDamaged) || d.Int(100) != 0 {
			t.Errorf("%s: %v", name, d.Err())
		}
	}
}
