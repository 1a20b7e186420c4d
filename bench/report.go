package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// report gathers the Markdown of one suite.
type report struct {
	body     strings.Builder
	targets  []target
	commands []string
	problems []string
}

type target struct{ what, measured, needed, met string }

const blank = "–"

func (r *report) paragraph(format string, args ...any) {
	fmt.Fprintf(&r.body, "\n"+format+"\n", args...)
}

func (r *report) table(headings ...string) {
	r.body.WriteString("\n")
	r.row(headings...)
	r.body.WriteString(strings.Repeat("|---", len(headings)) + "|\n")
}

func (r *report) row(cells ...string) { r.body.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

func (r *report) atLeast(what string, measured, needed float64, spell func(float64) string) {
	r.judge(what, spell(measured), "≥ "+spell(needed), measured >= needed)
}

func (r *report) atMost(what string, measured, needed float64, spell func(float64) string) {
	r.judge(what, spell(measured), "≤ "+spell(needed), measured <= needed)
}

func (r *report) below(what string, measured, needed float64, spell func(float64) string) {
	r.judge(what, spell(measured), "< "+spell(needed), measured < needed)
}

// judge adds a target. What was measured is blank if it is unknown.
func (r *report) judge(what, measured, needed string, met bool) {
	verdict := "**no**"
	if measured == blank {
		verdict = "not measured"
	} else if met {
		verdict = "yes"
	}
	r.targets = append(r.targets, target{what, measured, needed, verdict})
}

func (r *report) markdown() string {
	var end report
	if len(r.targets) > 0 {
		end.table("Target", "Measured", "Needed", "Met")
	}
	for _, t := range r.targets {
		end.row(t.what, t.measured, t.needed, t.met)
	}
	if len(r.problems) > 0 {
		end.paragraph("Not measured:\n\n- %s", strings.Join(r.problems, "\n- "))
	}
	if len(r.commands) > 0 {
		end.paragraph("<details><summary>Commands</summary>\n\n```\n%s\n```\n\n</details>", strings.Join(r.commands, "\n"))
	}
	return r.body.String() + end.body.String()
}

func spell(format string, x float64) string {
	if math.IsNaN(x) {
		return blank
	}
	return fmt.Sprintf(format, x)
}

func seconds(x float64) string   { return spell("%.2f s", x) }
func megabytes(x float64) string { return spell("%.1f MB", x/1e6) }
func times(x float64) string     { return spell("%.2f×", x) }
func percent(x float64) string   { return spell("%.3g%%", 100*x) }
func score(x float64) string     { return spell("%.5f", x) }
func relative(x float64) string  { return spell("%.1e", x) }

// grouped spells a count with commas.
func grouped(x float64) string {
	if math.IsNaN(x) {
		return blank
	}
	digits := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
