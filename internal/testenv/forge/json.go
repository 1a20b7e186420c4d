package forge

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// member is a key of an object with its value, as JSON.
type member struct{ key, value string }

// document lists the changes to some JSON, if that is what it gets.
func (g *Forger) document(text []byte) (edits []Edit, isJSON bool) {
	var root map[string]any
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if d.Decode(&root) != nil {
		return nil, false
	}
	g.walk(root, "", "", func(name string, changed func() any) {
		edits = append(edits, Edit{name, func() []byte { return encode(changed()) }})
	})
	return edits, true
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // it came from JSON
	return text
}

// A change yields a value in the place of another.
type change func(name string, changed func() any)

// walk yields the changes to a value and to all in it. kind is its path without indexes.
func (g *Forger) walk(value any, path, kind string, yield change) {
	become := func(others ...any) {
		for _, other := range others {
			yield(fmt.Sprintf(" %s = %.40s", path, encode(other)), func() any { return other })
		}
	}
	switch v := value.(type) {
	case json.Number:
		x, _ := v.Float64()
		become(-1, 0, x+1, 1<<20, 1<<31-1, 1<<62, 1e-320, 1e308)
	case string:
		become("", "?")
	case bool:
		become(!v)
	case []any:
		become(nil, v[:max(len(v)-1, 0)], slices.Concat(v, v), slices.Concat(v, []any{nil}))
		g.walkList(v, path, kind, yield)
	case map[string]any:
		become(nil, struct{}{})
		g.walkObject(v, path, kind, yield)
	}
}

func (g *Forger) walkList(list []any, path, kind string, yield change) {
	for i, item := range list {
		if _, isObject := item.(map[string]any); !isObject && i > 1 && i < len(list)-1 {
			continue
		}
		g.walk(item, fmt.Sprintf("%s[%d]", path, i), kind, func(name string, changed func() any) {
			yield(name, func() any { return slices.Replace(slices.Clone(list), i, i+1, changed()) })
		})
	}
}

func (g *Forger) walkObject(object map[string]any, path, kind string, yield change) {
	with := func(key string, value any) any {
		changed := maps.Clone(object)
		changed[key] = value
		return changed
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		g.walk(object[key], path+"."+key, kind+"."+key, func(name string, changed func() any) {
			yield(name, func() any { return with(key, changed()) })
		})
		g.remember(kind, member{key, string(encode(object[key]))})
	}
	for _, m := range g.seen[kind] {
		if m.value != string(encode(object[m.key])) {
			name := fmt.Sprintf(" %s.%s = %.40s", path, m.key, m.value)
			yield(name, func() any { return with(m.key, json.RawMessage(m.value)) })
		}
	}
}

// remember keeps one value of a key, and of words several, which may be its choices.
func (g *Forger) remember(kind string, m member) {
	same := func(other member) bool {
		return other == m || other.key == m.key && (m.value[0] != '"' || m.key == "name")
	}
	if g.seen == nil {
		g.seen = map[string][]member{}
	}
	if !slices.ContainsFunc(g.seen[kind], same) {
		g.seen[kind] = append(g.seen[kind], m)
	}
}
