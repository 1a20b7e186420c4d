package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/covey-ml/covey/internal/plan/cloud"
	"github.com/covey-ml/covey/internal/run"
)

// Cloud returns the report of plan cloud, for the loads in a file.
func Cloud(r *cloud.Result, loads string, messages run.Messages) *Page {
	p := &Page{Command: "plan cloud", Title: "Instances for " + baseName(loads), Messages: messages}
	p.Lead = fmt.Sprintf("For %s, the least %s comes from renting %s.", count(len(r.Loads), "rank"), r.Objective.Title(), r.FormatMix(&r.Mix))
	if !r.Optimal {
		p.Lead = fmt.Sprintf("For %s, the best mix found is %s. %s", count(len(r.Loads), "rank"), r.FormatMix(&r.Mix), r.Doubt())
	}
	if r.Deadline > 0 {
		p.Lead += " The deadline is " + seconds(r.Deadline) + "."
	}
	if r.Budget > 0 {
		p.Lead += " The budget is " + number(r.Budget) + "."
	}
	p.Tiles = []fact{
		{"Time", seconds(r.Time), "of one run"}, {"Cost", number(r.Cost), "of one run"},
		{"Price", number(r.PricePerHour), "for an hour"}, {"Instances", whole(len(r.Placement)), "of " + count(len(r.Instances), "type")},
	}
	if r.Arch != "" {
		p.Tiles = append(p.Tiles, fact{"Architecture", r.Arch, "of every instance"})
	}
	if r.Saving != nil && len(r.Instances) == 1 {
		p.Tiles = append(p.Tiles, fact{"Saving", "none", "the plan has one type"})
	} else if r.Saving != nil {
		p.Tiles = append(p.Tiles, fact{"Saving", percent(*r.Saving), "in " + r.Objective.Title() + ", over only " + r.BestSingle})
	}
	bars, table := compareClusters(r)
	p.add("The mix beside single types", "", bars, valueCard(r), tradeOffCard(r), table)
	p.add("Loads and placement", "", loadCard(r), timeCard(r), memoryCard(r), placementCard(r))
	var commands card
	if c := r.Commands; c != nil {
		commands = card{Title: "Starting the job", Commands: []fact{
			{Name: "Open MPI 4", Value: c.OpenMPI4 + " PROGRAM"}, {Name: "Open MPI 5", Value: c.OpenMPI5 + " PROGRAM"}, {Name: "Slurm", Value: c.Slurm + " PROGRAM"},
		}}
	}
	p.add("Using the plan", "", card{Title: "What to know", Sentences: r.Remarks}, commands)
	return p
}

func compareClusters(r *cloud.Result) (bars, table card) {
	singles, more := firstOf(r.Types, maxBars, "types")
	bars = card{Title: "Compared by " + r.Objective.Title(), Caption: "The best mix, and clusters of one type that meet the limits. Shorter is better." + more}
	table = card{Title: "Clusters", Wide: true, Table: newGrid("<Cluster", "Time", "Price an hour", "Cost", "Cost × time", "<Instances"), Caption: "Money is in the currency of the prices. Cost × time is the seconds squared, times the price of an hour." + more}
	add := func(name string, m *cloud.Mix) {
		instances, value := r.FormatMix(m), map[cloud.Objective]float64{cloud.CostDelay: m.CostDelay, cloud.Cost: m.Cost, cloud.Time: m.Time}[r.Objective]
		if m.MeetsLimits {
			bars.Bars = append(bars.Bars, bar{Name: name, Value: value, Muted: m != &r.Mix})
		} else {
			instances += " (beyond the limits)"
		}
		table.Table.add(m == &r.Mix, words(name), cell{Text: seconds(m.Time)}, figure(m.PricePerHour), figure(m.Cost), figure(m.CostDelay), words(instances))
	}
	add("best mix", &r.Mix)
	if r.Threshold != nil {
		add("threshold rule", r.Threshold)
	}
	for _, t := range singles {
		if t.Alone == nil {
			table.Table.add(false, words("only "+t.Name), cell{Text: none}, cell{Text: none}, cell{Text: none}, cell{Text: none}, words(t.WhyNotAlone()))
		} else {
			add("only "+t.Name, t.Alone)
		}
	}
	return bars, table
}

func valueCard(r *cloud.Result) card {
	byValue := slices.SortedStableFunc(slices.Values(r.Types), func(a, b cloud.Single) int { return cmp.Compare(a.PricePerSpeed, b.PricePerSpeed) })
	types, more := firstOf(byValue, maxBars, "types")
	c := card{Title: "Price of speed", Caption: "A type's price an hour for a core and a unit of speed. The plan rents those in colour." + more}
	for _, t := range types {
		c.Bars = append(c.Bars, bar{Name: t.Name, Value: t.PricePerSpeed, Muted: r.Instances[t.Name] == 0})
	}
	return c
}

