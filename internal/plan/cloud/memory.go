package cloud

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/base/memory"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/sheet"
)

// A column of memory may have the unit in its name, as in memory_mib or "Memory (GiB)".
var memoryHeader = lazy.Regexp(`^(?:(?:instance|peak)[ _])?(?:memory|mem|ram)[ _-]*[(\[]?(?:in )?([kmgt]i?b|bytes)?[)\]]?$`)

// No machine has more bytes.
const mostBytes = 1 << 50

// memoryColumn is a sheet's column of memory. Its index is −1 if there is none.
type memoryColumn struct {
	*sheet.Sheet
	index int
	unit  string // of cells without their own
}

func findMemory(s *sheet.Sheet) memoryColumn {
	c := memoryColumn{Sheet: s}
	c.index = slices.IndexFunc(s.Header, func(name string) bool { return memoryHeader().MatchString(table.Key(name)) })
	if c.index >= 0 {
		c.unit = memoryHeader().FindStringSubmatch(table.Key(s.Header[c.index]))[1]
	}
	return c
}

// bytes reads a cell.
func (c memoryColumn) bytes(row int) (float64, error) {
	x, unit, err := c.Quantity(row, c.index)
	if err != nil {
		return 0, err
	}
	cell := table.Quote(c.Rows[row][c.index])
	if unit = cmp.Or(table.Key(unit), c.unit); unit == "" && x != 0 {
		return 0, c.Errorf(row, c.index, "%s has no unit; write it as in 4 GiB, or name the column memory_gib or memory_mib", cell)
	} else if unit == "bytes" {
		unit = "b"
	}
	size, err := memory.Parse("1" + unit)
	if x *= float64(size); err != nil || x < 0 || x > mostBytes {
		return 0, c.Errorf(row, c.index, "%s is not an amount of memory such as 512 MiB or 4 GiB; correct it", cell)
	}
	return x, nil
}

// FormatBytes writes an amount of memory for a person.
func FormatBytes(bytes float64) string {
	size, unit := bytes/(1<<20), "MiB"
	if size >= 1<<10 {
		size, unit = size/(1<<10), "GiB"
	}
	return fmt.Sprint(strconv.FormatFloat(math.Round(100*size)/100, 'f', -1, 64), " ", unit)
}
