package model

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
)

// place is where the cells under some name go: to a column of the pipeline, or, if key is set, as the
// value of that feature in a sparse column, or of that element in a vector.
type place struct {
	column int
	key    []byte
}

func (m *Model) indexNames() {
	m.namesOnce.Do(func() {
		m.names, m.parents = map[string]int{}, map[string]bool{}
		for i, c := range m.Pipeline.Columns {
			m.names[c.Name], m.names[table.Key(c.Name)] = i, i
			for key := table.Key(c.Name); strings.Contains(key, "."); {
				key = key[:strings.LastIndexByte(key, '.')]
				m.parents[key] = true
			}
		}
		m.layoutKeys = map[string]bool{}
		for _, name := range m.Layout.Columns {
			m.layoutKeys[table.Key(name)] = true
		}
		m.nameIndex, m.nearNames = m.newNameIndex(), sync.OnceValue(m.newNearNames)
	})
}

func (m *Model) column(name string) (int, bool) {
	m.indexNames()
	i, ok := m.names[name]
	if !ok {
		i, ok = m.names[table.Key(name)]
	}
	return i, ok
}

// resolve finds the place of a name. Besides a column's own, it may be COLUMN.FEATURE of a sparse
// column, COLUMN.INDEX of a vector, or a bare feature of the default one, unless that is named as the label or the weight is.
func (m *Model) resolve(name string) (place, bool) {
	if p, ok := m.resolveColumn(name, m.column); ok {
		return p, true
	}
	if m.isLabelOrWeight(name) {
		return place{}, false
	}
	if i, ok := m.column(table.DefaultSparse); ok && m.Pipeline.Columns[i].Kind == feature.Sparse {
		if _, err := strconv.ParseUint(name, 10, 64); err == nil || m.Pipeline.Knows(i, []byte(name)) {
			return place{i, []byte(name)}, true
		}
	}
	return place{}, false
}

// resolveColumn is resolve without bare features, and with a way to find a column.
func (m *Model) resolveColumn(name string, column func(string) (int, bool)) (place, bool) {
	if i, ok := column(name); ok {
		return place{column: i}, true
	}
	for end := range len(name) {
		if name[end] != '.' {
			continue
		}
		if i, ok := column(name[:end]); ok && m.takesFeatures(i) {
			return place{i, []byte(name[end+1:])}, true
		}
	}
	return place{}, false
}

// mayRead reports whether the model reads anything at or under a key.
func (m *Model) mayRead(name string) bool {
	if _, ok := m.resolve(name); ok || m.parents[table.Key(name)] {
		return true
	}
	_, near := m.nearName(name)
	return near || m.nearNames().parents[bareName(name)]
}

// knows reports whether a key is the label's or one that the model may read.
func (m *Model) knows(name string) bool {
	return m.mayRead(name) || table.Key(name) == table.Key(m.Label.Name)
}

// inLayout reports whether the training data had a column, if only one that is no feature.
func (m *Model) inLayout(name string) bool { return m.layoutKeys[table.Key(name)] }

// Wants reports whether a column of a source whose columns have names may be needed for scoring.
func (m *Model) Wants(name string) bool {
	return m.Layout.Naming == table.ByPosition || m.mayRead(name)
}

// IsScalar reports whether a name is that of a column for which an object means nothing.
func (m *Model) IsScalar(name string) bool {
	p, ok := m.resolve(name)
	if !ok {
		near, isNear := m.nearName(name)
		p, ok = near.place, isNear && !near.misspelt
	}
	return ok && p.key == nil && !m.parents[table.Key(name)] && (!m.takesFeatures(p.column) || m.takesImage(p))
}

// ColumnNames returns the names of the feature columns.
func (m *Model) ColumnNames() []string {
	names := make([]string, len(m.Pipeline.Columns))
	for i, c := range m.Pipeline.Columns {
		names[i] = c.Name
	}
	return names
}

// Prose reports whether the model's only feature column is text.
func (m *Model) Prose() bool {
	return len(m.Pipeline.Columns) == 1 && m.Pipeline.Columns[0].Kind == feature.Text
}

// Ticks reports whether the model has the rules of format version 1, by which a duration is in its own unit.
func (m *Model) Ticks() bool {
	return slices.ContainsFunc(m.Pipeline.Columns, func(c *feature.Column) bool { return c.Version == 0 })
}

func (m *Model) noKnownKey() string {
	return "the row has none of the model's columns, which are " + feature.QuoteList(m.ColumnNames())
}

// binding matches a batch's columns to the model's.
type binding struct {
	names   []string // each column's name in training, where that is known
	sources []int    // the batch's feature columns
	places  []place  // of those
	near    []bool   // of those: the name is only near its column's, which some rows have too
	typos   []typo
	others  []int // known columns that give no feature: the label, and parents of nested columns
	keyed   bool  // the rows are objects, each of which must have a known key
}

// typo is a column of a batch whose name is misspelt.
type typo struct {
	source int
	nearName
}

