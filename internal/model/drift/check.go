package drift

import (
	"math"

	"github.com/covey-ml/covey/internal/feature"
)

// Kind is what a check looks at.
type Kind string

// The kinds. The first four are of a column.
const (
	Empty        Kind = "empty"
	Unseen       Kind = "unseen"
	Range        Kind = "range"
	Distribution Kind = "distribution"
	Scores       Kind = "scores"
)

// Check is the result of one comparison with training. If it looked at several shares, it has the one that moved most.
type Check struct {
	Column   string  `json:"column,omitempty"`
	Kind     Kind    `json:"kind"`
	Training float64 `json:"training"` // a share of the rows or values, or the mean score
	Now      float64 `json:"now"`
	Moved    bool    `json:"-"` // by much, and beyond chance

	subject subject
	size    float64
}

// subject says what a check's share is of.
type subject struct {
	source *source
	key    string  // a value, a sparse feature or a class
	edge   float64 // of numbers
	part   part
	ofKey  bool // the numbers are the key's
}

type part uint8

const (
	ofKey    part = iota
	below         // the edge
	from          // the edge up
	ofRare        // values that are not named
	ofRisers      // the named values that are more common now, of which key is the first
)

// judge compares one tally with a reference.
type judge struct {
	*Reference
	tally *Tally
	limit float64

	check             Check   // the one being made
	ofTraining, ofNow float64 // what a row is worth, in independent rows
}

// Compare returns every check of a tally's rows. A caller that looks again and again counts its looks from 1.
func (r *Reference) Compare(t *Tally, look int64) (checks []Check) {
	if t.Rows == 0 {
		return nil
	}
	j := &judge{Reference: r, tally: t, limit: evidenceNeeded(r.tests, look)}
	for i := range r.columns {
		c := &r.columns[i]
		for _, kind := range [...]Kind{Empty, Unseen, Range, Distribution} {
			if j.column(c, kind); j.check.size >= 0 {
				checks = append(checks, j.check)
			}
		}
	}
	if r.profile.Scores != nil && t.scored > 0 {
		checks = append(checks, j.meanScores())
	}
	return checks
}

// start begins a check of rows in which so many neighbours say as much as one.
func (j *judge) start(column string, kind Kind, run float64) {
	j.check = Check{Column: column, Kind: kind, size: -1}
	run = max(run, 1)
	j.ofTraining = min(1, float64(j.profile.Total)/run/float64(j.profile.Rows))
	j.ofNow = min(1, j.tally.Total/run/j.tally.Rows)
	if run > 1 { // a sample has pairs of neighbours
		j.ofTraining = min(j.ofTraining, (run+1)/(2*run))
	}
}

// compare tests two shares, with some more evidence needed if the data chose them, and keeps the most notable.
func (j *judge) compare(training, now share, s subject, more float64) {
	if training.rows <= 0 || now.rows <= 0 {
		return
	}
	size := effect(training.mean, now.mean)
	moved := size >= materialEffect && math.Abs(now.mean-training.mean) >= materialShare
	j.keep(training.mean, now.mean, size, s, moved && j.beyondChance(training, now, more))
}

// compareRise is compare where only a higher share matters.
func (j *judge) compareRise(training, now share, s subject) {
	if now.mean > training.mean {
		j.compare(training, now, s, 0)
	} else if training.rows > 0 && now.rows > 0 {
		j.keep(training.mean, now.mean, 0, s, false)
	}
}

func (j *judge) beyondChance(training, now share, more float64) bool {
	training.rows, now.rows = training.rows*j.ofTraining, now.rows*j.ofNow
	return evidence(training, now) > j.limit+more
}

func (j *judge) keep(training, now, size float64, s subject, moved bool) {
	if c := &j.check; moved && !c.Moved || moved == c.Moved && size > c.size {
		c.Training, c.Now, c.size, c.subject, c.Moved = training, now, size, s, moved
	}
}

func (j *judge) column(c *reference, kind Kind) {
	// Runs can be as long as a day. They explain why a day's values are not spread as all days' are, but hardly why
	// they are new.
	const longestRun = 200
	counts, rows := j.tally.counts, float64(j.profile.Rows)
	filled, s := counts[c.filled], subject{source: &c.source}
	j.start(c.Name, kind, min(c.Run, longestRun))
	switch kind {
	case Empty:
		j.compare(shareOf(rows-float64(c.Filled), rows), shareOf(j.tally.Rows-filled, j.tally.Rows), s, 0)
	case Unseen:
		if c.term != nil {
			j.compareRise(share{c.Unseen, float64(c.Filled)}, shareOf(counts[c.unseen], filled), s)
		}
	case Range:
		j.eachHistogram(c, j.ends)
	case Distribution:
		j.start(c.Name, kind, c.Run)
		if !c.MovesOn {
			j.eachHistogram(c, j.edges)
		}
		j.values(c)
	}
}

