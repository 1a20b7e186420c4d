package profile

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// report is what rank.sh says of one rank:
//
//	RANK SIZE HOST measured START END CLOCK INSTRUCTIONS IN_MPI SAMPLES LOST MEMORY ARCH PROCESSOR…
//
// START and END are seconds, CLOCK and IN_MPI nanoseconds, and MEMORY KiB. SIZE and MEMORY are 0 if
// unknown. Another word in the place of "measured" names a failure, and its details follow.
type report struct {
	Rank
	size                   int
	seconds, samples, lost float64
	processor              string
}

const (
	nanosecond  = 1e-9
	archLetters = "abcdefghijklmnopqrstuvwxyz0123456789_-"
)

func parseReports(lines []string) (reports []report, err error) {
	for _, line := range lines {
		garbled := fmt.Errorf("a rank's report arrived as %.80q; run again, without options that rewrite the ranks' output", line)
		words := strings.Fields(line)
		if len(words) < 5 {
			return nil, garbled
		}
		host, outcome, details := words[2], words[3], words[4:]
		if outcome != "measured" {
			return nil, cmp.Or(failure(host, outcome, details), garbled)
		}
		if words[0] == "-" {
			return nil, errors.New("the launcher gave the program no rank in OMPI_COMM_WORLD_RANK, PMI_RANK, PMIX_RANK or SLURM_PROCID; start it with mpirun or srun")
		}
		const figures = 8
		if len(details) <= figures || strings.Trim(details[figures], archLetters) != "" {
			return nil, garbled
		}
		var x [2 + figures]float64
		for i, word := range slices.Concat(words[:2], details[:figures]) {
			if x[i], err = strconv.ParseFloat(word, 64); err != nil || !(x[i] >= 0) || math.IsInf(x[i], 0) {
				return nil, garbled
			}
		}
		reports = append(reports, report{
			Rank: Rank{Rank: int(x[0]), Host: host, Working: x[4] * nanosecond, Instructions: x[5], InMPI: x[6] * nanosecond, Memory: x[9] * 1024, Arch: details[figures]},
			size: int(x[1]), seconds: math.Round((x[3]-x[2])*100) / 100, samples: x[7], lost: x[8], processor: strings.Join(details[figures+1:], " "),
		})
	}
	return reports, nil
}

// failure returns nil for an outcome that rank.sh does not have.
func failure(host, outcome string, details []string) error {
	all := strings.Join(details, " ")
	switch outcome {
	case "missing":
		if all != "perf" {
			return fmt.Errorf("%s has no %s; install it on every host", host, all)
		}
		return fmt.Errorf("%s has no perf; install it on every host: it needs Linux, and its package is linux-perf on Debian, linux-tools-$(uname -r) on Ubuntu and perf elsewhere", host)
	case "folder":
		return fmt.Errorf("%s cannot keep samples in %s; give the ranks a TMPDIR that they may write to", host, all)
	case "refused":
		said := strings.Join(details[1:], " ")
		if level, _ := strconv.Atoi(details[0]); level > 2 {
			return fmt.Errorf("perf may not sample on %s, where kernel.perf_event_paranoid is %d; run sudo sysctl kernel.perf_event_paranoid=2 on every host", host, level)
		}
		return fmt.Errorf("perf cannot sample on %s and says %q; it needs sysctl kernel.perf_event_paranoid at 2 or less, and in a container --cap-add PERFMON", host, said)
	case "stopped":
		return fmt.Errorf("perf stopped with status %s on %s; see its message above, and check the room in that host's TMPDIR", all, host)
	case "unread":
		return fmt.Errorf("perf cannot read its samples on %s and says %q; check the room in that host's TMPDIR", host, all)
	}
	return nil
}

// combine checks that every rank reported once, and scales their work to seconds.
func combine(reports []report, warn func(string)) (*Result, error) {
	const remedy = "the ranks report on standard error, so let the launcher pass it on rather than write it to files"
	if len(reports) == 0 {
		return nil, errors.New("no rank reported its load; " + remedy)
	}
	slices.SortStableFunc(reports, func(a, b report) int { return cmp.Compare(a.Rank.Rank, b.Rank.Rank) })
	r, size := &Result{Measure: Instructions}, len(reports)
	for i, report := range reports {
		if report.Rank.Rank < i {
			return nil, fmt.Errorf("two processes reported as rank %d; profile one job at a time, with the program started by the launcher itself", i-1)
		}
		size = max(size, report.size)
		if report.Rank.Rank > i {
			break
		}
		// Counts and times cannot be compared, so one host without a counter decides for all.
		if report.Instructions == 0 && report.Working > 0 {
			r.Measure = Clock
		}
		r.Seconds, r.Ranks = max(r.Seconds, report.seconds), append(r.Ranks, report.Rank)
	}
	if len(r.Ranks) < size {
		return nil, fmt.Errorf("rank %d did not report its load; %s", len(r.Ranks), remedy)
	}
	work := func(rank Rank) float64 {
		if r.Measure == Instructions {
			return rank.Instructions
		}
		return rank.Working
	}
	heaviest, total := 0.0, 0.0
	for _, rank := range r.Ranks {
		heaviest, total = max(heaviest, work(rank)), total+work(rank)
	}
	if heaviest == 0 || r.Seconds == 0 {
		return nil, errors.New("the program ended before any work was sampled; profile a run of some seconds at least")
	}
	for i, rank := range r.Ranks {
		r.Ranks[i].Load = work(rank) / heaviest * r.Seconds
	}
	if !slices.ContainsFunc(r.Ranks, func(rank Rank) bool { return rank.Arch != r.Ranks[0].Arch }) {
		r.Arch = r.Ranks[0].Arch
	}
	r.Imbalance = heaviest / total * float64(size)
	for _, doubt := range r.warnings(reports) {
		warn(doubt)
	}
	return r, nil
}

// warnings returns the reasons not to trust a profile.
func (r *Result) warnings(reports []report) (warnings []string) {
	var working, inMPI, samples, lost float64
	for _, report := range reports {
		working, inMPI = max(working, report.Working), inMPI+report.InMPI
		samples, lost = samples+report.samples, lost+report.lost
	}
	add := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	add(working < 1, "the heaviest rank worked for only %.2f s, so the loads are rough; profile a longer run", working)
	add(working >= 1 && working < r.Seconds/2, "the heaviest rank worked for %.3g s of %.3g s; the rest went to communication, files or shared cores, which the planner scales as if it were work", working, r.Seconds)
	add(working > 1.5*r.Seconds, "a rank kept %.1f cores busy, and the planner gives each rank one; profile with one thread a rank", working/r.Seconds)
	add(inMPI == 0 && len(reports) > 1, "no sample fell in a known MPI library; if it is linked statically, waiting was counted as work, so link it dynamically")
	add(lost > samples/100, "perf lost %.0f samples beside the %.0f that it kept, so the loads are rough; profile with a core for each rank", lost, samples)
	add(!r.hasMemory(), "the memory of some rank could not be measured, so the loads have none; install GNU time on every host")
	differs := func(x report) bool { return x.processor != reports[0].processor || x.Arch != reports[0].Arch }
	if other := slices.IndexFunc(reports, differs); other >= 0 {
		add(true, "%s and %s have different processors, so the loads are not those of one type; profile on one type at a time", reports[0].Host, reports[other].Host)
	}
	return warnings
}
