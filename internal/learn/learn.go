// Package learn has what all learners share: the Learner interface, a job, its result, and the
// first steps of reading its data. Each learner is a package below this one.
package learn

import (
	"context"

	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// Learner trains one kind of model.
type Learner interface {
	// Check refuses what it can without reading data, beyond what the options declare themselves.
	Check(job *Job) error
	// Fit trains on all ranks of env together, and gives each the same model.
	Fit(ctx context.Context, env *run.Env, job *Job) (*Result, error)
}

// Job is what to train. A learner does not change it.
type Job struct {
	Input   ingest.Input
	Options *config.Values
	Members []config.Member // the lines of --set
	Ranks   int             // how many are to come, for Check; 0 if that is not known
	// LastGood is where to leave the best model so far if training diverges.
	LastGood string
	// Record asks for Result.Record.
	Record bool
	// Streams says that the caller takes the model through Result.Save, so its parameters may stay on the ranks.
	Streams bool
	Mesh    Mesh

	// Prior is the model of --init, or nil, and Hints is what is known of the data before it is
	// read. Package trainer sets both.
	Prior *model.Model
	Hints format.Options
	// Samples takes what the model's profile is made from. Package trainer sets it.
	Samples *Samples
	// Extent takes the size of the data that Read finds. Package trainer sets it.
	Extent *Extent
	// Shared is set for a part of a blend.
	Shared *Shared
	// Origin is set for a job that resumes from format version 1. Prior is then its model.
	Origin *checkpoint.Origin
}

// From returns the job as it goes on from an origin, which may be nil.
func (j *Job) From(origin *checkpoint.Origin) *Job {
	if origin == nil {
		return j
	}
	job := *j
	job.Origin, job.Prior, job.Hints = origin, origin.Model, score.Hints(origin.Model)
	job.Hints.Names = append(new(config.Spec(j.Options)).Names(), job.Hints.Names...)
	return &job
}

// Mesh is where a node that gossips stands.
type Mesh struct {
	Place mesh.Place
	Air   *topology.Air     // what the file of --radio holds
	Watch func(*MeshResult) // if set, is shown the result so far after each epoch
}

// MinValidated is the number of rows under which validation says nothing.
const MinValidated = 20
