package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

const (
	trainTweets = "train/negative.txt train/positive.txt"
	testTweets  = "test/negative.txt test/positive.txt"
	tweetsNet   = trainTweets + " --label-from name --model mlp --vectors tweets.vectors"
)

func textSuite(s *session) {
	labels := s.splitTweets()
	if len(s.problems) > 0 {
		return
	}
	const train = "covey train " + trainTweets + " --label-from name"
	fixed := s.timed("%s --l2 5 --threads %d -o fixed.covey --json", train, s.threads)
	fastText := s.measure(job{
		command: fmt.Sprintf("fasttext supervised -input train.txt -output fasttext -wordNgrams 2 -thread %d -verbose 0", s.threads),
		runs:    s.slowRepeats, output: "fasttext.bin",
	})
	automatic := s.timed("%s --threads %d -o automatic.covey --json", train, s.threads)

	training := fastText.median(func(m measurement) float64 { return m.outputBegins })

	s.table("Program", "File to model", "Before writing", "Peak memory", "Model", "Accuracy")
	coveyRow := func(name, model string, r result) float64 {
		right := s.coveyScore(model, testTweets, "probability", accuracy, labels)
		s.row(name, seconds(r.seconds()), blank, megabytes(r.peak()), megabytes(s.size(model)), score(right))
		return right
	}
	coveyRow("Covey, `--l2 5`", "fixed.covey", fixed)
	automaticAccuracy := coveyRow("Covey, no flags", "automatic.covey", automatic)
	s.row("fastText with bigrams", seconds(fastText.seconds()), seconds(training), megabytes(fastText.peak()), megabytes(s.size("fasttext.bin")), score(s.fastTextAccuracy(fastText, labels)))

	s.atLeast("Accuracy with defaults", automaticAccuracy, 0.81, score)
	s.atLeast("Speed at a fixed penalty, against fastText", fastText.seconds()/fixed.seconds(), 5, times)
	s.atLeast("Speed with the automatic search, against fastText", fastText.seconds()/automatic.seconds(), 2, times)
	s.below("Model size with defaults", s.size("automatic.covey"), 10e6, megabytes)
}

// splitTweets writes the files of both programs, and returns the labels of the test rows.
func (s *session) splitTweets() (labels []float64) {
	var labelled, unlabelled []string
	for label, class := range []string{"negative", "positive"} {
		train, test := splitFifths(s.readLines("data/sentiment140/"+class+".txt"), false)
		s.writeLines("train/"+class+".txt", train)
		s.writeLines("test/"+class+".txt", test)
		for _, tweet := range train {
			labelled = append(labelled, "__label__"+class+" "+forFastText(tweet))
		}
		for _, tweet := range test {
			unlabelled, labels = append(unlabelled, forFastText(tweet)), append(labels, float64(label))
		}
	}
	swap := func(i, j int) { labelled[i], labelled[j] = labelled[j], labelled[i] }
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(labelled), swap)
	s.writeLines("train.txt", labelled)
	s.writeLines("test.txt", unlabelled)
	return labels
}

var punctuation = regexp.MustCompile(`[.!?,'"/():;]`)

func forFastText(text string) string {
	return strings.Join(strings.Fields(punctuation.ReplaceAllString(strings.ToLower(text), " $0 ")), " ")
}

func (s *session) fastTextAccuracy(trained result, labels []float64) float64 {
	if trained.failed() {
		return unknown
	}
	predicted := s.unlisted("fasttext predict fasttext.bin test.txt")
	if predicted.failed() {
		return unknown
	}
	var predictions []float64
	for line := range strings.Lines(string(predicted[0].stdout)) {
		predictions = append(predictions, oneIf(strings.TrimSpace(line) == "__label__positive"))
	}
	return s.figure(meanScore(accuracy, labels, predictions))
}
