package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/covey-ml/covey/internal/algo/metric"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/config/configtest"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/learn"
	"github.com/covey-ml/covey/internal/learn/trainer"
	"github.com/covey-ml/covey/internal/plan/radio"
	chart "github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
)

// The experiment of Sato, Satoh and Sugimura, whose own layout and rate are not known.
const (
	meshRate, meshEpochs = 0.01, 100
	meshGoal             = 0.8 // the accuracy to which time is taken
	meshPathLoss         = 5   // of the plans that are trained
)

var (
	meshLayout     = []radio.Point{{X: 15, Y: 40}, {X: 55, Y: 165}, {X: 85, Y: 90}, {X: 125, Y: 25}, {X: 150, Y: 130}, {X: 190, Y: 70}}
	meshPathLosses = []float64{3, 4, 5, 6}
	// publishedAccuracy is after 100 epochs, by radioTargets.
	publishedAccuracy = []float64{0.841, 0.833, 0.821}
)

// meshRun is the training for one target of λ.
type meshRun struct {
	plan    *radio.Plan
	samples []meshSample // by rising rounds
	// These are as of the last epoch.
	epochs                     int
	lambda, accuracy, distance float64
}

func meshSuite(s *session) {
	if !s.linkFashion() {
		return
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(s.threads))
	var runs []meshRun
	for i, target := range radioTargets {
		run, err := s.trainMesh(target, publishedAccuracy[i])
		if !s.ok(err) {
			return
		}
		runs = append(runs, run)
	}
	s.table("Target", "λ", "Accuracy", "Epochs", "Published, after 100 epochs", "Distance between models", fmt.Sprintf("Rounds to %g", meshGoal), "Their compute")
	for i, run := range runs {
		goal := run.atGoal()
		s.row(run.plan.Target, format("%.4f", run.lambda), format("%.4f", run.accuracy), run.epochs,
			publishedAccuracy[i], format("%.4f", run.distance), grouped(goal.rounds), seconds(goal.compute))
		what := fmt.Sprintf("Accuracy at target %g within %d epochs", run.plan.Target, meshEpochs)
		s.atLeast(what, run.accuracy, publishedAccuracy[i], score)
	}
	s.compareTimes(runs)
	path := filepath.Join(s.work, "mesh-curves.svg")
	if s.ok(drawMeshCurves(path, runs)) {
		log.Print("the mesh's curves are in ", path)
	}
}

func (s *session) compareTimes(runs []meshRun) {
	const publishedGain, publishedMiddleGain = 8.0, 3.9
	s.table("Path loss", "Target 0.1", "Target 0.3", "Target 0.8", "0.8 sooner than 0.1", "Published", "0.8 sooner than 0.3", "Published")
	for _, pathLoss := range meshPathLosses {
		var minutes []float64
		for _, run := range runs {
			minutes = append(minutes, run.atGoal().minutes(run.roundSeconds(pathLoss)))
		}
		gain, published := minutes[0]/minutes[2], []float64{unknown, unknown}
		if pathLoss == meshPathLoss {
			published = []float64{publishedGain, publishedMiddleGain}
			s.atLeast(fmt.Sprintf("Accuracy %g sooner at target 0.8 than at 0.1, at path loss %g", meshGoal, pathLoss), gain, publishedGain, times)
		}
		s.row(pathLoss, format("%.1f", minutes[0]), format("%.1f", minutes[1]), format("%.1f", minutes[2]),
			times(gain), format("%.1f×", published[0]), times(minutes[1]/minutes[2]), format("%.1f×", published[1]))
	}
}

// planMesh writes plan.json for a target.
func (s *session) planMesh(target float64) (*radio.Plan, error) {
	network := &radio.Network{Names: []string{"0", "1", "2", "3", "4", "5"}, Positions: meshLayout, Channel: radio.DefaultChannel}
	network.Channel.PathLoss = meshPathLoss
	plan, err := network.Plan(s.ctx, radio.Goal{Lambda: target, ModelBits: radio.DefaultModelBits})
	if err != nil {
		return nil, err
	}
	return plan, vfs.Write(s.ctx, s.path("plan.json"), plan.Write)
}

