package feature

// Statistic is what an Input tells of a key.
type Statistic string

// The statistics.
const (
	Place Statistic = "place" // its place among the keys, which are in order
	Rank  Statistic = "rank"  // its place in the order of their mean labels
	Mean  Statistic = "mean"  // the bin of its mean label
	Count Statistic = "count" // the bin of how many rows have it
)

// Known reports whether the statistic is one of those.
func (s Statistic) Known() bool { return s == Place || s == Rank || s == Mean || s == Count }

// Input is a byte that a tree reads of a row. It follows from the row's one key in a term.
type Input struct {
	Term      int       `json:"term"`
	Statistic Statistic `json:"statistic"`
	Class     int       `json:"class,omitempty"` // whose share is the mean label, under softmax
	Edges     []float32 `json:"edges,omitempty"` // of the means
	// Bins has the byte for no key, and then that for each.
	Bins []uint8 `json:"-"`
}
