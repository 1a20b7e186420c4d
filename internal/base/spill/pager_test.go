//go:build unix

package spill

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/base/kernel"
)

func TestPagedArraysOutliveEvictionAndReturnZeroed(t *testing.T) {
	p := new(Pager)
	p.Start()
	defer p.Close()
	for range 2 {
		x := Make[int64](p, MinPaged)
		if len(p.regions) != 1 || p.size != 8*MinPaged || slices.Max(x) != 0 {
			t.Fatalf("%d regions in %d bytes, and up to %d in a new array", len(p.regions), p.size, slices.Max(x))
		}
		for i := range x {
			x[i] = int64(i)
		}
		evict(kernel.View[byte](x))
		if !slices.IsSorted(x) || x[len(x)-1] != MinPaged-1 {
			t.Error("eviction has lost values")
		}
		Free(p, x)
	}
}

func TestAPagerWithoutADiskSaysSo(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	p := new(Pager)
	p.Start()
	defer p.Close()
	if x := Make[byte](p, MinPaged); len(x) != MinPaged || p.Err() == nil || !strings.Contains(p.Err().Error(), "TMPDIR") {
		t.Errorf("got %d bytes and %v", len(x), p.Err())
	}
}
