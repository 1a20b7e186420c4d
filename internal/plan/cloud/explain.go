package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// explain says why there is no plan, and how far the deadline or the budget is from what some mix can meet.
func (f *frontier) explain(ctx context.Context, goal Goal, singles []single) error {
	for _, s := range singles {
		if s.alone != nil {
			f.mixes = append(f.mixes, s.alone)
		}
	}
	fastest, err := f.best(ctx, Goal{Objective: Time}, nil, tradeOffEffort)
	if err != nil {
		return err
	}
	if fastest == nil {
		return f.explainShortage()
	}
	none, found := "no mix meets", ""
	if !math.IsInf(f.lowest(goal, nil), 1) {
		none, found = "the search was cut short, and found no mix that meets", " that it found"
	}
	inTime := Goal{Objective: Cost, Deadline: goal.Deadline}
	if inTime.value(fastest) == math.Inf(1) {
		return fmt.Errorf("%s the deadline of %g s, since the fastest%s takes %g s; raise --deadline or add a faster type",
			none, goal.Deadline, found, roundUp(fastest.time))
	}
	cheapest, err := f.best(ctx, inTime, fastest, planEffort)
	if err != nil {
		return err
	}
	if goal.Deadline > 0 {
		found += " within the deadline"
	}
	return fmt.Errorf("%s the budget of %g, since the cheapest run%s costs %g; raise --budget",
		none, goal.Budget, found, roundUp(inTime.value(cheapest)))
}

// explainShortage says why the types cannot hold the job, however long it may take.
func (f *frontier) explainShortage() error {
	largest, roomiest := slices.Max(f.memory), 0.0
	cores, most := map[string]int{}, 0
	for _, t := range f.types {
		count := len(f.loads)
		if t.Max != nil {
			count = *t.Max
		}
		cores[t.Arch] += count * t.Cores
		most, roomiest = max(most, cores[t.Arch]), max(roomiest, cmp.Or(t.Memory, math.Inf(1)))
	}
	within := "in all"
	if len(cores) > 1 {
		within = "of one architecture"
	}
	switch {
	case largest > roomiest:
		return fmt.Errorf("rank %d needs %s of memory, and no type has more than %s for ranks; add a larger type",
			f.ranks[slices.Index(f.memory, largest)], FormatBytes(largest), FormatBytes(roomiest))
	case most < len(f.loads):
		return fmt.Errorf("the limits on instances allow %d cores %s, too few for %d ranks; raise a max or add a type",
			most, within, len(f.loads))
	case math.IsInf(f.lowest(Goal{Objective: Time}, nil), 1):
		return fmt.Errorf("the ranks need %s of memory, and do not fit into the instances that the limits allow; raise a max or add a type",
			FormatBytes(f.memoryOf(upTo(len(f.loads)))))
	}
	return errors.New("the search was cut short, and found no way to fit the ranks into the memory of the instances that the limits allow; " +
		"raise a max or add a type")
}

// roundUp keeps five digits, so that the figure in a message works as a limit.
func roundUp(x float64) float64 {
	scale := math.Pow(10, 4-math.Floor(math.Log10(x)))
	if scale < 1 {
		return math.Ceil(x)
	}
	return math.Ceil(x*scale*(1-rounding/2)) / scale
}

// Doubt says how much better than the plan a mix could be. It is empty for the proven optimum.
func (r *Result) Doubt() string {
	if r.Optimal {
		return ""
	}
	share := 1 - r.LowerBound/r.Objective.of(r.Time, r.PricePerHour)
	return fmt.Sprintf("This plan is not proven to be the best: another packing of the ranks' memory may have up to %g%% less %s.",
		math.Ceil(1e4*share)/100, r.Objective.Title())
}

func (r *Result) remarks() []string {
	var verdict string
	switch what := r.Objective.Title(); {
	case r.Saving == nil:
		verdict = "Only a mix will do: no single type has enough instances and meets the limits."
	case len(r.Instances) == 1 && !r.Optimal:
		verdict = fmt.Sprintf("No mix was found with less %s than %s alone.", what, r.BestSingle)
	case len(r.Instances) == 1:
		verdict = fmt.Sprintf("Mixing gains nothing: %s alone has the least %s.", r.BestSingle, what)
	case *r.Saving < rounding:
		verdict = fmt.Sprintf("The mix is as fast as the best single type, %s, and costs %.3g%% less.", r.BestSingle, 100**r.Gain)
	default:
		verdict = fmt.Sprintf("The mix has %.3g%% less %s than the best single type, %s.", 100**r.Saving, what, r.BestSingle)
	}
	remarks := []string{verdict}
	if !r.Optimal {
		remarks = append(remarks, r.Doubt())
	}
	if len(r.Archs()) > 1 {
		remarks = append(remarks, fmt.Sprintf("The instances are %s, so the program must be built for that; --arch chooses another architecture.", r.Arch))
	} else if r.Arch != "" {
		remarks = append(remarks, fmt.Sprintf("The instances are %s.", r.Arch))
	}
	leftOut := "communication"
	if r.Memory == nil {
		leftOut += " and memory"
	}
	remarks = append(remarks, "The model leaves "+leftOut+" out, so time a real run before you rely on the plan.")
	if i := slices.IndexFunc(r.Types, func(t Single) bool { return t.Burstable && r.Instances[t.Name] > 0 }); i >= 0 {
		remarks = append(remarks, r.Types[i].Name+" is burstable: it keeps its speed and price for only a part of the day.")
	}
	return remarks
}
