package trainer_test

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"math/rand/v2"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/plan/radio"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
	"github.com/covey-ml/covey/internal/testenv"
)

func saveModel(t *testing.T, trained *learn.Result) string {
	t.Helper()
	return writeFile(t, "m.covey", string(modelBytes(t, trained.Model)))
}

// With one round an epoch both see the same rows in each step, however unequal the nodes are. Under the plain
// update the nodes' gradients are taken one local step from the mean, so the two differ in the second order.
func TestFullMeshTracksSynchronousSGD(t *testing.T) {
	skipIfShort(t)
	inputs := filesOf(t, blobs(1, 200, 20, 0, 5), blobs(2, 0, 30, 10, 0), blobs(3, 10, 10, 60, 75))
	whole := fromFiles(inputs[0].Paths[0], inputs[1].Paths[0], inputs[2].Paths[0])
	o := smallNet(1)
	start := train(t, 1, whole, o)
	o = flags("epochs=100 batch=1000 optimizer=sgd rate=0.01 momentum=0 patience=0 init=" + saveModel(t, start))
	want := network(train(t, 1, whole, o).Model).Parameters
	for update, share := range map[flags]float64{"update=corrected": 1e-4, "update=plain agree=1": 1e-2} {
		for rank, n := range trainMesh(t, inputs, o+" topology=full "+update) {
			var apart, moved float64
			for k, x := range want {
				apart = math.Hypot(apart, float64(x-network(n.Model).Parameters[k]))
				moved = math.Hypot(moved, float64(x-network(start.Model).Parameters[k]))
			}
			if moved < 0.1 || apart > share*moved {
				t.Errorf("with %s rank %d is %g from synchronous SGD, which moved by %g", update, rank, apart, moved)
			}
		}
	}
}

func TestNodesWithOneClassEachLearnAll(t *testing.T) {
	skipIfShort(t)
	o := smallNet(15)
	o = o.with("batch=8 validate=%s", writeFile(t, "test.csv", blobs(9, 100, 100, 100, 100)))
	o = o.with("topology=%s", writeFile(t, "links", "0 -> 1\n1 -> 2\n2 -> 3\n3 -> 0\n0 -> 2\n"))
	nodes := trainMesh(t, filesOf(t, blobs(1, 400), blobs(2, 0, 150), blobs(3, 0, 0, 300), blobs(4, 0, 0, 0, 200)), o)
	for rank, n := range nodes {
		if !slices.Equal(n.Model.Label.Classes, []string{"a", "b", "c", "d"}) || *n.Validation.Accuracy < 0.9 || n.Rows != 1050 {
			t.Errorf("rank %d has classes %q, %d rows and accuracy %g", rank, n.Model.Label.Classes, n.Rows, *n.Validation.Accuracy)
		}
		if heard := nodes[0].Mesh.Nodes[rank]; *heard.Accuracy != *n.Validation.Accuracy || !heard.Finished || *heard.Distance > 1e-3 {
			t.Errorf("rank 0 has heard %+v of rank %d", heard, rank)
		}
	}
}

func TestMeshIsRepeatableAndStopsTogether(t *testing.T) {
	inputs, o := filesOf(t, blobs(1, 200, 200), blobs(2, 300, 100), "label,x,y\n"), smallNet(400)
	o += " patience=2 rate=0.3"
	first, second := trainMesh(t, inputs, o), trainMesh(t, inputs, o)
	for rank, n := range first {
		if len(n.Epochs) == 400 || len(n.Epochs) != len(first[0].Epochs) || n.Model.Training.Iterations != len(n.Epochs)-2 {
			t.Errorf("rank %d keeps epoch %d of %d, and rank 0 has %d", rank, n.Model.Training.Iterations, len(n.Epochs), len(first[0].Epochs))
		}
		if !bytes.Equal(modelBytes(t, n.Model), modelBytes(t, second[rank].Model)) {
			t.Errorf("rank %d has another model the second time", rank)
		}
	}
}

