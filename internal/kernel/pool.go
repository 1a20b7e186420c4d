package kernel

// Pooling takes the maxima of squares that tile an image, which is stored by row, column and
// channel. Pixels beyond the last whole square are left out.
//
// It moves eight channels at a time. What that writes past a pixel's last channel is overwritten
// by the next move, or falls into the Slack that every array needs.
type Pooling struct {
	in, out  int
	channels int
	window   []int32    // the offsets of a square's pixels
	forward  [][3]int32 // a square's corner, and its output
	backward [][3]int32 // an input, its output, and its offset in the square or −1
}

// NewPooling prepares for squares whose side is at least 2.
func NewPooling(height, width, channels, side int) *Pooling {
	p := &Pooling{in: height * width * channels, out: height / side * (width / side) * channels, channels: channels}
	for i := range side * side {
		p.window = append(p.window, int32((i/side*width+i%side)*channels))
	}
	for pixel := range height * width {
		y, x := pixel/width, pixel%width
		for c := 0; c < channels; c += 8 {
			move := [3]int32{int32(pixel*channels + c), 0, -1}
			if y/side < height/side && x/side < width/side {
				move[1], move[2] = int32((y/side*(width/side)+x/side)*channels+c), p.window[y%side*side+x%side]
			}
			if p.backward = append(p.backward, move); move[2] == 0 {
				p.forward = append(p.forward, move)
			}
		}
	}
	return p
}

// Forward pools one image, and notes in winners where each maximum first occurs.
func (p *Pooling) Forward(out, winners, in []float32) {
	_, _, _ = out[:p.out+Slack], winners[:p.out+Slack], in[:p.in+Slack]
	if pool := byLevel[fused].pool; pool != nil {
		pool(&out[0], &winners[0], &in[0], &p.forward[0], &p.window[0], len(p.window), len(p.forward))
		return
	}
	places := View[int32](winners)
	for _, move := range p.forward {
		for c := range p.lanes(move) {
			square, best := in[move[0]+c:], int32(0)
			for _, offset := range p.window {
				if square[offset] > square[best] {
					best = offset
				}
			}
			out[move[1]+c], places[move[1]+c] = square[best], best
		}
	}
}

// Backward gives each output's gradient to its winner, and 0 to the other inputs.
func (p *Pooling) Backward(in, winners, out []float32) {
	_, _, _ = out[:p.out+Slack], winners[:p.out+Slack], in[:p.in+Slack]
	if unpool := byLevel[fused].unpool; unpool != nil {
		unpool(&in[0], &winners[0], &out[0], &p.backward[0], len(p.backward))
		return
	}
	places := View[int32](winners)
	for _, move := range p.backward {
		for c := range p.lanes(move) {
			if in[move[0]+c] = 0; places[move[1]+c] == move[2] {
				in[move[0]+c] = out[move[1]+c]
			}
		}
	}
}

func (p *Pooling) lanes(move [3]int32) int32 {
	return min(8, int32(p.channels)-move[0]%int32(p.channels))
}
