package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/plan/radio"
	"github.com/covey-ml/covey/internal/run"
)

// Radio returns the report of plan radio, for the nodes in a file.
func Radio(r radio.Result, nodes string, messages run.Messages) *Page {
	p := &Page{Command: "plan radio", Title: "Rates for " + baseName(nodes), Messages: messages}
	const meaning = "A slower node is heard farther away, so models mix in fewer rounds (a lower λ), but each round takes longer."
	p.Lead = meaning
	if plan := r.Plan; plan != nil {
		p.Lead = fmt.Sprintf("With these rates, %s exchange a model of %s in %s a round. %s", count(len(plan.Names), "node"), count(plan.ModelBits, "bit"), seconds(plan.Seconds), meaning)
		epoch := count(plan.EpochRounds, "round") + ", and " + whole(plan.AgreementRounds) + " of agreement"
		p.Tiles = []fact{
			{"Air time", seconds(plan.Seconds), "of one round"}, {"An epoch", seconds(plan.EpochSeconds), epoch},
			{"λ", number(plan.Lambda), "the target is " + number(plan.Target)},
		}
		if plan.Saving != nil {
			p.Tiles = append(p.Tiles, fact{"Saving", percent(*plan.Saving), "over a full mesh"})
		}
		search := fact{"Search", "heuristic", "a quicker plan may exist"}
		if plan.Exact {
			search = fact{"Search", "exact", "no plan within the limits is quicker"}
		}
		p.Tiles = append(p.Tiles, search)
		p.add("The plan", "", topologyCard(plan), airTimeCard(plan), nodesCard(plan))
	}
	if s := r.Sweep; s != nil {
		p.add("Other targets", fmt.Sprintf("The quickest plan found for each target, evaluated for %s of training at the learning rate %g.", count(s.Rounds, "round"), s.Rate), sweepCards(s, r.Plan)...)
	}
	return p
}

// RadioPicture draws who hears whom.
func RadioPicture(plan *radio.Plan) Picture {
	const maxNamed, maxWithRates = 40, 10 // more would hide the links
	var labels []string
	for i := 0; i < len(plan.Names) && len(plan.Names) <= maxNamed; i++ {
		labels = append(labels, clip(20, plan.Names[i]))
		if plan.Rates[i] > 0 && len(plan.Names) <= maxWithRates {
			labels[i] += ", " + radio.FormatRate(plan.Rates[i], 3)
		}
	}
	title := fmt.Sprintf("Who hears whom: lambda %.4f, %.4g s a round", plan.Lambda, plan.Seconds)
	return topologyPlot(plan, labels, true).picture(title)
}

// topologyPlot puts the nodes on a map, or in a circle if they have no positions.
func topologyPlot(plan *radio.Plan, labels []string, withLinks bool) *plot {
	p := &plot{X: axis{Title: "x (m)"}, Y: axis{Title: "y (m)"}, Map: true, Bare: plan.Positions == nil}
	at := make([]point, len(plan.Names))
	for i := range at {
		if p.Bare {
			at[i].X, at[i].Y = math.Sincos(2 * math.Pi * float64(i) / float64(len(at)))
		} else {
			at[i] = point{X: plan.Positions[i].X, Y: plan.Positions[i].Y}
		}
	}
	if withLinks {
		mutual, oneWay := linksOf(plan, at)
		p.add("both ways", links, 0, mutual...)
		p.add("one way", arrows, 1, oneWay...)
	}
	node := dots
	for i, text := range labels {
		p.Labels = append(p.Labels, label{at[i], text})
		node = spot
	}
	p.add("", node, 0, at...)
	return p
}

// linksOf returns the ends of each link, the sender's first.
func linksOf(plan *radio.Plan, at []point) (mutual, oneWay []point) {
	g := plan.Graph()
	for listener, senders := range plan.Hears {
		for _, sender := range senders {
			if !g.Linked(sender, listener) {
				oneWay = append(oneWay, at[sender], at[listener])
			} else if sender < listener {
				mutual = append(mutual, at[sender], at[listener])
			}
		}
	}
	return mutual, oneWay
}

func topologyCard(plan *radio.Plan) card {
	const maxNamed, maxLinks = 30, 5000
	var labels []string
	for i := 0; i < len(plan.Names) && len(plan.Names) <= maxNamed; i++ {
		labels = append(labels, clip(16, plan.Names[i]))
	}
	mutual, oneWay := linksOf(plan, make([]point, len(plan.Names)))
	n := (len(mutual) + len(oneWay)) / 2
	c := card{Title: "Who hears whom", Plot: topologyPlot(plan, labels, n <= maxLinks)}
	c.Caption = "A line joins two nodes that hear each other."
	if n > maxLinks {
		c.Caption = "The " + whole(n) + " links are too many to draw."
	} else if oneWay != nil {
		c.Caption += " An arrow is a one-way link, and points to the listener."
	}
	if plan.Positions == nil {
		c.Caption += " The nodes have no positions, so they stand in a circle."
	}
	return c
}

