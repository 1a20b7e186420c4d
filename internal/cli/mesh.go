package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/checkpoint"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/cli/relay"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/launcher"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/meshnode"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/plan/radio"
	"github.com/covey-ml/covey/internal/run"
)

// trainMesh turns a command's work into that of a mesh, and does it.
func (a *app) trainMesh(ctx context.Context, r run.Runtime, t *trainCall, work clusterWork) error {
	c := &t.cluster
	a.planRecovery(&work, "")
	if path := config.Radio.Get(a.options); path != "" {
		if err := refuseStreams(ctx, []string{path}); err != nil {
			return err
		}
		plan, err := radio.Load(ctx, path)
		if err != nil {
			return err
		}
		t.job.Mesh.Air = plan.Air()
		if plan.Compress && !config.Compress.Get(a.options) && a.worker == nil {
			r.Warn(path + " was planned with --compress, and without that flag training takes 14 times its seconds")
		}
	}
	if c.set.Changed("peers") {
		return a.trainPeer(ctx, r, t, work)
	}
	inputs, checkRest := work.inputs, work.check
	work.fixed = true
	work.check = func(ctx context.Context) error {
		if c.engine == "" && c.rendezvous == "" {
			return meshnode.ErrNoMesh
		}
		_, err := meshnode.LoadGraph(ctx, &t.job, c.workers)
		for rank := 0; rank < c.workers && err == nil; rank++ {
			err = outputs.Check(ctx, nodeOutput(t.output, rank), container.Model, inputs...)
		}
		return cmp.Or(err, checkRest(ctx))
	}
	work.mesh = func(ctx context.Context, r run.Runtime, member *cluster.Membership) error {
		return guarded(func() error { return a.trainMember(ctx, r, t, member) })
	}
	work.adopt = func(ctx context.Context, rank int) error {
		if nodeOutput(t.output, rank) == t.output {
			return nil
		}
		content, err := run.DirectFiles{}.Read(ctx, nodeOutput(t.output, rank))
		if err != nil {
			return err
		}
		return vfs.Write(ctx, t.output, relay.Writing(content))
	}
	return a.onCluster(ctx, r, c, work)
}

// nodeOutput returns the name of a node's model beside the output: m.node2.covey for m.covey.
func nodeOutput(output string, rank int) string {
	if output == "" || output == "-" || outputs.IsDevice(output) {
		return output
	}
	extension := filepath.Ext(output)
	return fmt.Sprintf("%s.node%d%s", strings.TrimSuffix(output, extension), rank, extension)
}

// trainMember is a node that met the others at a rendezvous, and takes a share of their data.
func (a *app) trainMember(ctx context.Context, r run.Runtime, t *trainCall, member *cluster.Membership) error {
	const soon = 5 * time.Second
	var addresses []string
	for _, m := range member.Members {
		addresses = append(addresses, m.Address)
	}
	t.job.Mesh.Place, t.job.Input.Shared = mesh.At(member.Rank(), addresses, member.Listener, member.Link()), true
	if a.worker != nil && a.worker.Returned { // its neighbours are there, unless they have finished
		t.job.Mesh.Place.Patience = min(t.job.Mesh.Place.Patience, soon)
	}
	trained, err := trainer.Train(ctx, r, t.job)
	if err != nil {
		return err
	}
	for rank, node := range trained.Mesh.Nodes {
		if node.Finished {
			trained.Mesh.Nodes[rank].Model = nodeOutput(t.output, rank)
		}
	}
	err = r.Files.Write(ctx, nodeOutput(t.output, member.Rank()), trained.Model.Write)
	if err == nil && a.worker == nil && member.Rank() == 0 { // else the launcher chooses among those that finish
		err = r.Files.Write(ctx, t.output, trained.Model.Write)
	}
	if err != nil {
		return err
	} else if slices.IndexFunc(trained.Mesh.Nodes, func(n learn.MeshNode) bool { return n.Finished }) < member.Rank() { // the report is the first's
		return a.printTrained(trained, t)
	}
	return a.presentTrained(ctx, r, trained, t)
}