func TestMeshRefusesMismatches(t *testing.T) {
	skipIfShort(t)
	rows := blobs(1, 50, 50)
	inputs := filesOf(t, rows, rows, rows, rows)
	one, other := saveModel(t, train(t, 1, inputs[0], smallNet(1))), saveModel(t, train(t, 1, inputs[0], smallNet(2)))
	for want, change := range map[string]flags{
		"rank 3 has --rate 0.5":                      "rate=0.5",
		"rank 3 has --topology or --radio with chec": "topology=full",
		"rank 3 has --init with checksum":            flags("init=" + other),
		`rank 3 has --class-weight map[a:2]`:         "class-weight=a=2",
	} {
		o := flags("topology=ring init=" + one)
		for rank, n := range tryMesh(t, inputs, o, nil, func(rank int, job *learn.Job) {
			if rank == 3 {
				job.Options = configtest.Train(string(o + " " + change))
			}
		}) {
			if n.err == nil || !strings.Contains(n.err.Error(), want) {
				t.Errorf("rank %d: got %v, want %q", rank, n.err, want)
			}
		}
	}
	for _, n := range tryMesh(t, filesOf(t, rows, strings.Replace(rows, ",y", ",z", 1)), smallNet(1), nil, nil) {
		if n.err == nil || !strings.Contains(n.err.Error(), `rank 1 has a column "z", and rank 0 has none`) {
			t.Errorf("other columns: %v", n.err)
		}
	}
}

func TestAirTimeIsThePlans(t *testing.T) {
	network := &radio.Network{Names: []string{"a", "b", "c"}, Positions: []radio.Point{{X: 0}, {X: 60}, {X: 150}}, Channel: radio.DefaultChannel}
	plan, err := network.Plan(t.Context(), radio.Goal{Lambda: 0.6, ModelBits: 1000})
	var file bytes.Buffer
	if err != nil || plan.Write(&file) != nil {
		t.Fatal(err)
	}
	o := smallNet(3)
	o = o.with("batch=2 validate=%s", writeFile(t, "test.csv", blobs(9, 100, 100)))
	o = o.with("radio=%s target-accuracy=0.95 check-every=3", writeFile(t, "plan", file.String()))
	inputs := filesOf(t, blobs(1, 50, 50), blobs(2, 50, 50), blobs(3, 50, 50))
	n := allWell(t, tryMesh(t, inputs, o, nil, func(_ int, job *learn.Job) { job.Mesh.Air = plan.Air() }))[1]
	r, round := n.Mesh, plan.Seconds*32*float64(n.Model.Parameters())/1000
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*b }
	// Of 150 steps, 52 end an epoch or come before a check, 17 of them in the last epoch. 0.5⁷ is under a hundredth.
	if r.Lambda != plan.Lambda || !near(*r.Epochs[2].AirSeconds, (50+17*7)*round) || !near(r.Epochs[2].Elapsed, (150+52*7)*round+r.ComputeSeconds) {
		t.Errorf("λ is %g and the last epoch %+v, for a plan with %g and %g s a round", r.Lambda, r.Epochs[2], plan.Lambda, round)
	}
	first := slices.IndexFunc(r.Checks, func(p learn.MeshPoint) bool { return *p.Accuracy >= 0.95 })
	if first < 0 || *r.Target.Rounds != int64(3*first+3) || *r.Target.Seconds <= float64((3+7)*(first+1))*round {
		t.Errorf("the target is %+v after %d checks, of which number %d is the first on it", r.Target, len(r.Checks), first)
	}
	for rank, node := range r.Nodes {
		if !near(node.StepScale, plan.StepScales[rank]) {
			t.Errorf("rank %d has the step scale %g, and the plan %g", rank, node.StepScale, plan.StepScales[rank])
		}
	}
}

