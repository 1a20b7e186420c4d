package config

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/base/usage"
)

// Range is the numbers that an option allows. The zero Range allows all.
type Range struct {
	must     string // completes "--flag must …"
	contains func(x float64) bool
}

func between(low, high float64) Range {
	return Range{fmt.Sprintf("be from %.10g to %.10g", low, high), func(x float64) bool { return x >= low && x <= high }}
}

var (
	count       = Range{"be at least 1", func(x float64) bool { return x >= 1 }}
	positive    = Range{"be a number above 0", func(x float64) bool { return x > 0 && x <= math.MaxFloat32 }}
	notNegative = Range{"be a number that is not negative", func(x float64) bool { return x >= 0 && x <= math.MaxFloat32 }}
)

func (r Range) allows(value any) bool {
	if r.contains == nil {
		return true
	}
	var numbers []float64
	switch v := value.(type) {
	case int:
		numbers = []float64{float64(v)}
	case float64:
		numbers = []float64{v}
	case []float64:
		numbers = v
	case map[string]float64:
		numbers = slices.Collect(maps.Values(v))
	}
	return !slices.ContainsFunc(numbers, func(x float64) bool { return !r.contains(x) })
}

// Check refuses what can be refused without reading any data. What depends on the model of --init
// waits for Resolve.
func (o *Values) Check() error {
	for _, check := range []func(*Option, *Values) string{(*Option).checkValue, (*Option).checkLearner, (*Option).checkRule} {
		for _, p := range all {
			if !p.Given(o) {
				continue
			}
			if fault := check(p, o); fault != "" {
				return usage.Errorf("%s", fault)
			}
		}
	}
	return nil
}

func (p *Option) checkValue(o *Values) string {
	switch {
	case p.Choices != nil && !slices.Contains(p.Choices, fmt.Sprint(p.Value(o))):
		return fmt.Sprintf("--%s must be %s", p.Name, oneOf(p.Choices))
	case !p.Range.allows(p.Value(o)):
		return fmt.Sprintf("--%s must %s", p.Name, p.Range.must)
	}
	return ""
}

func (p *Option) checkLearner(o *Values) string {
	switchedOff := p.Value(o) == any(false)
	taken := p.isFor(ModelName(o)) || p.OnMesh && Sync.Get(o) == Gossip
	return when(!taken && !switchedOff, "--%s %s", p.Name, p.For.advice())
}

func (p *Option) checkRule(o *Values) string {
	if p.Rule == nil {
		return ""
	}
	return p.Rule(o, p.Value(o))
}

// isFor reports whether a value of --model takes the option. A model that is not yet known may.
func (p *Option) isFor(model string) bool { return p.For.include(model) }

func (l *Learners) include(model string) bool {
	return l == nil || model == "" || slices.Contains(l.Models, model)
}

func (l *Learners) advice() string {
	if l == nil {
		return ""
	}
	return l.Advice
}

// when returns a message if a rule is broken, and else "".
func when(broken bool, format string, args ...any) string {
	if broken {
		return fmt.Sprintf(format, args...)
	}
	return ""
}
