package kernel

// A patch is laid out in vectors of patchLanes numbers, which the assembly takes patchVectors at a time.
const patchLanes, patchVectors = 8, 6

// Patches adds up, and adds to, the patches of an image that start at listed places. A patch is some
// lines of equal length. It suits a convolution's gradient where most outputs have none.
type Patches struct {
	// Line is the stride of the lines in a compact patch, whose length is Size. What lies between
	// the lines is padding.
	Line, Size int

	offsets []int // in the image, of each vector of a compact patch
}

// NewPatches prepares for patches with the given number of lines, each run numbers long and stride after the last.
func NewPatches(lines, run, stride int) *Patches {
	p := &Patches{Line: RoundUp(run, patchLanes)}
	for line := range lines {
		for at := 0; at < run; at += patchLanes {
			p.offsets = append(p.offsets, line*stride+at)
		}
	}
	for len(p.offsets)%patchVectors != 0 {
		p.offsets = append(p.offsets, 0)
	}
	p.Size = len(p.offsets) * patchLanes
	return p
}

// Marks is Count places in an image, each with a factor. Both lie Stride apart in their arrays.
type Marks struct {
	Places        []int32
	Factors       []float32
	Count, Stride int
}

// Small reports whether a patch costs about as little as finding out that its factor is 0.
func (p *Patches) Small() bool { return len(p.offsets) == patchVectors }

// patchFunc is Collect or Stamp for the marks at 0, stride, … below n. groups counts patchVectors.
type patchFunc func(patch, image, factors *float32, places *int32, offsets *int, groups, stride, n int)

func (p *Patches) run(f patchFunc, patch, image []float32, m *Marks) bool {
	if n := m.Count * m.Stride; f != nil && n > 0 {
		_, _, _, _ = patch[p.Size-1], image[:len(image)+Slack], m.Factors[n-m.Stride], m.Places[n-m.Stride]
		f(&patch[0], &image[0], &m.Factors[0], &m.Places[0], &p.offsets[0], len(p.offsets)/patchVectors, m.Stride, n)
	}
	return f != nil
}

// Collect adds to a compact patch the image's patch at each place, times that place's factor. The
// padding gets arbitrary numbers. The patches must lie within the image, which the assembly does
// not check, and the image needs Slack.
func (p *Patches) Collect(patch, image []float32, m *Marks) {
	if p.run(byLevel[fused].collect, patch, image, m) {
		return
	}
	for v, offset := range p.offsets {
		sums := (*[patchLanes]float32)(patch[v*patchLanes:])
		for i := 0; i < m.Count*m.Stride; i += m.Stride {
			for j, x := range image[offset+int(m.Places[i]) : cap(image)][:patchLanes] {
				sums[j] += m.Factors[i] * x
			}
		}
	}
}

// Stamp adds a compact patch, whose padding is 0, to the image at each place, times that place's
// factor. The image is as for Collect.
func (p *Patches) Stamp(patch, image []float32, m *Marks) {
	if p.run(byLevel[fused].stamp, patch, image, m) {
		return
	}
	for v, offset := range p.offsets {
		for i := 0; i < m.Count*m.Stride; i += m.Stride {
			to := image[offset+int(m.Places[i]) : cap(image)][:patchLanes]
			for j, x := range (*[patchLanes]float32)(patch[v*patchLanes:]) {
				to[j] += m.Factors[i] * x
			}
		}
	}
}