// trainPeer is a node that the user started, with its own data and no coordinator.
func (a *app) trainPeer(ctx context.Context, r run.Runtime, t *trainCall, work clusterWork) error {
	c := &t.cluster
	path, _ := c.set.GetString("peers")
	others := []string{"engine", "engine-arg", "rendezvous"}
	switch i := slices.IndexFunc(others, c.set.Changed); {
	case config.Sync.Get(a.options) != config.Gossip:
		return usage.Errorf("--peers needs --sync gossip")
	case i >= 0:
		return usage.Errorf("--peers is for nodes that you start yourself, and takes no --%s", others[i])
	case path == "" || !c.set.Changed("rank"):
		return usage.Errorf("--peers needs a file and --rank, this node's line in it counted from 0")
	case c.timeout < minTimeout || c.timeout > 24*time.Hour:
		return usage.Errorf("--timeout must be from %v to 24h", minTimeout)
	}
	addresses, err := readPeers(ctx, path)
	switch {
	case err != nil:
		return err
	case c.rank < 0 || c.rank >= len(addresses):
		return usage.Errorf("--rank must be from 0 to %d, as %s has %s", len(addresses)-1, path, plural.Count(len(addresses), "node"))
	case c.set.Changed("workers") && c.workers != len(addresses):
		return usage.Errorf("--workers is %d, but %s has %s; drop --workers", c.workers, path, plural.Count(len(addresses), "node"))
	}
	secret, err := readSecret()
	if err = cmp.Or(err, work.check(ctx)); err != nil {
		return err
	}
	t.job.Mesh.Place = mesh.At(c.rank, addresses, nil, link.Config{Secret: secret, Timeout: c.timeout})
	t.job.Mesh.Place.Version, r.Files = launcher.Version(), run.DirectFiles{}
	return checkpoint.Use(ctx, r, a.options, []int{c.rank}, func(ctx context.Context) error {
		trained, err := trainer.Train(ctx, r, t.job)
		if err != nil {
			return err
		}
		trained.Mesh.Nodes[c.rank].Model = t.output
		if err := r.Files.Write(ctx, t.output, trained.Model.Write); err != nil {
			return err
		}
		return a.presentTrained(ctx, r, trained, t)
	})
}

func readPeers(ctx context.Context, path string) ([]string, error) {
	file, err := vfs.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	addresses, err := mesh.ParsePeers(file, path)
	if len(addresses) > maxWorkers {
		err = fmt.Errorf("%s has %d addresses, and a mesh can have %d nodes", path, len(addresses), maxWorkers)
	}
	return addresses, err
}

func describeMesh(p *page, r *learn.MeshResult) {
	if r == nil {
		return
	}
	nodes := []row{{"node", "rows", "validation loss", "accuracy", "distance", "sent", "model"}}
	for _, n := range r.Nodes {
		if !n.Finished {
			n.Model = "lost"
		}
		nodes = append(nodes, row{strings.TrimSpace(fmt.Sprint(n.Rank, " ", n.Name)), n.Rows, n.ValidationLoss, n.Accuracy, n.Distance, fmt.Sprintf("%.1f MB", float64(n.Sent)/1e6), n.Model})
	}
	p.Table(nodes...)
	rows := []row{{"lambda", r.Lambda}, {"rounds an epoch", r.RoundsPerEpoch}, {"rounds of agreement", r.AgreementRounds}}
	over := func(validated int) string {
		return fmt.Sprintf("over %d of %s", validated, plural.Count(len(r.Nodes), "node"))
	}
	if r.Accuracy != nil {
		rows = append(rows, row{"mean accuracy", terminal.FormatCell(r.Accuracy) + ", " + over(r.Validated)})
	}
	rows = append(rows, row{"distance", r.Distance}, row{"bits broadcast", r.Bits})
	rows = append(rows, row{"compute seconds", r.ComputeSeconds})
	if r.AirSeconds != nil {
		rows = append(rows, row{"air seconds", r.AirSeconds})
	}
	if target := r.Target; target != nil {
		verdict := "not reached"
		if target.Rounds != nil {
			verdict = fmt.Sprintf("after %s and %s s, %s",
				plural.Count(*target.Rounds, "round"), terminal.FormatCell(target.Seconds), over(*target.Validated))
		}
		rows = append(rows, row{fmt.Sprintf("accuracy %g", target.Accuracy), verdict})
	}
	p.Table(rows...)
}
