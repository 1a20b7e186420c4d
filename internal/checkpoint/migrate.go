package checkpoint

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/model"
)

// A checkpoint of format version 1 is named by features that are no longer made, so a job goes on from
// the latest model in it, which has those features. The job keeps that model as the state of a stage
// of its own, to start from the same one whenever it is resumed:
//
//	index  the model's name | its file
const originStage = "origin"

// Origin is the model from which a job goes on that began with format version 1.
type Origin struct {
	Model *model.Model
	Name  string // of its file

	dir      *Dir // nil if another node told of it
	file     []byte
	oldState string // the name of a state of version 1, until the job has a state of its own
}

var iterationName = lazy.Regexp(`^(search-|member-\d+-)?iteration-(\d+)\.covey$`)

// FindOrigin returns nil on all ranks unless the job resumes from a checkpoint that began with version 1.
// The stage is that of a learner which has only one, and whose state has kept its layout.
func (d *Dir) FindOrigin(ctx context.Context, stage string) (o *Origin, err error) {
	if d == nil || !d.resume {
		return nil, nil
	}
	if d.Writes() {
		if o, err = d.readOrigin(ctx, stage); err != nil {
			return nil, err
		}
	}
	o, err = ShareOrigin(ctx, d.env.Ranks, o)
	if o != nil {
		o.dir = d
		d.env.Notef("migrating the checkpoint in %s from format version 1: training goes on from %s, with its features",
			d.folder, o.Name)
	}
	return o, err
}

// ShareOrigin gives the ranks that have no origin that of the first which has one.
func ShareOrigin(ctx context.Context, ranks comm.Group, mine *Origin) (*Origin, error) {
	have, err := comm.AllGatherValue(ctx, ranks, mine != nil)
	if err != nil || !slices.Contains(have, true) || !slices.Contains(have, false) {
		return mine, err
	}
	first := slices.Index(have, true)
	var index container.Encoder
	if first == ranks.Rank() {
		mine.encode(nil, &index)
	}
	all, err := ranks.AllGather(ctx, index.Data)
	if err != nil || mine != nil {
		return mine, err
	}
	return decodeOrigin(all[first])
}

func (o *Origin) encode(_ *container.Writer, index *container.Encoder) {
	index.Bytes([]byte(o.Name))
	index.Bytes(o.file)
}

func decodeOrigin(index []byte) (*Origin, error) {
	decoder := container.NewDecoder(index)
	name, file := decoder.Bytes(), decoder.Bytes()
	return newOrigin(string(name), file)
}

func newOrigin(name string, file []byte) (*Origin, error) {
	m, err := model.Read(bytes.NewReader(file), int64(len(file)))
	return &Origin{Model: m, Name: name, file: file}, err
}

func (d *Dir) readOrigin(ctx context.Context, stage string) (*Origin, error) {
	found, err := folder{d.env.Files, d.folder}.read(ctx)
	if err != nil || !found.hasState("") {
		return nil, err
	}
	at := slices.IndexFunc(found.names, func(name string) bool { return isStateOf(originStage, name) })
	recorded := at >= 0
	if !recorded {
		at = slices.IndexFunc(found.names, stateName().MatchString)
	}
	name := found.names[at]
	file, index, err := d.openState(ctx, name)
	var o *Origin
	switch {
	case err != nil:
	case recorded:
		o, err = decodeOrigin(index)
	case file.Version() == 1:
		return d.readOldModel(ctx, found.names, name, stage)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", vfs.Join(d.folder, name), err)
	}
	return o, nil
}

func isStateOf(stage, name string) bool { return strings.HasSuffix(name, "-"+stage+stateSuffix) }

func (d *Dir) openState(ctx context.Context, name string) (*container.Reader, []byte, error) {
	data, err := d.env.Files.Read(ctx, vfs.Join(d.folder, name))
	if err != nil {
		return nil, nil, err
	}
	return container.Open(bytes.NewReader(data), int64(len(data)), container.Checkpoint, version)
}

func (d *Dir) readOldModel(ctx context.Context, names []string, state, stage string) (*Origin, error) {
	name := latestModel(names)
	if name == "" {
		return nil, fmt.Errorf("the checkpoint in %s has format version 1, and no model whose features training could "+
			"go on with; finish it with the Covey that began it, or name another folder", d.folder)
	}
	if stage != "" && !isStateOf(stage, state) {
		return nil, errOtherJob(d.folder, "")
	}
	path := vfs.Join(d.folder, name)
	file, err := d.env.Files.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	o, err := newOrigin(name, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	o.oldState = state
	return o, nil
}

// latestModel returns the name with the most iterations, of a search only if there is no other.
func latestModel(names []string) (latest string) {
	var best []int
	for _, name := range names {
		match := iterationName().FindStringSubmatch(name)
		if match == nil {
			continue
		}
		phase := 1
		switch match[1] {
		case "search-":
			phase = 0
		case "":
			phase = 2
		}
		iterations, _ := strconv.Atoi(match[2])
		if order := []int{phase, iterations}; slices.Compare(order, best) > 0 {
			latest, best = name, order
		}
	}
	return latest
}

// Adopt makes the checkpoint that of a job, unless it is one's already. It comes before Dir.Open, and
// takes the stage that FindOrigin did. The files of version 1 stay.
func (o *Origin) Adopt(ctx context.Context, job Fingerprint, stage string) error {
	if o == nil || o.oldState == "" {
		return nil
	}
	d := o.dir
	d.job = job.String()
	if stage != "" {
		state, err := d.env.Files.Read(ctx, vfs.Join(d.folder, o.oldState))
		if err != nil {
			return err
		}
		err = d.env.Files.Write(ctx, d.stateFile(stage), func(w io.Writer) error {
			_, err := w.Write(state)
			return err
		})
		if err != nil {
			return err
		}
	}
	return d.Save(ctx, originStage, o.encode)
}