func TestCompressionSendsFewerBitsForTheSameAccuracy(t *testing.T) {
	skipIfShort(t)
	inputs := filesOf(t, blobs(1, 300), blobs(2, 0, 150), blobs(3, 0, 0, 300), blobs(4, 0, 0, 0, 200))
	o := smallNet(8).with("layers=dense:64,tanh batch=8 topology=ring validate=%s", writeFile(t, "test.csv", blobs(9, 200, 200, 200, 200)))
	whole, small := trainMesh(t, inputs, o)[0].Mesh, trainMesh(t, inputs, o+" compress")[0].Mesh
	if 8*small.Bits > whole.Bits || math.Abs(*small.Accuracy-*whole.Accuracy) > 0.01 || *whole.Accuracy < 0.9 {
		t.Errorf("%d bits give the accuracy %g, and %d give %g", whole.Bits, *whole.Accuracy, small.Bits, *small.Accuracy)
	}
	for _, r := range []*learn.MeshResult{whole, small} {
		if sent := r.Nodes[0].Sent; r.Bits != 4*8*sent/2 { // four nodes, with two listeners each
			t.Errorf("%d bits are counted, and a node's links took %d bytes", r.Bits, sent)
		}
	}
}

func TestAMachineOnAMeshTakesSGDIfTheLabelsAreUnlike(t *testing.T) {
	skipIfShort(t)
	o := flags("").with("model=fm epochs=10 batch=8 validate=%s", writeFile(t, "test.csv", blobs(9, 100, 100, 100)))
	for want, inputs := range map[string][]ingest.Input{
		"adagrad": filesOf(t, blobs(1, 100, 60, 80), blobs(2, 60, 100, 80)),
		"sgd":     filesOf(t, blobs(1, 160, 0, 40), blobs(2, 0, 160, 120)),
	} {
		for rank, n := range trainMesh(t, inputs, o) {
			if got := n.Model.Training.Solver; got != want || *n.Validation.Accuracy < 0.9 {
				t.Errorf("rank %d has the accuracy %g by %s, and should use %s", rank, *n.Validation.Accuracy, got, want)
			}
		}
	}
}

func TestAMeanSaysHowManyNodesItCovers(t *testing.T) {
	r := trainMesh(t, filesOf(t, blobs(1, 200, 200), blobs(2, 300, 100), blobs(3, 5, 5)), smallNet(2)+" patience=2")[2].Mesh
	want := (*r.Nodes[0].Accuracy + *r.Nodes[1].Accuracy) / 2
	if r.Validated != 2 || r.Epochs[0].Validated != 2 || r.Epochs[0].Nodes != 3 || math.Abs(*r.Accuracy-want) > 1e-9 {
		t.Errorf("the result is %+v, where rank 2 has too few rows to hold any out", r)
	}
}

func TestHugeStepScalesAreCapped(t *testing.T) {
	skipIfShort(t)
	o := smallNet(2) // the last of a chain that all start from 0 has a share of 2⁻⁶
	o = o.with("topology=%s", writeFile(t, "links", "1->0\n2->1\n3->2\n4->3\n5->4\n6->5\n7->6\n0->1\n0->2\n0->3\n0->4\n0->5\n0->6\n0->7"))
	rows := blobs(1, 10, 10)
	last := trainMesh(t, filesOf(t, slices.Repeat([]string{rows}, 8)...), o)[7]
	if !strings.Contains(last.warnings, "capped at 10") || last.Mesh.Nodes[7].StepScale != 10 {
		t.Errorf("the step scale is %g: %s", last.Mesh.Nodes[7].StepScale, last.warnings)
	}
}

