package main

import (
	"fmt"
)

func downpourOn(workers int) string {
	return fmt.Sprintf("--sync downpour --engine local --workers %d --threads 1", workers)
}

func downpourSuite(s *session) {
	if !s.linkFashion() {
		return
	}
	s.downpourSpeed()
	s.downpourAccuracy()
	s.downpourOnMany()
	s.downpourScaling()
}

func (s *session) downpourOnMany() {
	const train = "covey train " + fashionTrain + " --model cnn -o net.covey --json "
	s.table("Run on", "Epoch kept", "Test accuracy")
	accuracy := func(name, flags string) float64 {
		trained := s.once("%s", train+flags)
		x := s.netAccuracy(trained, fashionTest)
		s.row(name, grouped(s.number(trained, "iterations")), score(x))
		return x
	}
	alone := accuracy("One machine", fmt.Sprint("--threads ", s.threads))
	for _, workers := range []int{8, 16} {
		name := fmt.Sprintf("%d workers", workers)
		s.atMost("Accuracy lost to Downpour on Fashion-MNIST, on "+name, alone-accuracy(name, downpourOn(workers)), 0.01, score)
	}
}

func (s *session) downpourSpeed() {
	const train, runs = "covey train " + fashionTrain + " --model cnn --epochs 2 --patience 0 -o net.covey --json ", 2
	results := s.interleave(
		job{command: train + "--threads 1", runs: runs, cores: 1},
		job{command: train + downpourOn(1), runs: runs, cores: 1},
		job{command: train + downpourOn(2), runs: runs},
	)
	s.table("Run on", "Training", "Whole command", "Speed of training", "Speed of the command")
	training := func(i int) float64 { return s.number(results[i], "solve_seconds") }
	for i, way := range []string{"1 thread, without Downpour", "1 worker", "2 workers"} {
		s.row(way, seconds(training(i)), seconds(results[i].seconds()), times(training(1)/training(i)), times(results[1].seconds()/results[i].seconds()))
	}
	s.atLeast("Speed of Downpour's training on 2 one-thread workers against 1", training(1)/training(2), 1.6, times)
}

func (s *session) downpourAccuracy() {
	s.splitTweets()
	s.table("Task", "One machine", "Its test accuracy", "Downpour on 4 workers", "Its test accuracy")
	for _, task := range []struct{ title, embed, train, test string }{
		{"Fashion-MNIST", "", fashionTrain + " --model cnn", fashionTest},
		{"the sentiment pipeline", trainTweets, tweetsNet, testTweets},
	} {
		var took, accuracies [2]float64
		for i, where := range []string{fmt.Sprint("--threads ", s.threads), downpourOn(4)} {
			if task.embed != "" {
				took[i] = s.once("covey embed %s %s -o tweets.vectors", task.embed, where).seconds()
			}
			trained := s.once("covey train %s %s -o net.covey", task.train, where)
			took[i], accuracies[i] = took[i]+trained.seconds(), s.netAccuracy(trained, task.test)
		}
		s.row(task.title, seconds(took[0]), score(accuracies[0]), seconds(took[1]), score(accuracies[1]))
		s.atMost("Accuracy lost to Downpour on "+task.title, accuracies[0]-accuracies[1], 0.01, score)
	}
}

func (s *session) downpourScaling() {
	const train = "covey train " + fashionTest + " --model cnn --epochs 4 --patience 0 -o net.covey --json "
	s.table("Workers", "Training", "Error", "Mean staleness", "Max staleness", "Sent an epoch, by all")
	for _, workers := range rankCounts {
		trained := s.once("%s", train+downpourOn(workers))
		sync := func(key string) float64 { return s.number(trained, "sync."+key) }
		s.row(workers, seconds(s.number(trained, "solve_seconds")), percent(1-s.netAccuracy(trained, fashionTrain)),
			format("%.1f", sync("mean_staleness")), grouped(sync("max_staleness")), megabytes(sync("bytes_moved")/sync("epochs")))
	}
}