// eachHistogram calls test with each of a column's histograms and the tally's counts for it.
func (j *judge) eachHistogram(c *reference, test func(c *reference, h *Histogram, counts []float64, s subject)) {
	if h := c.Numbers; h != nil {
		test(c, h, j.tally.counts[c.numbers:][:len(h.Counts)], subject{source: &c.source})
	}
	for i, v := range c.Values {
		if h := v.Numbers; h != nil {
			test(c, h, j.tally.counts[c.keyNumbers[i]:][:len(h.Counts)], subject{source: &c.source, key: v.Key, ofKey: true})
		}
	}
}

func sum[T int | float64](counts []T) (total float64) {
	for _, count := range counts {
		total += float64(count)
	}
	return total
}

// ends tests the shares outside the range.
func (j *judge) ends(c *reference, h *Histogram, counts []float64, s subject) {
	trained, seen, last := sum(h.Counts), sum(counts), len(h.Edges)
	s.edge, s.part = h.Edges[0], below
	j.compareRise(shareOf(float64(h.Counts[0]), trained), shareOf(counts[0], seen), s)
	if s.edge, s.part = h.Edges[last-1], from; !c.MovesOn {
		j.compareRise(shareOf(float64(h.Counts[last]), trained), shareOf(counts[last], seen), s)
	}
}

// edges tests the share on either side of each edge, as Kolmogorov and Smirnov do, and names the side that has grown.
func (j *judge) edges(_ *reference, h *Histogram, counts []float64, s subject) {
	trained, seen := sum(h.Counts), sum(counts)
	var trainedBelow, seenBelow float64
	for i, edge := range h.Edges {
		trainedBelow, seenBelow = trainedBelow+float64(h.Counts[i]), seenBelow+counts[i]
		training, now := shareOf(trainedBelow, trained), shareOf(seenBelow, seen)
		if s.edge, s.part = edge, below; now.mean < training.mean {
			training.mean, now.mean, s.part = 1-training.mean, 1-now.mean, from
		}
		j.compare(training, now, s, 0)
	}
}

// values tests the share of each named value. Where a row has only one, it also tests the share of all the others,
// and that of the values which have grown.
func (j *judge) values(c *reference) {
	counts := j.tally.counts[c.values:][:len(c.Values)]
	trained, seen := float64(c.Filled), j.tally.counts[c.filled]
	trainedNamed, seenNamed := 0.0, sum(counts)
	for i, v := range c.Values {
		trainedNamed += float64(v.Rows)
		// Among many values, those that were named may have been lucky.
		training, now, luck := shareOf(float64(v.Rows), trained), shareOf(counts[i], seen), 0.0
		if now.mean < training.mean && c.shape == bag {
			luck = math.Log(max(trained, 1))
		}
		j.compare(training, now, subject{source: &c.source, key: v.Key}, luck)
	}
	if c.shape != scalar || c.Kind != feature.Categorical || seenNamed == 0 && len(counts) == 0 {
		return
	}
	least, now := shareOf(trained-trainedNamed, trained), shareOf(seen-seenNamed, seen)
	least.mean = max(least.mean, min(now.mean, least.mean+float64(c.Fringe)/max(trained, 1)))
	j.compare(least, now, subject{source: &c.source, part: ofRare}, 0)

	risers, trainedRisers, seenRisers, most := 0, 0.0, 0.0, 0.0
	s := subject{source: &c.source, part: ofRisers}
	for i, v := range c.Values {
		if rise := counts[i]/seenNamed - float64(v.Rows)/trainedNamed; rise > 0 {
			risers, trainedRisers, seenRisers = risers+1, trainedRisers+float64(v.Rows), seenRisers+counts[i]
			if rise > most {
				most, s.key = rise, v.Key
			}
		}
	}
	if risers > 1 && risers < len(counts)-1 {
		j.compare(shareOf(trainedRisers, trainedNamed), shareOf(seenRisers, seenNamed), s, float64(len(counts))*math.Ln2)
	}
}

// meanScores tests only means. A model's scores are more spread out on the rows that it was fitted to than on new ones,
// but their means are alike.
func (j *judge) meanScores() Check {
	scores := j.profile.Scores
	j.start("", Scores, scores.Run)
	low, high := scores.bounds()
	for i, m := range scores.Means {
		now := j.tally.counts[j.scores+i] / j.tally.scored
		p, q := share{(m.Mean - low) / (high - low), scores.Rows}, share{(now - low) / (high - low), j.tally.scored}
		size, s := math.Abs(now-m.Mean)/max(m.Deviation, math.SmallestNonzeroFloat64), subject{}
		moved := size >= materialDeviations
		if m.Class >= 0 {
			s.key, moved = j.classes[m.Class], moved && oddsRatio(p.mean, q.mean) >= materialScoreOdds
		}
		j.keep(m.Mean, now, size, s, moved && j.beyondChance(p, q, 0))
	}
	return j.check
}