// The node that rejoins has neither all classes nor, of shared data, anyone to divide it with.
func TestNodeRejoins(t *testing.T) {
	shared := ingest.Input{Paths: []string{writeFile(t, "all.csv", blobs(1, 300, 300, 300))}, Shared: true}
	own := filesOf(t, blobs(1, 300), blobs(2, 0, 300), blobs(3, 0, 0, 300))
	for _, c := range fewIfShort(1, []struct {
		inputs []ingest.Input
		o      flags
	}{
		{[]ingest.Input{shared, shared, shared}, smallNet(60) + " compress"},
		{own, smallNet(60) + " update=plain"},
		{own, "epochs=60 patience=0 l1=0.1 compress"},
	}) {
		inputs, o := c.inputs, c.o
		o = o.with("batch=16 validate=%s", writeFile(t, "test.csv", blobs(9, 100, 100, 100)))
		o = o.with("topology=%s checkpoint=%s", writeFile(t, "links", "0 1\n1 2\n"), t.TempDir())
		places, nodes, back := mesh.InMemory(3, nil), []*meshNode{{}, {}, {}}, make(chan struct{})
		var all sync.WaitGroup
		for rank := range 2 {
			job := jobOf(t.Context(), inputs[rank], o)
			job.Mesh.Watch = func(r *learn.MeshResult) { // they must not finish without it
				if last := r.Epochs[len(r.Epochs)-1]; last.Epoch > 5 && last.Nodes < 3 {
					select {
					case <-back:
					case <-time.After(50 * time.Millisecond):
					}
				}
			}
			all.Go(func() { nodes[rank].train(t.Context(), places[rank], job) })
		}
		ctx, kill := context.WithCancel(t.Context())
		job := jobOf(t.Context(), inputs[2], o)
		job.Mesh.Watch = func(*learn.MeshResult) { kill() }
		new(meshNode).train(ctx, places[2], job)
		wake := sync.OnceFunc(func() { close(back) })
		job.Mesh.Watch = func(*learn.MeshResult) { wake() }
		nodes[2].train(t.Context(), places[2], job)
		all.Wait()
		allWell(t, nodes)
		if !strings.Contains(nodes[1].warnings, "rank 1 goes on without rank 2") || !strings.Contains(nodes[2].warnings, "rank 2 rejoins") {
			t.Errorf("the warnings are %q and %q", nodes[1].warnings, nodes[2].warnings)
		}
		if log := nodes[0].warnings; !strings.Contains(log, "rank 2 is lost; rank 0 goes on with 2 of 3") || !strings.Contains(log, "rank 2 is back") {
			t.Errorf("rank 0, which is no neighbour, logs %q", log)
		}
		for rank, n := range nodes {
			if *n.Validation.Accuracy < 0.9 || len(n.Epochs) != 60 || !n.Mesh.Nodes[2].Finished || n.Rows != 900 {
				t.Errorf("rank %d has accuracy %g, %d epochs, %d rows and nodes %+v", rank, *n.Validation.Accuracy, len(n.Epochs), n.Rows, n.Mesh.Nodes)
			}
		}
		o += " resume"
		wantSameModel(t, "from the checkpoint of the node that rejoined", trainMesh(t, inputs, o)[2].Result, nodes[2].Result)
	}
}

func TestDivergenceOnAMeshIsAnError(t *testing.T) {
	o := smallNet(50)
	o += " layers=dense:8,relu rate=1e6"
	for rank, n := range tryMesh(t, filesOf(t, blobs(1, 100), blobs(2, 0, 100)), o, nil, nil) {
		if n.err == nil || !strings.Contains(n.err.Error(), "diverged") {
			t.Errorf("rank %d: %v", rank, n.err)
		}
	}
}

