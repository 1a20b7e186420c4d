package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
)

// unlikeNodes hold a fifth each of rows that are sorted by class.
const unlikeNodes = 5

func unlikeSuite(s *session) {
	if !s.linkFashion() {
		return
	}
	const images = "sorted-images-idx3-ubyte"
	s.sortImages(images, 1000)
	table := s.sortLines("data/tables/letter/train.csv.gz", "letter.csv", 1)
	text := s.sortLines("data/texts/questions/train.txt.gz", "questions.txt", 0)
	const tableTest, textTest = "data/tables/letter/test.csv.gz", "data/texts/questions/test.txt.gz"
	s.table("Data", "Flags", "One machine", "Full mesh", "Ring", "Ring, `--update plain`")
	for _, c := range []struct{ name, train, test, flags string }{
		{"Fashion-MNIST", images, fashionTest, "--layers 32,relu --epochs 10"},
		{"Fashion-MNIST", images, fashionTest, "--layers 32,relu"},
		{"Fashion-MNIST", images, fashionTest, "--model cnn"},
		{"Fashion-MNIST", images, fashionTest, "--l2 100"},
		{"letter", table, tableTest, "--label y --layers 64,relu --epochs 30"},
		{"letter", table, tableTest, "--label y --l2 1"},
		{"questions", text, textTest, "--model mlp --epochs 60"},
		{"questions", text, textTest, "--loss softmax --l2 1"},
	} {
		train := fmt.Sprintf("covey train %s %s -o net.covey", c.train, c.flags)
		alone := s.netAccuracy(s.once("%s", train), c.test)
		onMesh := func(flags string) float64 {
			return s.worstNode(s.once("%s %s --topology %s", train, gossipOn(unlikeNodes), flags), unlikeNodes, c.test)
		}
		full, ring, plain := onMesh("full"), onMesh("ring"), unknown
		if strings.Contains(c.flags, "--epochs") {
			plain = onMesh("ring --update plain")
		}
		s.row(c.name, "`"+c.flags+"`", score(alone), score(full), score(ring), score(plain))
		if c.train == images {
			s.atMost("Accuracy lost on a full mesh, with `"+c.flags+"`", alone-full, 0.03, score)
			s.atMost("Accuracy lost on a ring, with `"+c.flags+"`", alone-ring, 0.06, score)
		}
	}
	s.table("Run", "Gbit to accuracy 0.8", "Compressed", "Fewer", "Final accuracy", "Compressed")
	small := images + " --layers 32,relu --topology "
	s.compareCompressed("Five unlike nodes, full mesh", small+"full", unlikeNodes)
	s.compareCompressed("Five unlike nodes, ring", small+"ring", unlikeNodes)
	if _, err := s.planMesh(0.8); s.ok(err) {
		const arguments = fashionTrain + " --model cnn --epochs 12 --radio plan.json"
		s.compareCompressed("The radio mesh at target 0.8", arguments, len(meshLayout))
	}
}

func gossipOn(nodes int) string {
	return fmt.Sprintf("--sync gossip --engine local --workers %d --threads 1 --json", nodes)
}

// worstNode returns the least accuracy of the models that the nodes saved.
func (s *session) worstNode(trained result, nodes int, test string) float64 {
	if trained.failed() {
		return unknown
	}
	worst := 1.0
	for rank := range nodes {
		worst = min(worst, s.number(s.unlisted("covey eval net.node%d.covey %s --json", rank, test), "accuracy"))
	}
	return worst
}

func (s *session) compareCompressed(name, arguments string, nodes int) {
	var bits, accuracy [2]float64
	for i, flag := range []string{"", " --compress"} {
		trained := s.once("covey train %s --validate %s --target-accuracy %v -o net.covey %s%s",
			arguments, fashionTest, meshGoal, gossipOn(nodes), flag)
		bits[i], accuracy[i] = s.number(trained, "mesh.target.bits"), s.worstNode(trained, nodes, fashionTest)
	}
	s.row(name, format("%.3f", bits[0]/1e9), format("%.3f", bits[1]/1e9), times(bits[0]/bits[1]),
		score(accuracy[0]), score(accuracy[1]))
	s.atLeast(name+": fewer bits with `--compress`", bits[0]/bits[1], 8, times)
	s.atMost(name+": accuracy lost to `--compress`", accuracy[0]-accuracy[1], 0.01, score)
}

// sortImages writes the first so many training images of each class, class by class.
func (s *session) sortImages(name string, each int) {
	const classes, side = 10, 28
	labelsName := strings.Replace(name, "images-idx3", "labels-idx1", 1)
	const imagesHeader, labelsHeader = 16, 8
	pixels, labels := s.gunzip(fashionTrain), s.gunzip("fashion/train-labels-idx1-ubyte.gz")
	if len(pixels) < imagesHeader || len(labels) < labelsHeader {
		return
	}
	sortedPixels, sortedLabels := slices.Clone(pixels[:imagesHeader]), slices.Clone(labels[:labelsHeader])
	for class := range classes {
		for i, label := range labels[labelsHeader:] {
			if int(label) == class && len(sortedLabels) < labelsHeader+(class+1)*each {
				sortedPixels = append(sortedPixels, pixels[imagesHeader+i*side*side:][:side*side]...)
				sortedLabels = append(sortedLabels, label)
			}
		}
	}
	for path, content := range map[string][]byte{name: sortedPixels, labelsName: sortedLabels} {
		binary.BigEndian.PutUint32(content[4:], uint32(classes*each))
		s.ok(os.WriteFile(s.path(path), content, 0o644))
	}
}

// sortLines sorts those after the header by the label with which they start, and returns the new file's name.
func (s *session) sortLines(from, to string, header int) string {
	lines := strings.Split(strings.TrimSuffix(string(s.gunzip(from)), "\n"), "\n")
	label := func(line string) string { return line[:strings.IndexAny(line+" ", " ,")] }
	slices.SortStableFunc(lines[header:], func(a, b string) int { return strings.Compare(label(a), label(b)) })
	s.writeLines(to, lines)
	return to
}