// Bind makes b the batch that Row scores.
func (s *Scorer) Bind(b *table.Batch) error {
	m := s.model
	names, err := m.trainingNames(b)
	if err != nil {
		return err
	}
	bound := binding{names: names, keyed: b.Naming == table.ByKey}
	has := make([]bool, len(m.Pipeline.Columns))
	foreign := false
	places, near := s.placesOf(b, names, &bound)
	for i, c := range b.Columns {
		switch p, ok := places[i], places[i].column >= 0; {
		case ok && (c.Form != table.Sparse || m.takesFeatures(p.column)):
			if p.key != nil && m.Pipeline.Columns[p.column].Version == 0 || m.takesImage(p) {
				b.Untype(i)
			}
			if want := m.Pipeline.Columns[p.column].Shape; want != nil && c.Shape != nil &&
				!slices.Equal(want, c.Shape) {
				return fmt.Errorf("%s has images of the shape %v, but the model was trained on %v",
					b.Origin.Path, c.Shape, want)
			}
			if c.Local && m.Pipeline.Columns[p.column].Bare {
				return fmt.Errorf("%s: column %s has a time zone, and the times of training have none; remove it, "+
					"or train with --timezone ZONE to say which zone they are in", b.Origin.Path, table.Quote(c.Name))
			}
			bound.sources, bound.places, has[p.column] = append(bound.sources, i), append(bound.places, p), true
			bound.near = append(bound.near, near[i])
		case c.Role == table.Plain && c.Form != table.Single && c.Form != table.List:
			foreign = true
		case m.knows(names[i]):
			bound.others = append(bound.others, i)
		}
		bound.keyed = bound.keyed && c.Role == table.Plain && (c.Form == table.Single || c.Form == table.List)
	}
	sparse := slices.ContainsFunc(m.Pipeline.Columns, func(c *feature.Column) bool { return c.Kind == feature.Sparse })
	if i := slices.Index(has, false); i >= 0 &&
		(b.Naming != table.ByKey || foreign && !sparse && len(bound.sources) == 0) {
		return fmt.Errorf("%s has no column %s, which the model needs; its columns are %s",
			b.Origin.Path, table.Quote(m.Pipeline.Columns[i].Name), feature.QuoteList(columnNames(b)))
	}
	s.batch, s.binding = b, bound
	s.cells.build(b, bound.sources)
	s.bindBlocks()
	return nil
}

// placesOf returns the place of each of a batch's columns, whose column is −1 for none, and whether it
// is near as a binding means that. It gives the binding the typos.
func (s *Scorer) placesOf(b *table.Batch, names []string, bound *binding) (places []place, near []bool) {
	places, near = slices.Repeat([]place{{column: -1}}, len(names)), make([]bool, len(names))
	exact := make([]bool, len(s.given))
	for i, name := range names {
		p, ok := s.model.resolveColumn(name, s.model.column)
		if !ok && b.Columns[i].Role == table.Plain { // a format's own label, weight or tag is no bare feature
			p, ok = s.model.resolve(name)
		}
		if ok {
			places[i], exact[p.column] = p, true
		}
	}
	for i, name := range names {
		if places[i].column >= 0 || b.Columns[i].Role != table.Plain {
			continue
		}
		switch n := s.nameInfo(name); {
		case !n.isNear:
		case n.near.misspelt && b.Naming == table.ByKey:
			bound.typos = append(bound.typos, typo{i, n.near})
		case !n.near.misspelt:
			places[i], near[i] = n.near.place, exact[n.near.column]
		}
	}
	return places, near
}

func (m *Model) isLabelOrWeight(name string) bool {
	key := table.Key(name)
	return key == table.Key(m.Label.Name) || m.Layout.Weight != "" && key == table.Key(m.Layout.Weight)
}

func columnNames(b *table.Batch) []string {
	names := make([]string, len(b.Columns))
	for i := range b.Columns {
		names[i] = b.Columns[i].Name
	}
	return names
}

// trainingNames returns the name that each of the batch's columns had in training.
func (m *Model) trainingNames(b *table.Batch) ([]string, error) {
	names := columnNames(b)
	var plain []int
	matched := 0
	for i, c := range b.Columns {
		if _, ok := m.column(c.Name); ok {
			matched++
		}
		if c.Role == table.Plain {
			plain = append(plain, i)
		}
	}
	if len(plain) == 1 && b.Columns[plain[0]].Form == table.Prose && m.Prose() {
		names[plain[0]] = m.Pipeline.Columns[0].Name
		return names, nil
	}
	if b.Naming == table.ByKey || b.Naming == table.ByHeader &&
		(m.Layout.Naming != table.ByPosition || matched == len(m.Pipeline.Columns) && m.hasGeneratedNames(b)) {
		return names, nil
	}
	all := m.Layout.Columns
	unlabelled := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == m.Label.Name })
	var features []string
	for _, i := range m.Layout.Features {
		features = append(features, all[i])
	}
	for _, layout := range [][]string{all, unlabelled, features} {
		if len(layout) == len(plain) {
			for i, name := range layout {
				names[plain[i]] = name
			}
			return names, nil
		}
	}
	return nil, fmt.Errorf("%s has %d columns, which are matched by position because it or the training data has no "+
		"header; the model takes all %d, %d without the label, or the %d features alone",
		b.Origin.Path, len(plain), len(all), len(unlabelled), len(features))
}

