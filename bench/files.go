package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/covey-ml/covey/bench/clicklog"
)

const trainSeed, testSeed = 1, 2

func (s *session) testRows() int { return s.rows / 4 }

// sample is a click log to generate.
type sample struct {
	name   string
	format clicklog.Format
	rows   int
	seed   uint64
}

// generate puts samples in the session's folder and in the page cache. They are kept between
// runs. Those of one call are made together and in order, since they may share their ids.
func (s *session) generate(samples ...sample) {
	kept := make([]string, len(samples))
	complete := true
	for i, c := range samples {
		kept[i] = filepath.Join(s.work, "generated", fmt.Sprintf("%d-%d-%s", samples[0].rows, c.rows, c.name))
		_, err := os.Stat(kept[i])
		complete = complete && err == nil
	}
	for i, c := range samples {
		if !complete {
			log.Print("generating ", kept[i])
			if !s.ok(s.writeSample(c, kept[i])) {
				return
			}
		}
		if s.ok(os.Link(kept[i], s.path(c.name))) {
			s.ok(eachLine(s.path(c.name), func(string) error { return nil }))
		}
	}
}

func (s *session) generateTSV(name string, rows int, seed uint64) {
	s.generate(sample{name, clicklog.TSV(), rows, seed})
}

func (s *session) writeSample(c sample, path string) error {
	f, err := os.Create(s.path("unfinished"))
	if err != nil {
		return err
	}
	_, err = clicklog.Write(interruptible{s, f}, c.format, c.rows, c.seed)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}

type interruptible struct {
	session *session
	file    *os.File
}

func (w interruptible) Write(p []byte) (int, error) {
	if err := w.session.ctx.Err(); err != nil {
		return 0, err
	}
	return w.file.Write(p)
}

// eachLine passes the lines of a file that are not blank, without their ends.
func eachLine(path string, use func(line string) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	scanner := bufio.NewScanner(f)
	scanner.Buffer(nil, 1<<24)
	for number := 1; scanner.Scan(); number++ {
		if len(bytes.TrimSpace(scanner.Bytes())) == 0 {
			continue
		}
		if err := use(scanner.Text()); err != nil {
			return fmt.Errorf("%s, line %d: %w", filepath.Base(path), number, err)
		}
	}
	return scanner.Err()
}

func (s *session) readLines(name string) []string {
	var lines []string
	s.ok(eachLine(s.path(name), func(line string) error {
		lines = append(lines, line)
		return nil
	}))
	return lines
}

func (s *session) writeLines(name string, lines []string) {
	if s.ok(os.MkdirAll(filepath.Dir(s.path(name)), 0o755)) {
		s.ok(os.WriteFile(s.path(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
}

// splitFifths makes rows 5, 10, 15, … the test set. Both sets get the header.
func splitFifths(lines []string, header bool) (train, test []string) {
	if header && len(lines) > 0 {
		train, test, lines = []string{lines[0]}, []string{lines[0]}, lines[1:]
	}
	for i, line := range lines {
		if i%5 == 4 {
			test = append(test, line)
		} else {
			train = append(train, line)
		}
	}
	return train, test
}

// size is unknown for a file that a failed command did not write.
func (s *session) size(name string) float64 {
	info, err := os.Stat(s.path(name))
	if err != nil {
		if len(s.problems) == 0 { // else the cause is known
			s.ok(err)
		}
		return unknown
	}
	return float64(info.Size())
}

// identical adds the target that some files are the same, byte for byte.
func (s *session) identical(what string, names ...string) {
	contents := map[string]bool{}
	for _, name := range names {
		data, err := os.ReadFile(s.path(name))
		if math.IsNaN(s.size(name)) || !s.ok(err) {
			s.addTarget(what, blank, "identical", false)
			return
		}
		contents[string(data)] = true
	}
	measured := "identical"
	if len(contents) > 1 {
		measured = "different"
	}
	s.addTarget(what, measured, "identical", len(contents) == 1)
}

// gunzip returns the content of a compressed file.
func (s *session) gunzip(name string) []byte {
	file, err := os.Open(s.path(name))
	if !s.ok(err) {
		return nil
	}
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	if !s.ok(err) {
		return nil
	}
	content, err := io.ReadAll(unpacked)
	s.ok(err)
	return content
}
