package config

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/covey-ml/covey/internal/base/container"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/model"
	"github.com/covey-ml/covey/internal/run"
)

// Values is the values of options, each with where it came from. Its zero value has only defaults.
type Values struct {
	entries  map[*Option]entry
	resolved bool
}

type entry struct {
	value  any
	origin origin
}

type origin int

const (
	byDefault origin = iota
	given
	inherited
)

func (o *Values) put(p *Option, value any, from origin) {
	if o.entries == nil {
		o.entries = map[*Option]entry{}
	}
	o.entries[p] = entry{value, from}
}

// Set gives an option a value, which must convert to the option's type.
func (p *Option) Set(o *Values, value any) {
	o.put(p, reflect.ValueOf(value).Convert(reflect.TypeOf(p.defaultValue)).Interface(), given)
}

// Lookup returns the option of train that has a name, or nil.
func Lookup(name string) *Option {
	for _, p := range TrainOptions() {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Clone returns a copy that can be changed without changing o.
func (o *Values) Clone() *Values { return &Values{maps.Clone(o.entries), o.resolved} }

// Without returns a copy in which some options have their defaults.
func (o *Values) Without(options ...*Option) *Values {
	rest := o.Clone()
	for _, p := range options {
		delete(rest.entries, p)
	}
	return rest
}

// Resolve returns the values that a learner works with: those given, and for the others what is
// inherited from the model of --init, which may be nil. It checks the result.
func (o *Values) Resolve(prior *model.Model) (*Values, error) {
	r := o.Clone()
	r.resolved = true
	if prior != nil {
		if err := r.inherit(prior, o); err != nil {
			return nil, err
		}
	}
	if !Model.Given(r) && !Model.Inherited(r) {
		r.put(Model.Option, ModelName(r), byDefault)
	}
	return r, r.Check()
}

// inherit sets the options that the user left out to the prior's values.
func (o *Values) inherit(prior *model.Model, user *Values) error {
	name, path := prior.Predictor.ModelName(), Init.Get(user)
	isNet := slices.Contains(nets.Models, name)
	for _, p := range TrainOptions() {
		var value any
		if p.Inherit != nil && p.isFor(name) {
			value = p.Inherit(prior, user)
		}
		switch {
		case !p.Given(user) && value != nil:
			o.put(p, value, inherited)
			if p != Model.Option && p.checkValue(o) != "" { // the trainer refuses a model that has no learner
				return fmt.Errorf("%s was trained with an impossible --%s: %w", path, p.Name, container.ErrDamaged)
			}
		case p.Given(user) && isNet && p.FixedInNets && !reflect.DeepEqual(value, p.Value(user)):
			return usage.Errorf("%s cannot go with --init %s, a net whose features and layers stay as they are; drop one of them",
				p.mention(user), path)
		}
	}
	if wanted := ModelName(user); wanted != "" && wanted != name && (wanted != AutoModel || isNet) {
		return usage.Errorf("%s is a %s model, from which --model %s cannot start; drop --init", path, name, wanted)
	}
	return nil
}

// mention names an option in a message, with its value if that is one of a few.
func (p *Option) mention(o *Values) string {
	if p.Choices != nil {
		return fmt.Sprintf("--%s %v", p.Name, p.Value(o))
	}
	return "--" + p.Name
}

// awaitsPrior reports whether values may yet come from --init.
func (o *Values) awaitsPrior() bool { return !o.resolved && Lookup("init").Given(o) }

// Terms lists what must be the same on all nodes of a mesh, in words that an error can quote.
func (o *Values) Terms(ctx context.Context) ([]string, error) {
	var terms []string
	for _, p := range TrainOptions() {
		switch {
		case p.Agreement == PerNode:
		case p.IsDefault(o):
			terms = append(terms, "no --"+p.Name)
		case p.Agreement == SameValue:
			terms = append(terms, "--"+p.Name+" "+p.format(o))
		default:
			sum, err := run.Checksum(ctx, p.Value(o).(string))
			if err != nil {
				return nil, err
			}
			terms = append(terms, fmt.Sprintf("--%s with checksum %s", p.Name, sum))
		}
	}
	return terms, nil
}

// format writes a value so that no two differ and look alike. Lists of columns have no order.
func (p *Option) format(o *Values) string {
	switch v := p.Value(o).(type) {
	case Columns:
		return fmt.Sprintf("%q", slices.Sorted(slices.Values(v)))
	case []string, map[string]string:
		return fmt.Sprintf("%q", v)
	default:
		return fmt.Sprint(v)
	}
}
