package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// textSet is a folder of fastText lines.
type textSet struct {
	name     string
	tests    []string
	chars    string // for the character SVM
	fastText string // its features
}

var textSets = []textSet{
	{"banking", []string{"test", "typos"}, "2-4", "-wordNgrams 2"},
	{"questions", []string{"test"}, "2-4", "-wordNgrams 2"},
	{"finnish", []string{"test"}, "2-4", "-wordNgrams 2"},
	{"korean", []string{"test"}, "2-4", "-wordNgrams 2"},
	{"german-news", []string{"test"}, "2-4", "-wordNgrams 2"},
	{"languages", []string{"test", "two-words"}, "1-3", "-minn 2 -maxn 4 -dim 16"},
}

func topicsSuite(s *session) {
	s.table("Set", "Covey", "Word SVM", "Character SVM", "fastText", "Covey's CPU", "Character SVM's CPU", "Model")
	var leads []float64
	for _, set := range textSets {
		leads = append(leads, s.compareOnTexts(set)...)
	}
	mean := 0.0
	for _, lead := range leads {
		mean += lead / float64(len(leads))
	}
	s.atLeast("Accuracy less the best peer's, on average", mean, 0, score)
}

// unpackTexts writes a file of a set as it is, and as fastText needs it. It returns the first one's name.
func (s *session) unpackTexts(set, part string) string {
	name := set + "-" + part + ".txt"
	text := s.gunzip("data/texts/" + set + "/" + part + ".txt.gz")
	if text == nil {
		return name
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	s.writeLines(name, lines)
	for i, line := range lines {
		words := strings.LastIndex(line, "__label__")
		words += strings.IndexByte(line[words:]+" ", ' ')
		lines[i] = line[:words] + " " + forFastText(line[words:])
	}
	s.writeLines("split-"+name, lines)
	return name
}

// compareOnTexts returns Covey's lead over the best peer on each test file.
func (s *session) compareOnTexts(set textSet) (leads []float64) {
	train, tests := s.unpackTexts(set.name, "train"), []string{}
	for _, test := range set.tests {
		tests = append(tests, s.unpackTexts(set.name, test))
	}
	files := train + " " + strings.Join(tests, " ")
	ours := s.timed("covey train %s --threads %d -o texts.covey", train, s.threads)
	words, chars := s.once("peer_text.py svm words %s", files), s.once("peer_text.py svm %s %s", set.chars, files)
	fastText := s.trainFastText("split-"+train, "-epoch 25 -lr 1 -bucket 200000 "+set.fastText)
	for i, test := range tests {
		key := fmt.Sprint("accuracy_", i)
		right := s.number(s.unlisted("covey eval texts.covey %s --json", test), "accuracy")
		peers := []float64{s.number(words, key), s.number(chars, key), s.fastTextPrecision(fastText, "split-"+test)}
		name := set.name
		costs := []any{seconds(cpuSeconds(ours)), seconds(s.number(chars, "cpu_seconds")), megabytes(s.size("texts.covey"))}
		if i > 0 {
			name, costs = set.name+", "+set.tests[i], []any{blank, blank, blank}
		}
		s.row(append([]any{name, score(right), score(peers[0]), score(peers[1]), score(peers[2])}, costs...)...)
		leads = append(leads, right-slices.Max(peers))
		s.atLeast("Accuracy less the best peer's: "+name, leads[i], -0.015, score)
	}
	s.atLeast("Speed in CPU time against the character SVM: "+set.name,
		s.number(chars, "cpu_seconds")/cpuSeconds(ours), 3, times)
	s.below("Model size: "+set.name, s.size("texts.covey"), 20e6, megabytes)
	return leads
}

func (s *session) trainFastText(data, flags string) result {
	return s.once("fasttext supervised -input %s -output fasttext -thread %d -verbose 0 %s", data, s.threads, flags)
}

// fastTextPrecision returns the precision at 1 of the model that fastText has last trained.
func (s *session) fastTextPrecision(trained result, test string) float64 {
	if trained.failed() {
		return unknown
	}
	tested := s.unlisted("fasttext test fasttext.bin %s", test)
	if tested.failed() {
		return unknown
	}
	_, rest, _ := strings.Cut(string(tested[0].stdout), "P@1\t")
	figure, _, _ := strings.Cut(rest, "\n")
	return s.figure(strconv.ParseFloat(figure, 64))
}

// labelsSuite has several labels a row, and many classes.
func labelsSuite(s *session) {
	s.table("Data", "Program", "CPU", "Peak memory", "Model", "Precision at 1")
	compare := func(name, train, test, split, key, flags string) (ours, theirs result, precision float64) {
		ours = s.once("covey train %s --threads %d -o labels.covey", train, s.threads)
		precision = s.number(s.unlisted("covey eval labels.covey %s --json", test), key)
		s.row(name, "Covey", seconds(cpuSeconds(ours)), megabytes(ours.peak()),
			megabytes(s.size("labels.covey")), score(precision))
		theirs = s.trainFastText(split+train, flags)
		s.row(name, "fastText, `"+flags+"`", seconds(cpuSeconds(theirs)), megabytes(theirs.peak()),
			megabytes(s.size("fasttext.bin")), score(s.fastTextPrecision(theirs, split+test)))
		return ours, theirs, precision
	}
	_, _, precision := compare("emotions", s.unpackTexts("emotions", "train"), s.unpackTexts("emotions", "test"),
		"split-", "precision_at_1", "-epoch 5")
	s.atLeast("Precision at 1 on emotions", precision, 0.6, score)

	titles := syntheticTitles(2000, 24_000)
	s.writeLines("titles-train.txt", titles[:20_000])
	s.writeLines("titles-test.txt", titles[20_000:])
	ours, theirs, _ := compare("2,000 classes", "titles-train.txt", "titles-test.txt", "", "accuracy", "-epoch 25 -lr 1")
	s.below("Peak memory with 2,000 classes", ours.peak(), 1<<30, megabytes)
	s.atLeast("Speed in CPU time with 2,000 classes, against fastText", cpuSeconds(theirs)/cpuSeconds(ours), 1, times)
}

// syntheticTitles have one to three of their class's eight words among three to six common ones.
func syntheticTitles(classes, rows int) (lines []string) {
	const vocabulary, ownWords = 25_000, 8
	random := rand.New(rand.NewPCG(1, 1))
	words := make([]string, vocabulary)
	for i := range words {
		for range 2 + random.IntN(3) {
			words[i] += string([]byte{"bcdfghklmnprstvz"[random.IntN(16)], "aeiou"[random.IntN(5)]})
		}
	}
	own, common := random.Perm(vocabulary), rand.NewZipf(random, 1.05, 1, vocabulary-1)
	for row := range rows {
		class, title := row%classes, []string{}
		for range 1 + random.IntN(3) {
			title = append(title, words[own[class*ownWords+random.IntN(ownWords)]])
		}
		for range 3 + random.IntN(4) {
			title = slices.Insert(title, random.IntN(len(title)+1), words[common.Uint64()])
		}
		lines = append(lines, fmt.Sprintf("__label__c%d %s", class, strings.Join(title, " ")))
	}
	return lines
}

// searchSuite looks for banking's test texts among its training texts.
func searchSuite(s *session) {
	const epochs = 5
	train := s.unpackTexts("banking", "train")
	s.table("Queries", "Covey", "Covey, `--chars 3-5`", "The mean of gensim's vectors")
	s.once("covey embed %s --threads 1 -o plain.vectors", train)
	s.once("covey embed %s --chars 3-5 --threads 1 -o chars.vectors", train)
	for _, part := range []string{"test", "typos"} {
		test := s.unpackTexts("banking", part)
		search := func(vectors string) float64 {
			s.unlisted("covey predict %s %s -o documents.csv", vectors, train)
			s.unlisted("covey predict %s %s -o queries.csv", vectors, test)
			return s.number(s.unlisted("peer_text.py search-files %s %s documents.csv queries.csv", train, test), "same_class")
		}
		ours := search("plain.vectors")
		theirs := s.number(s.once("peer_text.py search-gensim %s %s %d", train, test, epochs), "same_class")
		withChars := search("chars.vectors")
		s.row(part, score(ours), score(withChars), score(theirs))
		if part == "typos" {
			part, ours = "typos, with `--chars`", withChars
		}
		s.atLeast("Searches that find the same class, less gensim's: "+part, ours-theirs, 0, score)
	}
}
