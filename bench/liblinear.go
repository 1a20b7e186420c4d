package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// readLiblinearModel returns the weights for the class 1 of a two-class model without a bias.
// Feature i has weights[i-1].
func readLiblinearModel(path string) ([]float64, error) {
	var weights []float64
	header, inWeights := map[string]string{}, false
	err := eachLine(path, func(line string) error {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !inWeights {
			header[key], inWeights = value, key == "w"
			return nil
		}
		weight, err := strconv.ParseFloat(key, 64)
		if !strings.HasPrefix(header["label"], "1 ") { // the weights are for the label listed first
			weight = -weight
		}
		weights = append(weights, weight)
		return err
	})
	if err == nil && (header["nr_class"] != "2" || header["bias"] != "-1" || header["nr_feature"] != strconv.Itoa(len(weights))) {
		err = fmt.Errorf("%s is not a whole LIBLINEAR model of two classes without a bias", path)
	}
	return weights, err
}

// sparseLogLoss returns the sum of the log losses on a LIBSVM file, and its count of rows.
func sparseLogLoss(weights []float64, path string) (sum, rows float64, err error) {
	err = eachLine(path, func(line string) error {
		label, features, _ := strings.Cut(line, " ")
		margin := 0.0
		for feature := range strings.FieldsSeq(features) {
			name, amount, _ := strings.Cut(feature, ":")
			id, idErr := strconv.Atoi(name)
			value, valueErr := strconv.ParseFloat(amount, 64)
			if errors.Join(idErr, valueErr) != nil || id < 1 {
				return fmt.Errorf("%q is not a feature", feature)
			}
			if id <= len(weights) {
				margin += weights[id-1] * value
			}
		}
		if strings.TrimPrefix(label, "+") != "1" {
			margin = -margin
		}
		sum += max(-margin, 0) + math.Log1p(math.Exp(-math.Abs(margin)))
		rows++
		return nil
	})
	return sum, rows, err
}

// liblinearScores returns a model's objective and its mean log loss on some data, given the
// result of the command that was to write it.
func (s *session) liblinearScores(trained result, model, data string, l1 float64) (objective, meanLoss float64) {
	if trained.failed() {
		return unknown, unknown
	}
	weights, err := readLiblinearModel(s.path(model))
	if !s.ok(err) {
		return unknown, unknown
	}
	sum, rows, err := sparseLogLoss(weights, s.path(data))
	objective = sum
	for _, weight := range weights {
		objective += l1 * math.Abs(weight)
	}
	return s.figure(objective, err), s.figure(sum/rows, err)
}
