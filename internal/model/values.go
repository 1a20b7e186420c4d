package model

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// Values scores a row of Go values. A fault in one of them is a *table.ValueError.
func (s *Scorer) Values(row map[string]any) ([]float64, error) {
	if s.scoreFlat(row) {
		return s.finiteScores()
	}
	return s.ToExplain(row, nil)
}

// collectValues starts a row that has some values of its own, and some of a context.
func (s *Scorer) collectValues(own, shared map[string]any) error {
	s.startRow()
	s.flattener.Reset()
	s.known, s.nearLeaves = false, s.nearLeaves[:0]
	if err := s.addValues(own); err != nil {
		return err
	}
	if len(shared) > 0 {
		for name := range shared {
			if n := s.nameInfo(name); n.placed && s.given[n.place.column] == s.rows && !s.model.takesFeatures(n.place.column) {
				return errInContext(s.model.Pipeline.Columns[n.place.column].Name)
			}
		}
		if err := s.addValues(shared); err != nil {
			return err
		}
	}
	return s.addNearLeaves()
}

func (s *Scorer) addValues(row map[string]any) error {
	for name, value := range row {
		if column := s.nameIndex.column(name); column >= 0 && s.addScalar(column, value) {
			s.known, s.given[column] = true, s.rows
		} else if err := s.addValue(name, value); err != nil {
			return err
		}
	}
	return nil
}

// addScalar takes the usual values without spelling or copying them. It leaves the others, and
// those that are bad, to addValue. An integer converts to the float that its digits would be read as.
func (s *Scorer) addScalar(column int, value any) bool {
	switch v := value.(type) {
	case nil:
		return true
	case string:
		cell := feature.View(v)
		if n := len(cell); n > 0 && (cell[0]-'!' > '~'-'!' || cell[n-1]-'!' > '~'-'!') {
			cell = bytes.TrimSpace(cell)
		}
		return !table.IsTyped(cell) && s.row.Add(column, cell, 1) == nil
	case int:
		return s.row.AddNumber(column, float64(v))
	case int64:
		return s.row.AddNumber(column, float64(v))
	case float64:
		return !notFinite(v) && s.row.AddNumber(column, v)
	case json.Number:
		x, ok := table.ParseNumber(feature.View(string(v)))
		return ok && s.row.AddNumber(column, x)
	}
	return false
}

func (s *Scorer) addValue(name string, value any) error {
	n := s.nameInfo(name)
	if n.placed && s.model.takesImage(n.place) && !isObject(value) {
		s.known, s.given[n.place.column] = true, s.rows
		if err := s.addImageValue(n.place.column, value); err != nil {
			return &table.ValueError{Column: name, Reason: err.Error()}
		}
		return nil
	}
	s.list.name = ""
	if err := s.flattener.Add(name, value); err != nil && n.read {
		return err
	}
	return nil
}

func (s *Scorer) addLeaf(leaf table.Leaf) error {
	n := s.nameInfo(leaf.Name)
	s.known = s.known || n.known
	if s.unknown != nil && !n.known && !s.model.inLayout(leaf.Name) {
		s.unknown(leaf.Name)
	}
	if n.isNear {
		s.nearLeaves = append(s.nearLeaves, leaf)
	}
	if !n.placed {
		return nil
	}
	return s.addLeafAt(n.place, leaf)
}

// addNearLeaves takes the leaves under near names for the columns that the row lacks.
func (s *Scorer) addNearLeaves() error {
	s.list.name = ""
	lacked := slices.DeleteFunc(s.nearLeaves, func(leaf table.Leaf) bool { return s.has(s.nameInfo(leaf.Name).near.column) })
	for _, leaf := range lacked {
		if near := s.nameInfo(leaf.Name).near; !near.misspelt {
			if err := s.addLeafAt(near.place, leaf); err != nil {
				return err
			}
		}
	}
	for _, leaf := range lacked {
		if near := s.nameInfo(leaf.Name).near; !s.has(near.column) {
			return &table.ValueError{Column: leaf.Name, Reason: s.model.misspelling(near)}
		}
	}
	return nil
}

func (s *Scorer) addLeafAt(p place, leaf table.Leaf) error {
	s.given[p.column] = s.rows
	if leaf.Name != s.list.name {
		s.list.name, s.list.length = leaf.Name, 0
	}
	s.list.length++
	var err error
	if p.key == nil && s.model.Pipeline.Columns[p.column].Kind == feature.Sparse {
		err = s.addToSparse(p.column, leaf.Form, s.list.length-1, leaf.Cell, 1)
	} else {
		err = s.add(p, leaf.Cell, 1)
	}
	if err != nil {
		return &table.ValueError{Column: leaf.Name, Reason: err.Error()}
	}
	return nil
}

// nameInfo is what the model makes of a name: the answers of resolve, nearName, mayRead and knows.
type nameInfo struct {
	place                       place
	near                        nearName
	placed, isNear, read, known bool
}

// nameInfo remembers the names that it met last, as working one out allocates.
func (s *Scorer) nameInfo(name string) nameInfo {
	const maxNames, maxNameBytes = 4096, 256
	n, ok := s.nameInfos[name]
	if ok {
		return n
	}
	m := s.model
	n.place, n.placed = m.resolve(name)
	if !n.placed {
		n.near, n.isNear = m.nearName(name)
	}
	n.read = n.placed || m.mayRead(name)
	n.known = n.read || m.knows(name)
	if len(s.nameInfos) == maxNames {
		clear(s.nameInfos)
	}
	if len(name) <= maxNameBytes {
		s.nameInfos[strings.Clone(name)] = n
	}
	return n
}
