// Package config declares the options of training, each once. Flags, help, checks, inheritance from
// --init, the fingerprint of checkpoints and the agreement of a mesh all follow from the declarations.
package config

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/covey-ml/covey/internal/model"
)

// Option is the declaration of an option. The zero value of each field is the safe choice: an option
// is for every learner, changes the result, and must be the same on all nodes.
type Option struct {
	Name string // of the flag
	Help string // with the value's placeholder in back quotes
	// Auto describes the default where the data or other options decide it.
	Auto string

	Choices     []string // the values allowed
	Completions []string // values to offer, where others are allowed too
	Range       Range    // of a number, or of each in a list or map
	MayBeEmpty  bool     // of a list
	// Parse replaces the usual reading of a flag's text.
	Parse func(text string) (any, error)
	// Rule says what is wrong with giving the option beside the others, or returns "".
	Rule func(o *Values, value any) string
	// For is the learners that take the option; nil is all.
	For *Learners
	// OnMesh says that any model takes it under gossip, where a linear one is trained as nets are.
	OnMesh bool

	// Inherit returns the value to take from the model of --init, or nil.
	Inherit func(prior *model.Model, o *Values) any
	// FixedInNets says that a net which is trained further cannot change it.
	FixedInNets bool

	Checkpoint CheckpointUse
	Agreement  Agreement

	defaultValue any
}

// CheckpointUse is how an option bears on resuming from a checkpoint.
type CheckpointUse int

const (
	// ByValue puts the value in the checkpoint's fingerprint.
	ByValue CheckpointUse = iota
	// ByEffect leaves that to the rows, features and first weights, which the fingerprint has.
	ByEffect
	// MayChange lets a job resume with another value.
	MayChange
)

// Agreement is what the nodes of a mesh compare of an option.
type Agreement int

const (
	// SameValue is the value.
	SameValue Agreement = iota
	// SameContent is the content of the file that it names. The ranks of a cluster compare that too.
	SameContent
	// PerNode is nothing: each node may have its own.
	PerNode
)

// Learners is some values of --model, and the advice for giving another their options.
type Learners struct {
	Models []string
	Advice string
}

// Group is options under one heading of the help.
type Group struct {
	Title   string
	Options []*Option
}

// Key is an option whose values have the type T.
type Key[T any] struct{ *Option }

// Declared is an Option or any Key.
type Declared interface{ Declaration() *Option }

// Declaration returns the option itself.
func (p *Option) Declaration() *Option { return p }

var all []*Option

// All returns every option.
func All() []*Option { return all }

func declare[T any](group *Group, defaultValue T, p Option) Key[T] {
	p.defaultValue = defaultValue
	group.Options = append(group.Options, &p)
	all = append(all, &p)
	return Key[T]{&p}
}

// Get returns the value given, else the one inherited, else the default.
func (k Key[T]) Get(o *Values) T { return k.Value(o).(T) }

// Or is Get with a default that the caller has chosen.
func (k Key[T]) Or(o *Values, otherwise T) T {
	if k.Given(o) || k.Inherited(o) {
		return k.Get(o)
	}
	return otherwise
}

// Value is Get for an option of any type.
func (p *Option) Value(o *Values) any {
	if e, set := o.entries[p]; set {
		return e.value
	}
	return p.defaultValue
}

// Given reports whether the user gave the option, even if at its default.
func (p *Option) Given(o *Values) bool { return o.entries[p].origin == given }

// Inherited reports whether the value comes from --init.
func (p *Option) Inherited(o *Values) bool { return o.entries[p].origin == inherited }

// IsDefault reports whether the option changes nothing: it has no value, or has its fixed default.
func (p *Option) IsDefault(o *Values) bool {
	e, set := o.entries[p]
	return !set || p.Auto == "" && fmt.Sprint(e.value) == fmt.Sprint(p.defaultValue)
}

// IsSwitch reports whether the flag needs no value.
func (p *Option) IsSwitch() bool { return reflect.TypeOf(p.defaultValue).Kind() == reflect.Bool }

// Usage returns the help with the choices and the default.
func (p *Option) Usage() string {
	text := p.Help
	if p.Choices != nil {
		text += ": " + oneOf(p.Choices)
	}
	switch {
	case p.Auto != "":
		return fmt.Sprintf("%s (default: %s)", text, p.Auto)
	case !reflect.ValueOf(p.defaultValue).IsZero():
		return fmt.Sprintf("%s (default %v)", text, p.defaultValue)
	}
	return text
}

func oneOf(choices []string) string {
	last := len(choices) - 1
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}
