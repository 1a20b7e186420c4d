package nn

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is a kind of layer, as --layers spells it.
type Kind string

// The kinds.
const (
	Image   Kind = "image"   // takes the inputs as Size[0] rows of Size[1] pixels of Size[2] channels
	Embed   Kind = "embed"   // a dense layer of Size[0] that visits only the features present
	Factors Kind = "fm"      // a Machine of Size[0] factors
	Dense   Kind = "dense"   // Size[0] outputs
	Conv    Kind = "conv"    // Size[0] channels from squares of Size[1], with no padding
	Pad     Kind = "pad"     // a border of Size[0] zeros
	Pool    Kind = "pool"    // the maxima of squares of Size[0]
	Dropout Kind = "dropout" // zeroes a Share of its inputs in training
	ReLU    Kind = "relu"
	Tanh    Kind = "tanh"
	Sigmoid Kind = "sigmoid"
)

// Item is one layer of a Spec.
type Item struct {
	Kind  Kind
	Size  []int
	Share float32
}

// Spec lists layers.
type Spec []Item

// ReferenceCNN is the hidden layers of --model cnn.
const ReferenceCNN = "conv:10x5,pool:2,relu,conv:20x5,dropout:0.5,pool:2,relu,dense:50,relu,dropout:0.5"

var forms = map[Kind]struct {
	minSizes, maxSizes int
	example            string
}{
	Image: {2, 3, "image:28x28 or image:32x32x3"},
	Embed: {1, 1, "embed:64"}, Dense: {1, 1, "dense:128"}, Factors: {1, 1, "fm:15"},
	Conv: {2, 2, "conv:32x3 for 32 channels from 3x3 squares"}, Pad: {1, 1, "pad:1"}, Pool: {1, 1, "pool:2"},
	Dropout: {0, 0, "dropout:0.5, with a share from 0 to under 1"},
	ReLU:    {0, 0, "relu"}, Tanh: {0, 0, "tanh"}, Sigmoid: {0, 0, "sigmoid"},
}

const (
	maxLayers = 256
	maxSize   = 1 << 20
)

// ParseSpec reads comma-separated layers, such as "dense:128,relu". A bare number is a dense layer.
func ParseSpec(text string) (spec Spec, err error) {
	words := strings.Split(text, ",")
	if len(words) > maxLayers {
		return nil, fmt.Errorf("there are over %d layers", maxLayers)
	}
	for i, word := range words {
		item, err := parseItem(strings.ToLower(strings.TrimSpace(word)))
		if err != nil {
			return nil, fmt.Errorf("layer %d, %q, %w", i+1, word, err)
		}
		spec = append(spec, item)
	}
	return spec, nil
}

func parseItem(word string) (Item, error) {
	name, sizes, hasSizes := strings.Cut(word, ":")
	if _, err := strconv.Atoi(word); err == nil {
		name, sizes, hasSizes = string(Dense), word, true
	}
	item := Item{Kind: Kind(name)}
	form, known := forms[item.Kind]
	if !known {
		return item, errors.New("is none of dense:N, embed:N, conv:NxK, pad:N, pool:K, image:HxW, dropout:P, " +
			"relu, tanh and sigmoid")
	}
	misspelt := fmt.Errorf("must be written like %s", form.example)
	if item.Kind == Dropout {
		rate, err := strconv.ParseFloat(sizes, 32)
		item.Share = float32(rate)
		if err != nil || !(item.Share >= 0 && item.Share < 1) {
			return item, misspelt
		}
		return item, nil
	}
	for number := range strings.SplitSeq(sizes, "x") {
		if size, err := strconv.Atoi(number); err == nil && size >= 1 && size <= maxSize {
			item.Size = append(item.Size, size)
		} else if hasSizes {
			return item, fmt.Errorf("%w, with sizes from 1 to %d", misspelt, maxSize)
		}
	}
	if len(item.Size) < form.minSizes || len(item.Size) > form.maxSizes || item.Kind == Pool && item.Size[0] < 2 {
		return item, misspelt
	}
	return item, nil
}

func (item Item) String() string {
	switch {
	case item.Kind == Dropout:
		return fmt.Sprintf("%s:%g", item.Kind, item.Share)
	case len(item.Size) == 0:
		return string(item.Kind)
	}
	return string(item.Kind) + ":" + joinSizes(item.Size)
}

func joinSizes(sizes []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(sizes), "[]"), " ", "x")
}

func (s Spec) String() string {
	words := make([]string, len(s))
	for i, item := range s {
		words[i] = item.String()
	}
	return strings.Join(words, ",")
}

// Spatial reports whether some layer takes its input as an image.
func (s Spec) Spatial() bool {
	return slices.ContainsFunc(s, func(item Item) bool { return item.spatial() || item.Kind == Image })
}

// hasTable reports whether the layer's weights are an embedding table, with a row for each feature.
func (item Item) hasTable() bool { return item.Kind == Embed || item.Kind == Factors }

func (item Item) spatial() bool { return item.Kind == Conv || item.Kind == Pad || item.Kind == Pool }

// Shape is the numbers of one row between layers, stored by row of pixels, pixel and channel. A
// plain vector has channels only.
type Shape struct{ Height, Width, Channels int }

// Size returns the count of numbers.
func (s Shape) Size() int { return max(s.Height, 1) * max(s.Width, 1) * s.Channels }

func (s Shape) String() string {
	if s.Height == 0 {
		return strconv.Itoa(s.Channels)
	}
	return joinSizes([]int{s.Height, s.Width, s.Channels})
}

// ImageShape reads a height, a width and perhaps a number of channels.
func ImageShape(sizes []int) Shape {
	if len(sizes) == 2 {
		return Shape{sizes[0], sizes[1], 1}
	}
	return Shape{sizes[0], sizes[1], sizes[2]}
}