// With one round an epoch, a rate that is a little too high takes some epochs to do its harm.
func TestAMeshThatDivergesKeepsTheLastGoodModel(t *testing.T) {
	rows := jsonLines(t, mixedRows(200, 1))
	in := fromFiles(writeFile(t, "rows.jsonl", rows))
	o := predicting("amount", "") + " layers=dropout:0 rate=1 momentum=0 batch=200 patience=0"
	paths := []string{filepath.Join(t.TempDir(), "good.covey"), filepath.Join(t.TempDir(), "good.covey")}
	for rank, n := range tryMesh(t, []ingest.Input{in, in}, o, nil, func(rank int, job *learn.Job) { job.LastGood = paths[rank] }) {
		if _, err := score.LoadModel(t.Context(), paths[rank]); err != nil || !strings.Contains(fmt.Sprint(n.err), paths[rank]) {
			t.Errorf("on rank %d training gave %v, and loading %v", rank, n.err, err)
		}
	}
}

func TestAMeshRefusesToStartFromAStream(t *testing.T) {
	o := flags("vectors=-")
	if err := tryMesh(t, filesOf(t, blobs(1, 5, 5)), o, nil, nil)[0].err; !strings.Contains(fmt.Sprint(err), "cannot be compared") {
		t.Error(err)
	}
}

// meshNode is how one node's call of Train went.
type meshNode struct {
	*learn.Result
	err      error
	mu       sync.Mutex
	warnings string
}

func (n *meshNode) train(ctx context.Context, place mesh.Place, job learn.Job) {
	job.Mesh.Place = place
	config.Sync.Set(job.Options, config.Gossip)
	n.Result, n.err = trainer.Train(ctx, run.Runtime{Threads: 1, Warn: func(message string) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.warnings += message + "\n"
	}}, job)
}

// tryMesh trains a node on each input. vary, if not nil, changes a rank's job.
func tryMesh(t testing.TB, inputs []ingest.Input, o flags, tap func([]byte), vary func(rank int, job *learn.Job)) []*meshNode {
	t.Helper()
	nodes := make([]*meshNode, len(inputs))
	var all sync.WaitGroup
	for rank, place := range mesh.InMemory(len(inputs), tap) {
		job := jobOf(t.Context(), inputs[rank], o)
		if vary != nil {
			vary(rank, &job)
		}
		nodes[rank] = new(meshNode)
		all.Go(func() { nodes[rank].train(t.Context(), place, job) })
	}
	all.Wait()
	return nodes
}

func trainMesh(t *testing.T, inputs []ingest.Input, o flags) []*meshNode {
	t.Helper()
	return allWell(t, tryMesh(t, inputs, o, nil, nil))
}

func allWell(t *testing.T, nodes []*meshNode) []*meshNode {
	t.Helper()
	for rank, n := range nodes {
		if n.err != nil {
			t.Fatalf("rank %d: %v", rank, n.err)
		}
	}
	return nodes
}

// blobs returns a table with so many rows of each of some classes, which lie apart but overlap.
func blobs(seed uint64, rows ...int) string {
	random := rand.New(rand.NewPCG(seed, 7))
	var text strings.Builder
	text.WriteString("label,x,y\n")
	for class, count := range rows {
		for range count {
			fmt.Fprintf(&text, "%c,%.4f,%.4f\n", 'a'+class, float64(4*(class%2))+random.NormFloat64(), float64(4*(class/2))+random.NormFloat64())
		}
	}
	return text.String()
}

func filesOf(t *testing.T, contents ...string) (inputs []ingest.Input) {
	t.Helper()
	for _, content := range contents {
		inputs = append(inputs, fromFiles(writeFile(t, "rows.csv", content)))
	}
	return inputs
}

func smallNet(epochs int) flags {
	return flags("layers=dense:8,tanh patience=0 bins=none").with("epochs=%d", epochs)
}