// hasGeneratedNames reports whether a header repeats the names that a file without one was given.
// C1, C2, … in a header of a log's own are other columns than those.
func (m *Model) hasGeneratedNames(b *table.Batch) bool {
	return !slices.ContainsFunc(m.Pipeline.Columns, func(c *feature.Column) bool {
		return !slices.Contains(columnNames(b), c.Name)
	})
}

// Column returns the index in the bound batch of the column with a name, its own or the one it had
// in training, or −1.
func (s *Scorer) Column(name string) int {
	same := func(other string) bool { return table.Key(other) == table.Key(name) }
	if i := slices.IndexFunc(s.binding.names, same); i >= 0 {
		return i
	}
	return slices.IndexFunc(columnNames(s.batch), same)
}

func (s *Scorer) hasOther(row int) bool {
	return slices.ContainsFunc(s.binding.others, func(i int) bool { return s.hasCell(i, row) })
}

func (s *Scorer) hasCell(column, row int) bool {
	_, found := slices.BinarySearch(s.batch.Columns[column].Rows, uint32(row))
	return found || s.batch.Columns[column].Dense()
}

// Row scores a row of the bound batch. A fault in the row is a *table.RowError.
func (s *Scorer) Row(row int) (scores []float64, err error) {
	if s.fromBlock(row) {
		s.inBlock = row
		scores, err = s.finiteScores()
	} else if err = s.collect(row); err != nil {
		return nil, err
	} else {
		scores, err = s.score()
	}
	if err != nil {
		return nil, s.batch.Origin.Errorf(row, "", "%v", err)
	}
	return scores, nil
}

// collect gives the encoder the cells of a row of the bound batch.
func (s *Scorer) collect(row int) error {
	s.startRow()
	s.nearRuns = s.nearRuns[:0]
	for _, source := range s.cells.dense {
		if err := s.addRun(cellRun{uint32(source), uint32(row), uint32(row), uint32(row + 1)}); err != nil {
			return err
		}
	}
	scattered := s.cells.of(row)
	for _, run := range scattered {
		if err := s.addRun(run); err != nil {
			return err
		}
	}
	lacked := slices.DeleteFunc(s.nearRuns, func(run cellRun) bool { return s.has(s.binding.places[run.source].column) })
	for _, run := range lacked {
		if err := s.addCells(row, int(run.source), int(run.from), int(run.to)); err != nil {
			return err
		}
	}
	for _, t := range s.binding.typos {
		if !s.has(t.column) && s.hasCell(t.source, row) {
			return s.batch.Origin.Errorf(row, s.batch.Columns[t.source].Name, "%s", s.model.misspelling(t.nearName))
		}
	}
	if s.binding.keyed && len(s.cells.dense)+len(scattered) == 0 && !s.hasOther(row) {
		return s.batch.Origin.Errorf(row, "", "%s", s.model.noKnownKey())
	}
	return nil
}

// addRun leaves cells under a near name for later.
func (s *Scorer) addRun(run cellRun) error {
	if s.binding.near[run.source] {
		s.nearRuns = append(s.nearRuns, run)
		return nil
	}
	return s.addCells(int(run.row), int(run.source), int(run.from), int(run.to))
}

func (s *Scorer) addCells(row, source, from, to int) (err error) {
	b, p := s.batch, s.binding.places[source]
	s.given[p.column] = s.rows
	switch c := &b.Columns[s.binding.sources[source]]; {
	case p.key != nil:
		for cell := from; cell < to && err == nil; cell++ {
			err = s.add(p, b.Cell(c.Cells[cell]), c.Values.At(cell))
		}
	case c.Form != table.Sparse && s.model.takesImage(p):
		err = cmp.Or(s.model.checkNesting(p.column, c, row), s.addImageCells(p.column, b, c.Cells[from:to]))
	case c.Shape == nil && s.model.takesImage(p): // a map, and no file of images
		for cell := from; cell < to && err == nil; cell++ {
			err = s.addFeature(p.column, b.Cell(c.Cells[cell]), c.Values.At(cell))
		}
	case c.Form == table.Sparse && s.model.isVector(p.column):
		for cell := from; cell < to && err == nil; cell++ {
			err = s.addElement(p.column, b.Cell(c.Cells[cell]), typedNumber, c.Values.At(cell))
		}
	case c.Form != table.Sparse && s.model.Pipeline.Columns[p.column].Kind == feature.Sparse:
		for cell := from; cell < to && err == nil; cell++ {
			err = s.addToSparse(p.column, c.Form, cell-from, b.Cell(c.Cells[cell]), c.Values.At(cell))
		}
	default:
		err = s.row.AddCells(p.column, b, c, from, to)
	}
	if err != nil {
		return b.Origin.Errorf(row, b.Columns[s.binding.sources[source]].Name, "%v", err)
	}
	return nil
}