func tradeOffCard(r *cloud.Result) card {
	var mixes, singles []point
	for _, m := range r.TradeOff {
		mixes = append(mixes, point{X: m.Time, Y: m.Cost})
	}
	for _, t := range r.Types[:min(len(r.Types), maxBars)] {
		if t.Alone != nil {
			singles = append(singles, point{X: t.Alone.Time, Y: t.Alone.Cost})
		}
	}
	p := &plot{X: fromZero("seconds of a run"), Y: fromZero("cost of a run")}
	p.add("", line, 0, mixes...)
	p.add("best mixes", dots, 0, mixes...)
	p.add("one type", dots, 1, singles...)
	p.add("chosen", spot, 2, point{X: r.Time, Y: r.Cost})
	c := card{Title: "Time against cost", Plot: p, Caption: "No mix is both quicker and cheaper than one of the best, whatever the deadline and budget."}
	if !r.TradeOffComplete {
		c.Caption = "A sample of the best mixes, whatever the deadline and budget. There may be better ones between two of them."
	}
	return c
}

// rankPlot shows a value for each rank, in the colour of the type that it is placed on.
func rankPlot(r *cloud.Result, unit string, value func(rank int, speed float64) float64) *plot {
	p := &plot{X: axis{Title: "rank", Whole: true, Include: []float64{-0.5, float64(len(r.Loads)) - 0.5}}, Y: axis{Title: unit, Include: []float64{0}}}
	for _, t := range r.Types {
		var points []point
		for _, in := range r.Placement {
			for i := 0; in.Type == t.Name && i < len(in.Ranks); i++ {
				points = append(points, point{X: float64(in.Ranks[i]), Y: value(in.Ranks[i], t.Speed)})
			}
		}
		slices.SortFunc(points, func(a, b point) int { return cmp.Compare(a.X, b.X) })
		p.add(t.Name, stems, len(p.Series), points...)
	}
	return p
}

func loadCard(r *cloud.Result) card {
	p := rankPlot(r, "seconds", func(rank int, _ float64) float64 { return r.Loads[rank] })
	return card{Title: "Load of each rank", Plot: p, Caption: "As measured. The colour is the type that the rank is placed on."}
}

func memoryCard(r *cloud.Result) card {
	if r.Memory == nil {
		return card{}
	}
	p := rankPlot(r, "GiB", func(rank int, _ float64) float64 { return r.Memory[rank] / (1 << 30) })
	return card{Title: "Memory of each rank", Plot: p, Caption: "At its peak. The colour is the type that the rank is placed on."}
}

func timeCard(r *cloud.Result) card {
	p := rankPlot(r, "seconds", func(rank int, speed float64) float64 { return r.Loads[rank] / speed })
	p.add("the run", guide, 0, point{X: p.X.Include[0], Y: r.Time}, point{X: p.X.Include[1], Y: r.Time})
	return card{Title: "Time of each rank, as placed", Plot: p, Caption: "The load over the speed of its core. A run lasts as long as its slowest rank."}
}

func placementCard(r *cloud.Result) card {
	const maxInstances = 100
	instances, more := firstOf(r.Placement, maxInstances, "instances")
	titles := []string{"<Host", "<Type", "Cores used"}
	if r.Memory != nil {
		titles = append(titles, "Memory used")
	}
	g := newGrid(append(titles, "Time", "<Ranks")...)
	for _, in := range instances {
		cells := []cell{words(in.Host), words(in.Type), {Text: fmt.Sprintf("%d of %d", len(in.Ranks), in.Cores)}}
		if r.Memory != nil {
			cells = append(cells, cell{Text: cloud.FormatBytes(in.Memory) + " of " + cloud.FormatBytes(r.TypeOf(in).Memory)})
		}
		g.add(false, append(cells, cell{Text: seconds(in.Time)}, words(formatRanges(in.Ranks)))...)
	}
	return card{Title: "Placement", Wide: true, Table: g, Caption: "The time is that of an instance's heaviest rank." + more}
}

// formatRanges writes numbers as in "0–3, 7".
func formatRanges(numbers []int) (text string) {
	numbers = slices.Sorted(slices.Values(numbers))
	for from, to := 0, 0; from < len(numbers); from = to + 1 {
		for to = from; to+1 < len(numbers) && numbers[to+1] == numbers[to]+1; {
			to++
		}
		if from > 0 {
			text += ", "
		}
		text += fmt.Sprint(numbers[from])
		if to > from {
			text += fmt.Sprint("–", numbers[to])
		}
	}
	return text
}
