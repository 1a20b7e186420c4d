package cloud

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/sheet"
)

// listed is a row of the file of types, with 0 or "" for what it lacks.
type listed struct {
	Type
	processor string
	virtual   bool // it counts vCPUs
}

func say(to func(string), when bool, format string, args ...any) {
	if to != nil && when {
		to(fmt.Sprintf(format, args...))
	}
}

func namesOf(types []listed) string {
	var names []string
	for _, t := range types {
		names = append(names, t.Name)
	}
	return sheet.List(names, 3)
}

// choose returns the types that a plan may rent, says which it leaves out, and fails if none is left.
func (r *typeReader) choose(types []listed) ([]Type, error) {
	const remedy = "give --speed NAME=loads.csv with a profile of the job on each type, or fill in a speed column"
	price := table.Quote(r.Header[r.price])
	var messages []func()
	// leaveOut reports whether that leaves no type.
	leaveOut := func(unfit func(listed) bool, to func(string), why string) bool {
		out := slices.DeleteFunc(slices.Clone(types), func(t listed) bool { return !unfit(t) })
		types = slices.DeleteFunc(types, unfit)
		messages = append(messages, func() { say(to, len(out) > 0, "left out %s %s", namesOf(out), why) })
		return len(types) == 0
	}
	switch {
	case leaveOut(func(t listed) bool { return t.Speed == 0 }, r.Warn, "for want of a speed; "+remedy):
		return nil, fmt.Errorf("no type in %s has a known speed; %s", r.Path, remedy)
	case leaveOut(func(t listed) bool { return t.Price == 0 }, r.Warn, "for want of a price in column "+price):
		return nil, fmt.Errorf("no type with a known speed has a price in column %s of %s; choose other types, or another column with --price", price, r.Path)
	case leaveOut(func(t listed) bool { return t.Burstable && !r.Burstable }, r.Warn, "as burstable; --burstable lets a plan rent such types"):
		return nil, fmt.Errorf("every type in %s with a speed and a price is burstable, and keeps its speed for only a part of the day; "+
			"choose other types, or give --burstable", r.Path)
	case leaveOut(func(t listed) bool { return r.memory.index >= 0 && t.Memory == 0 }, r.Warn, "for want of an amount of memory"):
		return nil, fmt.Errorf("the loads have memory, and no type in %s with a speed and a price has; fill it in", r.Path)
	}
	if !slices.ContainsFunc(types, func(t listed) bool { return t.Arch != "" }) {
		if err := r.checkUnknownArch(types); err != nil {
			return nil, err
		}
	} else {
		leaveOut(func(t listed) bool { return t.Arch == "" }, r.Warn, "for want of an architecture; give it in a column arch")
		if arch, source := r.wantedArch(); arch != "" {
			offered := archsOf(types)
			if leaveOut(func(t listed) bool { return t.Arch != arch }, r.Note, fmt.Sprintf("as not %s, %s", table.Quote(arch), source)) {
				return nil, fmt.Errorf("the types in %s with a speed and a price are %s, and none is %s, %s",
					r.Path, sheet.List(offered, 6), table.Quote(arch), source)
			}
		}
	}
	r.NoteUnused(r.name, r.cores, r.price, r.speed, r.limit, r.arch, r.processor, r.threads, r.memory.index)
	say(r.Note, r.Price == "" && r.price != r.Find("price"), "prices are from column %s; --price names another", price)
	for _, message := range messages {
		message()
	}
	r.tellAssumptions(types)
	var usable []Type
	for _, t := range types {
		usable = append(usable, t.Type)
	}
	return usable, nil
}

func archsOf(types []listed) (archs []string) {
	for _, t := range types {
		archs = append(archs, t.Arch)
	}
	slices.Sort(archs)
	return slices.Compact(archs)
}

// wantedArch returns the architecture that the plan must have, if any, and words on where that comes from.
func (r *typeReader) wantedArch() (arch, source string) {
	switch r.Arch {
	case AnyArch:
		return "", ""
	case "":
		return r.Job.Arch, "the architecture of the loads; --arch chooses another, or any"
	}
	return r.Arch, "which --arch asks for"
}

// checkUnknownArch fails unless types of which none has a known architecture may be taken to have the same.
func (r *typeReader) checkUnknownArch(types []listed) error {
	if r.Arch != "" && r.Arch != AnyArch {
		return fmt.Errorf("--arch cannot choose, as %s does not tell the architecture of %s; give it in a column arch", r.Path, namesOf(types))
	}
	if i := slices.IndexFunc(types, func(t listed) bool { return t.processor != types[0].processor }); i >= 0 {
		return fmt.Errorf("%s has the unknown processors %s and %s, which may not run one program; give their architectures in a column arch",
			r.Path, table.Quote(types[0].processor), table.Quote(types[i].processor))
	}
	return nil
}

// tellAssumptions says what was assumed of the types that are left.
func (r *typeReader) tellAssumptions(types []listed) {
	those := func(are func(listed) bool) []listed {
		return slices.DeleteFunc(slices.Clone(types), func(t listed) bool { return !are(t) })
	}
	say(r.Warn, len(those(func(t listed) bool { return t.Speed > 1/oddSpeed && t.Speed < oddSpeed })) == 0,
		"no type has a speed near 1, that of the machine where the loads were measured; if the speeds are percentages or scores, divide them by that machine's, or times and costs will be wrong")

	export := types[0].virtual
	say(r.Warn, types[0].Arch == "" && (r.Job.Arch != "" || export && len(types) > 1),
		"%s does not tell the types' architecture, so all are taken to be %s; give it in a column arch", r.Path, cmp.Or(r.Job.Arch, "of one"))

	say(r.Warn, r.Job.Memory != nil && r.memory.index < 0,
		"%s does not tell the types' memory, so the ranks may not fit; give it in a column memory_gib", r.Path)
	say(r.Warn, r.Job.Memory == nil && r.Reserve != nil, "--reserve changes nothing, as the loads have no memory; covey profile measures it")
	say(r.Note, r.memory.index >= 0 && r.Reserve == nil && export,
		"%g%% of each instance's memory is left to its system; --reserve sets that share", 100*exportReserve)

	if r.ThreadsPerCore == 0 {
		unknown := those(func(t listed) bool { return t.virtual && t.ThreadsPerCore == 0 })
		say(r.Warn, len(unknown) > 0,
			"vCPUs are not cores: each is taken as one, but on most x86 types two share a core; give --threads-per-core 2 for those, or 1 to confirm")
		shared := those(func(t listed) bool { return t.virtual && t.ThreadsPerCore > 1 })
		say(r.Note, len(shared) > 0 && r.threads < 0,
			"two vCPUs count as one core on %s, going by the processor; a column threads_per_core corrects that", namesOf(shared))
	}
	wasted := those(func(t listed) bool { return t.ThreadsPerCore > 0 && t.ThreadsPerCore < r.ThreadsPerCore })
	say(r.Warn, len(wasted) > 0, "--threads-per-core leaves cores of %s idle; without it each type has its own number", namesOf(wasted))
}