func TestAMeshResumesToTheSameModels(t *testing.T) {
	skipIfShort(t)
	inputs, o := filesOf(t, blobs(1, 200, 200), blobs(2, 300, 100), "label,x,y\n"), smallNet(400)
	o += " patience=4 rate=0.3 topology=ring target-accuracy=0.5 check-every=1000"
	want := trainMesh(t, inputs, o)
	epochs := want[0].Epochs
	stop := len(epochs) - 1
	if epochs[stop-1].Rate == 0.3 {
		t.Fatalf("the run must lower its rate before it is resumed; it has %+v", epochs)
	}
	folder := t.TempDir()
	o = o.with("checkpoint=%s epochs=%d", folder, stop)
	first := trainMesh(t, inputs, o)
	o += " resume epochs=400"
	for _, way := range []string{"resumed", "resumed when it had ended"} {
		for rank, got := range trainMesh(t, inputs, o) {
			wantSameModel(t, fmt.Sprint("rank ", rank, " ", way), got.Result, want[rank].Result)
			if len(got.Epochs) != len(epochs) || !reflect.DeepEqual(got.Mesh.Epochs[:stop], first[0].Mesh.Epochs) || *got.Mesh.Target.Rounds != *want[0].Mesh.Target.Rounds {
				t.Errorf("rank %d %s has the epochs %+v, after %+v", rank, way, got.Mesh.Epochs, first[0].Mesh.Epochs)
			}
		}
	}
	if _, err := score.LoadModel(t.Context(), filepath.Join(folder, "node1", "iteration-0002.covey")); err != nil {
		t.Error(err)
	}
	o += " rate=0.2"
	if nodes := tryMesh(t, inputs, o, nil, nil); !slices.ContainsFunc(nodes, func(n *meshNode) bool { return strings.Contains(fmt.Sprint(n.err), "other data or options") }) {
		t.Errorf("resuming at another rate gave %v", nodes[0].err)
	}
}

func TestCompressedAndLinearMeshesResumeToTheSameModels(t *testing.T) {
	skipIfShort(t)
	inputs := filesOf(t, blobs(1, 100), blobs(2, 0, 150), blobs(3, 0, 0, 100), blobs(4, 20, 20, 20))
	for _, o := range []flags{smallNet(4) + " compress", smallNet(4) + " compress update=plain", "epochs=4 l1=1 compress", "epochs=4"} {
		o += " topology=ring batch=16"
		want := trainMesh(t, inputs, o)
		folder := t.TempDir()
		o = o.with("checkpoint=%s", folder)
		trainMesh(t, inputs, o+" epochs=2")
		for rank, got := range trainMesh(t, inputs, o+" resume") {
			wantSameModel(t, fmt.Sprint("rank ", rank, " with ", o), got.Result, want[rank].Result)
		}
		m, err := score.LoadModel(t.Context(), filepath.Join(folder, "node1", "iteration-0002.covey"))
		if err != nil || m.Predictor.Type() != want[1].Model.Predictor.Type() {
			t.Errorf("with %s the checkpoint has another kind of model (%v)", o, err)
		}
	}
}

func TestANodeWithoutACheckpointResumesFromAnother(t *testing.T) {
	inputs, o := filesOf(t, blobs(1, 200), blobs(2, 0, 200)), smallNet(4)
	folder := t.TempDir()
	o = o.with("batch=8 checkpoint=%s validate=%s", folder, writeFile(t, "test.csv", blobs(9, 100, 100)))
	first := trainMesh(t, inputs, o)
	testenv.Must(t, os.RemoveAll(filepath.Join(folder, "node0")))
	o += " resume"
	n := trainMesh(t, inputs, o)[0]
	if !slices.Equal(network(n.Model).Parameters, network(first[1].Model).Parameters) || !strings.Contains(n.warnings, "goes on from the model of rank 1") {
		t.Errorf("rank 0 does not have the model of rank 1: %s", n.warnings)
	}
	o += " epochs=6"
	for rank, n := range trainMesh(t, inputs, o) {
		if *n.Validation.Accuracy < 0.9 || len(n.Epochs) != 6 || n.Epochs[3].Seconds != first[0].Epochs[3].Seconds {
			t.Errorf("rank %d has accuracy %g and the epochs %+v", rank, *n.Validation.Accuracy, n.Epochs)
		}
	}
}
