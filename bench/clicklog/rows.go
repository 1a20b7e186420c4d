package clicklog

import (
	"strconv"
	"strings"
)

// Rows returns a sample as a Go program would hold it: counts as ints, categories as strings and
// empty cells as nil. The label is left out unless it is asked for.
func Rows(rows int, seed uint64, labelled bool) []map[string]any {
	var text strings.Builder
	_, _ = Write(&text, TSV(), rows, seed) // into memory
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	names, sample := strings.Split(lines[0], "\t"), make([]map[string]any, rows)
	for i, line := range lines[1:] {
		sample[i] = make(map[string]any, len(names))
		for j, cell := range strings.Split(line, "\t") {
			switch name := names[j]; {
			case j == 0 && !labelled:
			case cell == "":
				sample[i][name] = nil
			case name[0] == 'C':
				sample[i][name] = cell
			default:
				sample[i][name], _ = strconv.Atoi(cell) // Write spells only integers
			}
		}
	}
	return sample
}

// Touch reads rows, which brings them into the cache as making them does. The result means nothing.
//
//go:noinline
func Touch(rows []map[string]any) (sum int) {
	for _, row := range rows {
		for _, value := range row {
			switch v := value.(type) {
			case string:
				sum += int(v[0])
			case int:
				sum += v
			}
		}
	}
	return sum
}

// Candidates returns one row without the columns of its ad, and those columns of so many other rows.
func Candidates(ads int, seed uint64) (context map[string]any, candidates []map[string]any) {
	rows := Rows(ads, seed, false)
	for _, row := range rows {
		candidate := map[string]any{}
		for c, column := range columns {
			if name := "C" + strconv.Itoa(c+1); column.entity == adEntity {
				candidate[name] = row[name]
				delete(row, name)
			}
		}
		candidates = append(candidates, candidate)
	}
	return rows[0], candidates
}
