package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// Quality is worked out here from what each program writes, with none of Covey's code.

// rowScore is the score of one prediction. Labels of two classes are 1 and 0.
type rowScore func(label, prediction float64) float64

func logLoss(label, probability float64) float64 {
	if label > 0 {
		return -math.Log(probability)
	}
	return -math.Log1p(-probability)
}

func accuracy(label, probability float64) float64 { return oneIf(label > 0 == (probability >= 0.5)) }

func poissonDeviance(count, mean float64) float64 {
	if count == 0 {
		return 2 * mean
	}
	return 2 * (count*math.Log(count/mean) - count + mean)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func meanScore(score rowScore, labels, predictions []float64) (float64, error) {
	if len(labels) != len(predictions) || len(labels) == 0 {
		return 0, fmt.Errorf("there are %d predictions for %d labels", len(predictions), len(labels))
	}
	sum := 0.0
	for i, label := range labels {
		sum += score(label, predictions[i])
	}
	if math.IsNaN(sum) {
		return 0, errors.New("a prediction is out of range")
	}
	return sum / float64(len(labels)), nil
}

// labelColumn says where a text file has its labels. Nothing before them may be quoted.
type labelColumn struct {
	separator string
	index     int
	header    bool
	positive  string // empty for numbers, which are taken as they are
}

var (
	clickLabels  = labelColumn{separator: "\t", header: true}
	sparseLabels = labelColumn{separator: " ", positive: "1"}
)

func (s *session) labels(name string, column labelColumn) []float64 {
	var labels []float64
	header := column.header
	s.ok(eachLine(s.path(name), func(line string) error {
		cells := strings.SplitN(line, column.separator, column.index+2)
		switch {
		case header:
			header = false
			return nil
		case len(cells) <= column.index:
			return errors.New("there is no label")
		}
		cell := strings.TrimPrefix(strings.TrimSpace(cells[column.index]), "+")
		if column.positive != "" {
			labels = append(labels, oneIf(cell == column.positive))
			return nil
		}
		label, err := strconv.ParseFloat(cell, 64)
		labels = append(labels, label)
		return err
	}))
	return labels
}

// csvColumns returns two columns of a CSV file: its first, and the numbers of the one named.
func csvColumns(path, name string) (first []string, numbers []float64, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	records, err := csv.NewReader(f).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	if len(records) == 0 || !slices.Contains(records[0], name) {
		return nil, nil, fmt.Errorf("%s has no column %q", path, name)
	}
	column := slices.Index(records[0], name)
	for _, record := range records[1:] {
		x, err := strconv.ParseFloat(record[column], 64)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}
		first, numbers = append(first, record[0]), append(numbers, x)
	}
	return first, numbers, nil
}

// coveyScore returns the mean score of a column of what `covey predict` writes.
func (s *session) coveyScore(model, data, column string, score rowScore, labels []float64) float64 {
	if math.IsNaN(s.size(model)) || s.unlisted("covey predict %s %s -o predictions.csv", model, data).failed() {
		return unknown
	}
	_, predictions, err := csvColumns(s.path("predictions.csv"), column)
	if !s.ok(err) {
		return unknown
	}
	return s.figure(meanScore(score, labels, predictions))
}

func (s *session) coveyLogLoss(model, data string, column labelColumn) float64 {
	return s.coveyScore(model, data, "probability", logLoss, s.labels(data, column))
}

// coveyObjective returns the sum of the log losses and the L1 penalty, which spares the intercept.
func (s *session) coveyObjective(model, data string, column labelColumn, l1 float64) float64 {
	labels := s.labels(data, column)
	objective := s.coveyScore(model, data, "probability", logLoss, labels) * float64(len(labels))
	if math.IsNaN(objective) || s.unlisted("covey export %s --format csv -o weights.csv", model).failed() {
		return unknown
	}
	features, weights, err := csvColumns(s.path("weights.csv"), "weight")
	for i, weight := range weights {
		if features[i] != "(intercept)" {
			objective += l1 * math.Abs(weight)
		}
	}
	return s.figure(objective, err)
}
