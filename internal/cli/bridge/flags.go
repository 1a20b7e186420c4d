package bridge

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/table"
)

// flagsOf writes options as flags. Each is the text of a flag, or a list whose items are to stay whole.
func flagsOf(options map[string]any) (flags []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		items, isList := options[name].([]any)
		if !isList {
			flags = append(flags, fmt.Sprintf("--%s=%s", name, options[name]))
			continue
		}
		option := config.Lookup(name)
		if !takesList(name) {
			return nil, fmt.Errorf("--%s takes one value, not a list", name)
		}
		if len(items) == 0 && option != nil {
			flags = append(flags, "--"+name+"=")
		}
		for _, item := range items {
			text := fmt.Sprint(item)
			if option != nil {
				if text, err = quote(option, text); err != nil {
					return nil, err
				}
			}
			flags = append(flags, "--"+name+"="+text)
		}
	}
	return flags, nil
}

func takesList(name string) bool {
	option := config.Lookup(name)
	if option == nil {
		return name == "engine-arg"
	}
	kind := reflect.TypeOf(option.Value(new(config.Values))).Kind()
	return kind == reflect.Slice || kind == reflect.Map
}

// quote returns the spelling that an option reads as exactly one item. Options differ in the quotes that they take.
func quote(option *config.Option, item string) (string, error) {
	var fault error
	for i, text := range []string{item, `"` + strings.ReplaceAll(item, `"`, `""`) + `"`, `"` + item + `"`, "'" + item + "'"} {
		var o config.Values
		err := option.SetText(&o, text)
		if err == nil && isOnly(reflect.ValueOf(option.Value(&o)), item) {
			return text, nil
		}
		if i == 0 {
			fault = err
		}
	}
	if fault == nil {
		fault = fmt.Errorf("%s cannot be written as one item", table.Quote(item))
	}
	return "", config.ExplainFlag(option.Name, fault)
}

// isOnly reports whether a list or a map holds an item and nothing else.
func isOnly(value reflect.Value, item string) bool {
	switch {
	case value.Len() != 1:
		return false
	case value.Kind() == reflect.Map:
		return strings.HasPrefix(item+"=", value.MapKeys()[0].String()+"=")
	}
	return value.Index(0).Kind() != reflect.String || value.Index(0).String() == item
}
