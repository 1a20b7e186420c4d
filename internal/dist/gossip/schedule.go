package gossip

import (
	"math"
	"sort"

	"github.com/covey-ml/covey/internal/dist/topology"
)

// A large embedding table is averaged a stripe a round, in turn.
const stripeNumbers, maxStripes = 1 << 18, 64

// Schedule says what each round is for, and what it averages. A round either takes a step, or is one of the
// rounds of agreement that follow an epoch or a check.
type Schedule struct {
	Size, Table int   // the parameters, and those of the embedding table with which they start
	Steps       int64 // of an epoch
	CheckEvery  int64 // steps, or 0 for no checks
	Agreement   int64 // rounds
	Compressed  bool
}

// Turn is what a round is for.
type Turn struct {
	Step     int64 // that it takes or follows, from 0
	Agreeing bool
	Judged   bool // the model is, after this round
}

// Span is a run of parameters that a round averages.
type Span struct {
	From, To int
	// Steps have been taken since it was last averaged, and Period is how many that usually is.
	Steps, Period int
}

// AgreementRounds returns how many the nodes of a graph with some λ need.
func AgreementRounds(g topology.Graph, lambda float64, compressed bool) int {
	if compressed { // a round's move is itself a difference to send, so the error shrinks by its share in two
		lambda = max(lambda, math.Sqrt(quantisationError))
	}
	return g.AgreementRounds(lambda)
}

// Round returns the one that takes a step, which is also the count of those before.
func (s Schedule) Round(step int64) int64 {
	judged := step / s.Steps
	if s.CheckEvery > 0 {
		a, b := s.Steps, s.CheckEvery
		for b > 0 {
			a, b = b, a%b
		}
		judged += step/s.CheckEvery - step/s.CheckEvery/(s.Steps/a) // without the checks that end an epoch
	}
	return step + judged*s.Agreement
}

// Turn returns what a round is for.
func (s Schedule) Turn(round int64) Turn {
	step := int64(sort.Search(int(round), func(step int) bool { return s.Round(int64(step)+1) > round }))
	pauses := (step+1)%s.Steps == 0 || s.CheckEvery > 0 && (step+1)%s.CheckEvery == 0
	return Turn{Step: step, Agreeing: round > s.Round(step), Judged: pauses && round+1 == s.Round(step+1)}
}

// Stripes returns the number of rounds in which the table is averaged once.
func (s Schedule) Stripes() int {
	return int(max(1, min(int64(s.Table+stripeNumbers-1)/stripeNumbers, maxStripes, s.Steps)))
}

// appendSpans appends a round's. Those of agreement, and an epoch's last step, take the whole model.
func (s Schedule) appendSpans(spans []Span, t Turn) []Span {
	within, stripes := t.Step%s.Steps, s.Stripes()
	add := func(from, to, steps, period int) {
		if t.Agreeing {
			steps = 0
		}
		if from < to {
			spans = append(spans, Span{from, to, int(min(int64(steps), within+1)), period})
		}
	}
	if stripes == 1 {
		add(0, s.Size, 1, 1)
		return spans
	}
	due := int(within % int64(stripes))
	for k := range stripes {
		if k == due || t.Agreeing || within == s.Steps-1 {
			add(s.Table*k/stripes, s.Table*(k+1)/stripes, (due-k+stripes-1)%stripes+1, stripes)
		}
	}
	add(s.Table, s.Size, 1, 1)
	return spans
}

// bytes returns the size of a message with some spans.
func (s Schedule) bytes(spans []Span) (size int) {
	for _, span := range spans {
		if s.Compressed {
			size += quantisedBytes(span.To - span.From)
		} else {
			size += 4 * (span.To - span.From)
		}
	}
	return size
}

// Bits returns what a node broadcasts in a round, unless a listener needs its whole model.
func (s Schedule) Bits(t Turn) int64 { return 8 * int64(s.bytes(s.appendSpans(nil, t))) }

// StepBits returns what a node broadcasts in the rounds of an epoch's first so many steps.
func (s Schedule) StepBits(steps int64) (bits int64) {
	stripes, striped := int64(s.Stripes()), min(steps, s.Steps-1)
	for k := range min(stripes, striped) {
		bits += (striped - k + stripes - 1) / stripes * s.Bits(Turn{Step: k})
	}
	return bits + (steps-striped)*s.Bits(Turn{Step: s.Steps - 1})
}
