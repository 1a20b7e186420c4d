package paramsync

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/covey-ml/covey/internal/base/kernel"
	"github.com/covey-ml/covey/internal/dist/comm"
)

// Holding is the part of a vector of parameters that one rank holds: some rows of the table with which the
// vector starts, and then a range of what follows the table.
type Holding struct {
	Rows, Width   int // of the whole table; no rows if the rank has none
	Shard, Shards int // it has every Shards-th row, from the row Shard on
	From, To      int // offsets in the whole vector
	// Copy says that another rank has the same range, and the same rows unless those are sharded.
	Copy bool
}

func (h Holding) table() int {
	return Shape{Rows: h.Rows, Width: h.Width}.shard(h.Shard, h.Shards).Size()
}

// Size returns how many numbers the rank holds.
func (h Holding) Size() int { return h.table() + h.To - h.From }

// CountNonzero returns how many of the rank's numbers are not zero, without those that are copies.
func (h Holding) CountNonzero(own []float32) (count int64) {
	switch {
	case h.Copy && h.Shards > 1:
		own = own[:h.table()]
	case h.Copy:
		own = nil
	}
	for _, x := range own {
		if x != 0 {
			count++
		}
	}
	return count
}

// pieces visits, in order, the runs of a block of the whole vector that the rank holds, each with its offset
// among the rank's numbers. The block starts at the offset from, with a whole row if it is within the table.
func (h Holding) pieces(block []float32, from int, withCopies bool, visit func(piece []float32, own int)) {
	end := from + len(block)
	if h.Rows > 0 && (withCopies || !h.Copy || h.Shards > 1) {
		first := from / h.Width
		first += (h.Shard - first%h.Shards + h.Shards) % h.Shards
		for row := first; row < min(h.Rows, end/h.Width); row += h.Shards {
			visit(block[row*h.Width-from:][:h.Width], row/h.Shards*h.Width)
		}
	}
	if start, stop := max(from, h.From), min(end, h.To); start < stop && (withCopies || !h.Copy) {
		visit(block[start-from:stop-from], h.table()+start-h.From)
	}
}

// Partition says which ranks hold which parts of some vectors of parameters. It moves such vectors a block at a
// time, so that no rank ever has one whole.
type Partition struct {
	Ranks    comm.Group
	Holdings []Holding // by rank; the first has any table's shape
	Size     int       // of a whole vector
}

// Own returns this rank's holding.
func (p *Partition) Own() Holding { return p.Holdings[p.Ranks.Rank()] }

// Whole reports whether every rank holds all.
func (p *Partition) Whole() bool {
	return !slices.ContainsFunc(p.Holdings, func(h Holding) bool { return h.Size() != p.Size })
}

// blockSize is a whole number of rows.
func (p *Partition) blockSize() int {
	const numbers = 1 << 18
	width := max(p.Holdings[0].Width, 1)
	return min(max(numbers/width, 1)*width, p.Size)
}

// eachBlock visits room for each block of a whole vector in turn, with its offset.
func (p *Partition) eachBlock(visit func(block []float32, from int) error) error {
	buffer := make([]float32, p.blockSize())
	for from := 0; from < p.Size; from += len(buffer) {
		if err := visit(buffer[:min(len(buffer), p.Size-from)], from); err != nil {
			return err
		}
	}
	return nil
}

// Make returns this rank's part of a vector of which fill gives every block in turn.
func (p *Partition) Make(fill func(block []float32, from int)) []float32 {
	own := kernel.Floats(p.Own().Size())
	_ = p.eachBlock(func(block []float32, from int) error { // it never fails
		fill(block, from)
		p.Own().pieces(block, from, true, func(piece []float32, at int) { copy(own[at:], piece) })
		return nil
	})
	return own
}

