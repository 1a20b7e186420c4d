package learn

// MeshResult is how the nodes fared, as far as one of them has heard.
type MeshResult struct {
	Rank           int     `json:"rank"`
	Lambda         float64 `json:"lambda"`
	RoundsPerEpoch int64   `json:"rounds_per_epoch"`
	// AgreementRounds follow each epoch and each check, and are not among the other counts of rounds.
	AgreementRounds int64      `json:"agreement_rounds"`
	Nodes           []MeshNode `json:"nodes"`
	// These are as in the MeshPoint of the epoch that is kept.
	Accuracy  *float64 `json:"validation_accuracy"`
	Validated int      `json:"validation_nodes"`
	Distance  *float64 `json:"distance"`
	// Bits, ComputeSeconds and AirSeconds are of all epochs.
	Bits   int64       `json:"bits"`
	Epochs []MeshPoint `json:"epochs"`
	// Checks are the looks at the accuracy within epochs.
	Checks         []MeshPoint `json:"checks,omitempty"`
	ComputeSeconds float64     `json:"compute_seconds"`
	AirSeconds     *float64    `json:"air_seconds,omitempty"`
	Target         *MeshTarget `json:"target,omitempty"`
}

// MeshNode is one node in the epoch that is kept.
type MeshNode struct {
	Rank           int      `json:"rank"`
	Name           string   `json:"name,omitempty"`
	Finished       bool     `json:"finished"`
	Rows           int64    `json:"rows"`
	StepScale      float64  `json:"step_scale"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"validation_accuracy"`
	Distance       *float64 `json:"distance"` // see gossip.Mixer.Distance
	Sent           int64    `json:"bytes_sent"`
	Model          string   `json:"model,omitempty"` // set by whoever saves it
}

// MeshPoint is the mesh after some rounds. Losses and accuracy are means over the nodes' rows.
type MeshPoint struct {
	Epoch          int      `json:"epoch"`
	Rounds         int64    `json:"rounds"`
	Nodes          int      `json:"nodes"`
	Loss           float64  `json:"loss"`
	ValidationLoss *float64 `json:"validation_loss"`
	Accuracy       *float64 `json:"validation_accuracy"`
	Validated      int      `json:"validation_nodes"`   // those of Nodes that the last two cover
	Distance       *float64 `json:"distance,omitempty"` // the root mean square of the nodes'
	// Bits, which the nodes broadcast, ComputeSeconds, of the slowest node, and AirSeconds count from the
	// start of the epoch.
	Bits           int64    `json:"bits"`
	ComputeSeconds float64  `json:"compute_seconds"`
	AirSeconds     *float64 `json:"air_seconds,omitempty"`
	// Elapsed is both together, from the start of training.
	Elapsed float64 `json:"elapsed_seconds"`
}

// MeshTarget says when the mean accuracy was first seen on target, if ever.
type MeshTarget struct {
	Accuracy  float64  `json:"accuracy"`
	Rounds    *int64   `json:"rounds"`
	Seconds   *float64 `json:"seconds"`
	Bits      *int64   `json:"bits"`
	Validated *int     `json:"validation_nodes"`
}
