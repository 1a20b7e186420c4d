package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

const positiveLabel = "__label__positive"

func textSuite(s *session) {
	labels := s.splitTweets()
	if len(s.problems) > 0 {
		return
	}
	const train = "covey train train/negative.txt train/positive.txt --label-from name"
	fixed := s.timed("%s --l2 5 --threads %d -o fixed.covey --json", train, s.threads)
	fastText := s.measure(job{
		command: fmt.Sprintf("fasttext supervised -input train.txt -output fasttext -wordNgrams 2 -thread %d -verbose 0", s.threads),
		runs:    s.slowRepeats, output: "fasttext.bin",
	})
	automatic := s.timed("%s --threads %d -o automatic.covey --json", train, s.threads)

	const test = "test/negative.txt test/positive.txt"
	fixedAccuracy := s.coveyScore("fixed.covey", test, "probability", accuracy, labels)
	automaticAccuracy := s.coveyScore("automatic.covey", test, "probability", accuracy, labels)
	training := fastText.median(func(m measurement) float64 { return m.outputBegins })

	s.paragraph("Tweets from sentiment140 (Go, Bhayani, Huang); every fifth, %s in all, is kept for testing.\n"+
		"Covey reads them as they are. fastText is given them shuffled, in lower case and with punctuation set apart.",
		grouped(float64(len(labels))))
	s.table("Program", "File to model", "Before writing", "Peak memory", "Model", "Accuracy")
	s.row("Covey, `--l2 5`", seconds(fixed.seconds()), blank, megabytes(fixed.peak()), megabytes(s.size("fixed.covey")), score(fixedAccuracy))
	s.row("Covey, automatic penalty", seconds(automatic.seconds()), blank, megabytes(automatic.peak()), megabytes(s.size("automatic.covey")), score(automaticAccuracy))
	s.row("fastText with bigrams", seconds(fastText.seconds()), seconds(training), megabytes(fastText.peak()), megabytes(s.size("fasttext.bin")), score(s.fastTextAccuracy(fastText, labels)))
	s.paragraph("Against fastText's time before it writes its model, Covey's speed is %s at a fixed penalty and %s with the search.",
		times(training/fixed.seconds()), times(training/automatic.seconds()))

	s.atLeast("Accuracy with defaults", automaticAccuracy, 0.8, score)
	s.atLeast("Speed at a fixed penalty, against fastText", fastText.seconds()/fixed.seconds(), 5, times)
	s.atLeast("Speed with the automatic search, against fastText", fastText.seconds()/automatic.seconds(), 1, times)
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
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(labelled), func(i, j int) { labelled[i], labelled[j] = labelled[j], labelled[i] })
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
		predictions = append(predictions, oneIf(strings.TrimSpace(line) == positiveLabel))
	}
	return s.figure(meanScore(accuracy, labels, predictions))
}
