package job

import (
	"context"
	"errors"

	"github.com/covey-ml/covey/internal/format"
)

// MeshOptions is how nodes gossip.
type MeshOptions struct{}

// MeshResult is how each node fared.
type MeshResult struct{}

func (o *Options) checkMesh() error { return nil }

func (t *trainer) trainOnMesh(context.Context, format.Options) error { return errors.ErrUnsupported }
