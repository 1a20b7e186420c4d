package cli

import (
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/job"
)

func addSyncFlags(f *pflag.FlagSet, o *job.SyncOptions) {
	f.StringVar(&o.Sync, "sync", "", "`HOW` workers share parameters: allreduce, downpour or gossip (default allreduce)")
}

func describeSync(*page, *job.SyncResult) {}
