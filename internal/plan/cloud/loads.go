package cloud

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/sheet"
)

// Figures within this factor of 1 cannot overflow or vanish in time² · price.
const largest = 1e30

// ReadLoads reads a file of rank,load and optionally memory and arch.
func ReadLoads(ctx context.Context, path string, o sheet.Options) (Job, error) {
	s, columns, err := readSheet(ctx, path, o, "rank", "load")
	if err != nil {
		return Job{}, err
	}
	rankColumn, loadColumn := columns[0], columns[1]
	loads, rowOf := make([]float64, len(s.Rows)), map[int]int{}
	for row := range s.Rows {
		rank, err := wholeNumber(s, row, rankColumn)
		if err != nil {
			return Job{}, err
		}
		if earlier, twice := rowOf[rank]; twice {
			return Job{}, s.Errorf(row, rankColumn, "rank %d is on line %d too; keep one of them", rank, s.Line(earlier))
		}
		rowOf[rank] = row
		load, err := s.Number(row, loadColumn)
		switch {
		case err != nil:
			return Job{}, err
		case load < 0:
			return Job{}, s.Errorf(row, loadColumn, "the load %g is negative; give the seconds that the rank works", load)
		case load > largest:
			return Job{}, s.Errorf(row, loadColumn, "the load %g is too large; give the seconds that the rank works", load)
		case rank < len(loads):
			loads[rank] = load
		}
	}
	for rank := range loads {
		if _, has := rowOf[rank]; !has {
			return Job{}, fmt.Errorf("%s has no rank %d; list every rank, counting from 0", s.Path, rank)
		}
	}
	if slices.Max(loads) < 1/largest {
		return Job{}, fmt.Errorf("every load in %s is zero; give the seconds that each rank works", s.Path)
	}
	job := Job{Loads: loads}
	memory, arch := findMemory(s), s.Find(archColumns...)
	s.NoteUnused(rankColumn, loadColumn, memory.index, arch)
	if memory.index >= 0 {
		job.Memory = make([]float64, len(loads))
		for rank := range loads {
			bytes, err := memory.bytes(rowOf[rank])
			if err != nil {
				return Job{}, err
			}
			job.Memory[rank] = math.Floor(bytes)
		}
	}
	if arch >= 0 {
		job.Arch, err = archOfRanks(s, arch)
	}
	return job, err
}

// archOfRanks returns the one architecture that a column names, or "" if it names none.
func archOfRanks(s *sheet.Sheet, column int) (arch string, err error) {
	for row, cells := range s.Rows {
		named := ParseArch(cells[column])
		if arch = cmp.Or(arch, named); named != "" && named != arch {
			return "", s.Errorf(row, column, "%s is not %s, as earlier ranks are; profile on one type at a time", table.Quote(cells[column]), table.Quote(arch))
		}
	}
	return arch, nil
}

// readSheet reads a file that has these columns by name, or without a header exactly these.
func readSheet(ctx context.Context, path string, o sheet.Options, names ...string) (*sheet.Sheet, []int, error) {
	o.Names = names
	s, err := sheet.Read(ctx, path, o.Without("--no-header"))
	if err != nil {
		return nil, nil, err
	}
	if err := s.Assume(names...); err != nil {
		return nil, nil, err
	}
	columns := make([]int, len(names))
	for i, name := range names {
		if columns[i], err = s.Column(name); err != nil {
			return nil, nil, err
		}
	}
	return s, columns, nil
}

func wholeNumber(s *sheet.Sheet, row, column int) (int, error) {
	x, err := s.Number(row, column)
	switch {
	case err != nil:
		return 0, err
	case x < 0:
		return 0, s.Errorf(row, column, "%g is negative; give a whole number from 0 up", x)
	case x != math.Trunc(x) || x > math.MaxInt32:
		return 0, s.Errorf(row, column, "%g is not a whole number under two billion; correct it", x)
	}
	return int(x), nil
}

// MeasureSpeed returns the speed of the type on which another profile of the same job was taken.
// A profile's heaviest load is its run's wall time, whether the clock or an instruction counter
// gave the shares of the other ranks, so the heaviest loads are what it compares.
func MeasureSpeed(ctx context.Context, loads []float64, path string, o sheet.Options) (float64, error) {
	job, err := ReadLoads(ctx, path, o)
	if err != nil {
		return 0, err
	}
	other := job.Loads
	if len(other) != len(loads) {
		return 0, fmt.Errorf("%s has %d ranks and --loads has %d; profile the same job on every type", path, len(other), len(loads))
	}
	here, there := slices.Max(loads), slices.Max(other)
	if !InSeconds(loads) || !InSeconds(other) {
		return 0, fmt.Errorf("the loads in %s or --loads look like counts, which are the same on a fast and a slow machine; give seconds, as covey profile writes them", path)
	}
	const tolerance = 0.25 // of the heaviest load
	for rank := range loads {
		if a, b := loads[rank]/here, other[rank]/there; math.Abs(a-b) > tolerance && o.Warn != nil {
			o.Warn(fmt.Sprintf("rank %d has %.0f%% of the heaviest load in %s and %.0f%% in --loads; check that both are profiles of the same job", rank, 100*b, path, 100*a))
			break
		}
	}
	return here / there, nil
}

// InSeconds reports whether loads could be seconds. No run lasts a year; such loads are counts.
func InSeconds(loads []float64) bool { return slices.Max(loads) < 365*24*secondsPerHour }
