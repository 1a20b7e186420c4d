package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

func pythonSuite(s *session) {
	if !s.installWheel() {
		return
	}
	s.generateTSV("train.tsv", s.rows, trainSeed)
	s.once("peers.py parquet train.tsv train.parquet")
	const fit = "python_package.py fit %s train.parquet %[1]s.covey %d"
	runs := s.interleave(
		newJob(s.repeats, "covey train train.parquet --label label --threads %d -o command.covey", s.threads),
		newJob(s.repeats, fit, "pandas", s.threads), newJob(s.repeats, fit, "polars", s.threads))
	command := runs[0].seconds()
	s.table("Training", "Time", "Against the command")
	s.row("`covey train` on Parquet", seconds(command), blank)
	for i, library := range []string{"pandas", "Polars"} {
		took := s.number(runs[i+1], "seconds")
		s.row("`fit` on a frame of "+library, seconds(took), times(took/command))
		s.atMost("`fit` on a frame of "+library+", against the command on Parquet", took/command, 1.3, times)
	}
	s.identical("Models of the command and of `fit`", "command.covey", "pandas.covey", "polars.covey")

	scored := s.once("python_package.py score train.parquet command.covey")
	s.table("`predict_proba` of one row", "Median", "99th percentile")
	for _, form := range []struct{ key, name string }{
		{"pandas", "a pandas frame"}, {"categories", "a pandas frame with categories"}, {"polars", "a Polars frame"},
		{"dict", "a dict"}, {"array", "an array of objects"},
	} {
		median := s.number(scored, form.key+".median")
		s.row(form.name, milliseconds(median), milliseconds(s.number(scored, form.key+".slow")))
		s.below("`predict_proba` of one row, as "+form.name, median, 1e-3, milliseconds)
	}
	s.paragraph("All %s rows, as a pandas frame, take %s.", grouped(float64(s.rows)), seconds(s.number(scored, "all")))
}

// installWheel installs the checkout's package beside the peers.
func (s *session) installWheel() bool {
	tool := s.tools["python_package.py"]
	if !s.ok(tool.err) {
		return false
	}
	root := filepath.Dir(filepath.Dir(tool.argv[1]))
	pip := exec.CommandContext(s.ctx, tool.argv[0], "-m", "pip", "install", "--quiet", "--force-reinstall", "--no-deps", root)
	if output, err := pip.CombinedOutput(); err != nil {
		return s.ok(fmt.Errorf("the Python package does not install: %s", lastLine(output)))
	}
	return true
}