func airTimeCard(plan *radio.Plan) card {
	c := card{Title: "Air time of a round", Bars: []bar{{Name: "this plan", Value: plan.Seconds, Text: seconds(plan.Seconds)}}}
	for i, other := range []*float64{plan.CommonRateSeconds, plan.FullMeshSeconds} {
		b := bar{Name: []string{"best common rate", "full mesh"}[i], Text: "not possible", Muted: true}
		if other != nil {
			b.Value, b.Text = *other, seconds(*other)
		}
		c.Bars = append(c.Bars, b)
	}
	if channel := plan.Channel; channel != nil {
		c.Facts = []fact{
			{Name: "Path loss exponent", Value: number(channel.PathLoss)}, {Name: "Power at 1 m", Value: number(channel.Power) + " dBm"},
			{Name: "Bandwidth", Value: number(channel.Bandwidth/1e6) + " MHz"}, {Name: "Noise", Value: number(channel.Noise) + " dBm/Hz"},
		}
	}
	c.Facts = append(c.Facts, fact{Name: "Margin", Value: number(plan.Margin) + " bit/s"})
	if plan.MaxStepScale > 0 {
		c.Facts = append(c.Facts, fact{Name: "Step scales", Value: "at most " + number(plan.MaxStepScale)})
	}
	c.Caption = "The nodes transmit in turn. Covey computes the rates; it does not set them on a radio."
	return c
}

func nodesCard(plan *radio.Plan) card {
	g := newGrid("<Node", "Rate", "Air time", "Turn", "Step scale", "<Hears")
	for i, name := range plan.Names {
		rate, air := none, none
		if plan.Rates[i] > 0 {
			rate, air = radio.FormatRate(plan.Rates[i], 5), seconds(float64(plan.ModelBits)/plan.Rates[i])
		}
		var senders []string
		for _, j := range plan.Hears[i] {
			senders = append(senders, clip(40, plan.Names[j]))
		}
		g.add(false, words(name), cell{Text: rate}, cell{Text: air}, cell{Text: whole(slices.Index(plan.Turns, i) + 1)}, figure(plan.StepScales[i]), words(list(senders)))
	}
	return card{Title: "Rates", Wide: true, Table: g, Caption: "Rates are rounded down. A node that is little heard scales its steps up, so that its data counts as much as any other's."}
}

func sweepCards(s *radio.Sweep, chosen *radio.Plan) []card {
	times := &plot{X: axis{Title: "target λ"}, Y: fromZero("seconds a round")}
	bounds := &plot{X: axis{Title: "seconds on the air in all", MayLog: true}, Y: axis{Title: "bound", MayLog: true}}
	table := card{Title: "Sweep", Wide: true, Table: newGrid("Target", "λ", "A round", "All rounds", "Bound", "Largest step scale", "<Search")}
	var byTarget, byTime []point
	for _, r := range s.Plans {
		marked, bound := chosen != nil && chosen.Target == r.Target, number(r.Bound)
		byTarget = append(byTarget, point{X: r.Target, Y: r.Seconds})
		if marked {
			times.add("the plan", spot, 1, byTarget[len(byTarget)-1])
		}
		if !r.BoundApplies {
			bound += " (--rate too high)"
		} else if byTime = append(byTime, point{X: r.AirSeconds, Y: r.Bound}); marked {
			bounds.add("the plan", spot, 1, byTime[len(byTime)-1])
		}
		table.Table.add(marked, figure(r.Target), figure(r.Lambda), cell{Text: seconds(r.Seconds)}, cell{Text: seconds(r.AirSeconds)}, cell{Text: bound},
			figure(r.LargestStepScale), words(map[bool]string{true: "exact", false: "heuristic"}[r.Exact]))
	}
	if len(s.Unmet) > 0 {
		table.Caption = "No plan was found for these targets: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Unmet), "[]"), " ", ", ") + "."
	}
	chart := func(title, caption string, p *plot, points []point) card {
		if len(points) == 0 {
			return card{}
		}
		p.add("", line, 0, points...)
		p.add("", dots, 0, points...)
		slices.Reverse(p.Series) // the plan's spot on top
		return card{Title: title, Plot: p, Caption: caption}
	}
	return []card{
		chart("Air time by target", "A looser target allows higher rates.", times, byTarget),
		chart("Convergence against air time", "Wang and Joshi's bound on the mean squared gradient, where it applies; lower is better. With one-way links it is only a guide.", bounds, byTime),
		table,
	}
}
