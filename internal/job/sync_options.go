package job

// The ways in which gradient learners share parameters, as --sync names them.
const (
	AllReduce = "allreduce"
	Downpour  = "downpour"
	Gossip    = "gossip"
)

// SyncOptions is how the ranks of a gradient learner work together.
type SyncOptions struct {
	Sync string
}

// SyncResult is what that cost.
type SyncResult struct{}

func (o *Options) checkSync() error { return nil }