// Scatter fills each rank's part of a vector, which rank 0 reads as little-endian bytes.
func (p *Partition) Scatter(ctx context.Context, own []float32, r io.Reader) error {
	var message words
	return p.eachBlock(func(block []float32, from int) error {
		if p.Ranks.Rank() > 0 {
			return p.receivePieces(ctx, 0, func(take func([]float32)) {
				p.Own().pieces(block, from, true, func(piece []float32, at int) { take(own[at:][:len(piece)]) })
			})
		}
		if _, err := io.ReadFull(r, kernel.View[byte](block)); err != nil {
			return err
		}
		p.Own().pieces(block, from, true, func(piece []float32, at int) { copy(own[at:], piece) })
		for to := 1; to < len(p.Holdings); to++ {
			message = message[:0]
			p.Holdings[to].pieces(block, from, true, func(piece []float32, _ int) { message = message.plus(piece) })
			if err := p.Ranks.Send(ctx, to, piecesChannel, message.bytes()); err != nil {
				return err
			}
		}
		return nil
	})
}

// receivePieces takes a rank's message, and divides it among the pieces that each lists.
func (p *Partition) receivePieces(ctx context.Context, from int, each func(take func(piece []float32))) error {
	message, err := p.Ranks.Receive(ctx, from, piecesChannel)
	if err != nil {
		return err
	}
	defer comm.Recycle(message)
	numbers, wanted := kernel.View[float32](message), 0
	each(func(piece []float32) {
		copy(piece, numbers[min(wanted, len(numbers)):])
		wanted += len(piece)
	})
	if 4*wanted != len(message) {
		return comm.Damaged(from)
	}
	return nil
}

// Stream writes one of some vectors whole, as little-endian bytes.
type Stream func(w io.Writer, vector int) error

// Gather calls use on rank 0, where it may stream any of the vectors of which each rank passes its parts. The other
// ranks answer until it returns. They send only what is asked for, so none runs ahead of a slow writer.
func (p *Partition) Gather(ctx context.Context, vectors [][]float32, use func(Stream) error) error {
	switch first := p.Ranks.Rank() == 0; {
	case p.Whole() && first:
		return use(func(w io.Writer, vector int) error {
			_, err := w.Write(kernel.View[byte](vectors[vector]))
			return err
		})
	case p.Whole():
		return nil
	case !first:
		return p.answer(ctx, vectors)
	}
	err := use(func(w io.Writer, vector int) error {
		return p.eachBlock(func(block []float32, from int) error {
			if err := p.collect(ctx, block, from, vector, vectors[vector]); err != nil {
				return err
			}
			_, err := w.Write(kernel.View[byte](block))
			return err
		})
	})
	return cmp.Or(err, p.ask(ctx, nil))
}

// ask sends the other ranks the numbers of a vector and of a block, or nothing at the end.
func (p *Partition) ask(ctx context.Context, request words) error {
	for to := 1; to < len(p.Holdings); to++ {
		if err := p.Ranks.Send(ctx, to, piecesChannel, request.bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (p *Partition) collect(ctx context.Context, block []float32, from, vector int, own []float32) error {
	if err := p.ask(ctx, words{uint32(vector), uint32(from / p.blockSize())}); err != nil {
		return err
	}
	p.Own().pieces(block, from, false, func(piece []float32, at int) { copy(piece, own[at:]) })
	for rank := 1; rank < len(p.Holdings); rank++ {
		err := p.receivePieces(ctx, rank, func(take func([]float32)) {
			p.Holdings[rank].pieces(block, from, false, func(piece []float32, _ int) { take(piece) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *Partition) answer(ctx context.Context, vectors [][]float32) error {
	var reply words
	block := make([]float32, p.blockSize())
	for {
		message, err := p.Ranks.Receive(ctx, 0, piecesChannel)
		if err != nil || len(message) == 0 {
			return err
		}
		request := kernel.View[uint32](message)
		if len(request) != 2 || int(request[0]) >= len(vectors) {
			return comm.Damaged(0)
		}
		reply = reply[:0]
		p.Own().pieces(block, int(request[1])*len(block), false, func(piece []float32, at int) {
			reply = reply.plus(vectors[request[0]][at:][:len(piece)])
		})
		if err := p.Ranks.Send(ctx, 0, piecesChannel, reply.bytes()); err != nil {
			return err
		}
	}
}