// trainMesh plans for a target, and trains by the plan's file until an epoch ends at an accuracy.
func (s *session) trainMesh(target, accuracy float64) (run meshRun, err error) {
	if run.plan, err = s.planMesh(target); err != nil {
		return run, err
	}
	ctx, stop := context.WithCancelCause(s.ctx)
	defer stop(nil)
	reached := errors.New("the accuracy is reached")
	plan := run.plan
	var nodes sync.WaitGroup
	for _, place := range mesh.InMemory(len(meshLayout), nil) {
		nodes.Go(func() {
			err := s.trainMeshNode(ctx, plan, place, func(soFar meshRun) {
				log.Printf("target %g, epoch %d: accuracy %.4f", target, soFar.epochs, soFar.accuracy)
				run = soFar
				if run.accuracy >= accuracy {
					stop(reached)
				}
			})
			if err != nil {
				stop(err)
			}
		})
	}
	nodes.Wait()
	if errors.Is(context.Cause(ctx), reached) {
		return run, nil
	}
	return run, context.Cause(ctx)
}

// trainMeshNode trains one node in this process. Rank 0 calls afterEpoch.
func (s *session) trainMeshNode(ctx context.Context, plan *radio.Plan, place mesh.Place, afterEpoch func(meshRun)) error {
	o := configtest.Train(fmt.Sprintf("model=cnn epochs=%d batch=1 rate=%v momentum=0 patience=0 "+
		"sync=gossip update=plain target-accuracy=%v",
		meshEpochs, meshRate, meshGoal))
	config.Validate.Set(o, []string{s.path(fashionTest)})
	config.Radio.Set(o, s.path("plan.json"))
	training := learn.Job{Options: o, Mesh: learn.Mesh{Place: place, Air: plan.Air()}}
	if place.Rank == 0 {
		training.Mesh.Watch = func(r *learn.MeshResult) {
			last := r.Epochs[len(r.Epochs)-1]
			run := meshRun{plan: plan, epochs: last.Epoch, lambda: r.Lambda, accuracy: *last.Accuracy, distance: *last.Distance}
			for _, p := range slices.Concat(r.Checks, r.Epochs) {
				rounds := float64(p.Rounds)
				run.samples = append(run.samples, meshSample{rounds, p.Elapsed - rounds*plan.Seconds, *p.Accuracy})
			}
			slices.SortFunc(run.samples, func(a, b meshSample) int { return cmp.Compare(a.rounds, b.rounds) })
			afterEpoch(run)
		}
	}
	training.Input = ingest.Input{Paths: []string{s.path(fashionTrain)}, Shared: true}
	_, err := trainer.Train(ctx, run.Runtime{Threads: 1}, training)
	return err
}

// roundSeconds returns the air time of the run's links at a path loss.
func (r meshRun) roundSeconds(pathLoss float64) float64 {
	plan, channel := *r.plan, *r.plan.Channel
	plan.Rates, channel.PathLoss = nil, pathLoss
	for sender, from := range plan.Positions {
		farthest := 0.0
		for _, listener := range plan.Graph().Listeners(sender) {
			farthest = max(farthest, math.Hypot(plan.Positions[listener].X-from.X, plan.Positions[listener].Y-from.Y))
		}
		plan.Rates = append(plan.Rates, channel.Capacity(farthest))
	}
	return plan.AirTime(plan.ModelBits)
}

// meshSample is a point of a run, without its air time.
type meshSample struct{ rounds, compute, accuracy float64 }

func (m meshSample) minutes(roundSeconds float64) float64 {
	return (m.compute + m.rounds*roundSeconds) / 60
}

func (r meshRun) atGoal() meshSample {
	for _, m := range r.samples {
		if m.accuracy >= meshGoal {
			return m
		}
	}
	return meshSample{unknown, unknown, unknown}
}

// drawMeshCurves draws accuracy from 0.5 up against time, with a panel for each path loss.
func drawMeshCurves(path string, runs []meshRun) error {
	const width, height = 510, 420 // of a panel
	svg := new(bytes.Buffer)
	fmt.Fprintf(svg, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\">\n", 2*width, 2*height)
	for i, pathLoss := range meshPathLosses {
		var curves []chart.Curve
		for _, run := range runs {
			curve := chart.Curve{Name: fmt.Sprint("target λ ", run.plan.Target)}
			for _, m := range run.samples {
				if m.accuracy >= 0.5 {
					curve.Points = append(curve.Points, metric.Point{X: m.minutes(run.roundSeconds(pathLoss)), Y: m.accuracy})
				}
			}
			curves = append(curves, curve)
		}
		panel := chart.Curves(fmt.Sprint("Path loss ", pathLoss), "Compute and air time, minutes", "Mean test accuracy", meshGoal, curves)
		fmt.Fprintf(svg, "<g transform=\"translate(%d %d)\">\n", i%2*width, i/2*height)
		if err := panel.Write(svg, path); err != nil {
			return err
		}
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return os.WriteFile(path, svg.Bytes(), 0o644)
}
