package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/dist/launcher"
)

// command runs train or eval, and sends the JSON that it prints, its report, and the model that it trains.
func (s *server) command(ctx context.Context, q *request) error {
	engine, _ := q.Options["engine"].(string)
	if engine == "" && q.Options["rendezvous"] != nil {
		return errors.New("--rendezvous needs --engine in Python; workers that you start run the command")
	}
	flags, err := flagsOf(q.Options)
	if err != nil {
		return err
	}
	defer s.scratch.clear()
	private, err := s.scratch.folder(os.TempDir())
	if err != nil {
		return err
	}
	modelPath, reportPath := filepath.Join(private, modelInput), filepath.Join(private, "report.html")
	var stdout bytes.Buffer
	call := Call{Stdout: &stdout, Listener: hiding{s.conn, &s.scratch, reportPath}}
	call.Args = append([]string{q.Op, "--json", "--report=" + reportPath}, flags...)
	if q.Op == "train" {
		call.Args = append(call.Args, "--output="+modelPath)
	}
	staging := q.Staging
	if staging == "" && engine != "" && engine != launcher.Local {
		staging = "." // workers on other machines start from this folder too
	} else if staging == "" {
		staging = private
	}
	var operands []string
	for _, name := range q.Inputs {
		path := name
		if name == rowsInput && q.Op == "train" && engine == "" {
			call.Rows = func(o columnar.Options) (table.Source, error) { return s.openRows(q, "reading", o) }
		} else if path, err = s.scratch.stage(ctx, staging, name, q.messages[name]); err != nil {
			return fmt.Errorf("staging in %s: %w", staging, err)
		}
		if name == validationInput {
			call.Args = append(call.Args, "--validate="+path)
		} else {
			operands = append(operands, path)
		}
	}
	call.Args = append(append(append(call.Args, "--"), operands...), q.Paths...)
	if err := s.Run(ctx, call); err != nil {
		return err
	}
	return s.sendResults(q, stdout.Bytes(), modelPath, reportPath)
}

func (s *server) sendResults(q *request, printed []byte, modelPath, reportPath string) error {
	page, err := os.ReadFile(reportPath)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(frames{s.conn, reportFrame}, s.scratch.hide(string(page))); err != nil {
		return err
	}
	if _, err := (frames{s.conn, outputFrame}).Write(printed); err != nil || q.Op != "train" {
		return err
	}
	file, err := os.Open(modelPath)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(frames{s.conn, modelFrame}, file)
	return err
}

// hiding is a listener that hears of no temporary folder, nor that the report was written.
type hiding struct {
	terminal.Listener
	scratch *scratch
	report  string
}

func (h hiding) Note(text string) {
	if !strings.HasSuffix(text, h.report) {
		h.Listener.Note(h.scratch.hide(text))
	}
}

func (h hiding) Warn(text string) { h.Listener.Warn(h.scratch.hide(text)) }
