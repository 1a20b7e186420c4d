package main

import "encoding/binary"

// shapes returns IDX files of squares (0), crosses (1) and diamonds (2), of varied size and place.
func shapes(below dice) (images, labels []byte) {
	const count, side = 600, 16
	header := func(words ...uint32) (file []byte) {
		for _, word := range words {
			file = binary.BigEndian.AppendUint32(file, word)
		}
		return file
	}
	images, labels = header(0x803, count, side, side), header(0x801, count)
	for range count {
		shape, radius, shade := below(3), 3+below(3), byte(128+below(128))
		left, top := radius+below(side-2*radius), radius+below(side-2*radius)
		for pixel := range side * side {
			x, y := max(pixel%side-left, left-pixel%side), max(pixel/side-top, top-pixel/side)
			if images = append(images, 0); []bool{max(x, y) == radius, min(x, y) == 0 && x+y <= radius, x+y == radius}[shape] {
				images[len(images)-1] = shade
			}
		}
		labels = append(labels, byte(shape))
	}
	return images, labels
}
