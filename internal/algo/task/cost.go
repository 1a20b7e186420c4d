package task

// Cost is the price of each kind of mistake between two classes. The zero value is none.
type Cost struct {
	FalseNegative float64 `json:"fn"`
	FalsePositive float64 `json:"fp"`
}

// Threshold returns the probability from which predicting the positive class is expected to cost less.
func (c Cost) Threshold() float64 { return c.FalsePositive / (c.FalsePositive + c.FalseNegative) }
