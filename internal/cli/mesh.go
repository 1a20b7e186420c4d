package cli

import (
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/job"
)

func (t *trainFlags) addMeshFlags(*pflag.FlagSet) {}

func describeMesh(*page, *job.MeshResult) {}
