package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/covey-ml/covey/internal/base/plural"
	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/cli/help"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
	"github.com/covey-ml/covey/internal/dist/gossip"
	"github.com/covey-ml/covey/internal/dist/topology"
	"github.com/covey-ml/covey/internal/learn/meshnode"
	"github.com/covey-ml/covey/internal/plan/radio"
	"github.com/covey-ml/covey/internal/plan/sheet"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
	"github.com/covey-ml/covey/internal/score"
)

// radioCall is the command line of plan radio.
type radioCall struct {
	flags               *pflag.FlagSet
	reading             format.Flags
	goal                radio.Goal
	channel             radio.Channel
	training            radio.Training
	sweep               bool
	agree               int64
	model, output, plot string
	report              reportFlag
}

func (a *app) planRadioCommand() *cobra.Command {
	c := &radioCall{
		goal:     radio.Goal{ModelBits: radio.DefaultModelBits, Epoch: radio.Epoch{Rounds: radio.DefaultEpochRounds}},
		training: radio.Training{Rounds: 100_000},
	}
	cmd := &cobra.Command{
		Use:   "radio NODES.csv",
		Short: "Choose the rate at which each node of a mesh transmits",
		Long: `Choose the rate at which each node of a mesh transmits, so that a round of gossip takes the least
air time and models still mix as fast as --lambda asks. Covey computes the rates; it does not set
them on a radio.

NODES.csv has the columns name,x,y in metres, or is a matrix of measured capacities in bit/s with a
named row for each sender and a named column for each listener.`,
		Example: `  covey plan radio nodes.csv --sweep
  covey plan radio nodes.csv --lambda 0.8 -o plan.json --plot plan.svg`,
		Args: cobra.MatchAll(atLeast("NODES.csv"), cobra.MaximumNArgs(1)),
		RunE: a.action(func(ctx context.Context, r run.Runtime, args []string) error {
			c.reading = config.Input(a.options, args).Flags
			if err := cmp.Or(r.Check(), c.check()); err != nil {
				return usage.Errorf("%v", err)
			}
			if err := c.checkOutputs(ctx, args[0]); err != nil {
				return err
			}
			r, messages := run.Listen(r)
			result, err := c.run(ctx, r, args[0])
			if err != nil {
				return err
			}
			if err := c.write(ctx, r, result.Plan); err != nil {
				return err
			}
			if err := c.report.write(ctx, r, func() *report.Page { return report.Radio(result, args[0], messages()) }); err != nil {
				return err
			}
			return a.print(result, func(p *page) { describeRadio(p, result) })
		}),
	}
	c.addFlags(cmd.Flags())
	help.Under(cmd.Flags(), config.ReadingGroup.Title, func() {
		a.addOptions(cmd.Flags(), config.Header, config.NoHeader, config.Delimiter, config.Decimal, config.Encoding)
	})
	return cmd
}

func (c *radioCall) addFlags(f *pflag.FlagSet) {
	c.flags, f.SortFlags = f, false
	usual := radio.DefaultChannel
	f.Float64Var(&c.goal.Lambda, "lambda", 0, "keep λ at most `X`, from 0 (a full mesh) to below 1; higher makes rounds quicker and mixing slower")
	help.Under(f, "Radio", func() {
		f.Float64Var(&c.channel.PathLoss, "path-loss", usual.PathLoss, "power falls with distance to this `EXPONENT`")
		f.Float64Var(&c.channel.Power, "power", usual.Power, "the power received at 1 m, in `DBM` (default 0)")
		f.Float64Var(&c.channel.Bandwidth, "bandwidth", usual.Bandwidth, "the channel's width in `HZ`")
		f.Float64Var(&c.channel.Noise, "noise", usual.Noise, "the noise in `DBM` per Hz")
		f.Float64Var(&c.goal.Margin, "margin", 0, "keep rates this many `BIT/S` under the capacity of their links")
	})
	f.Float64Var(&c.goal.MaxStepScale, "max-step-scale", 0, "let no node weigh less than 1/`X` of an equal share in the consensus (default: no limit)")
	wholeFlag(f, &c.goal.ModelBits, "model-bits", "a model has `N` bits, at 32 a parameter")
	f.StringVar(&c.model, "model", "", "take the bits, and the rounds of an epoch, from a model's `FILE`")
	f.BoolVar(&c.goal.Epoch.Compressed, "compress", false, "count the bits that train --compress sends")
	wholeFlag(f, &c.goal.Epoch.Rounds, "epoch-rounds", "an epoch has `N` rounds before those of agreement")
	f.Int64Var(&c.agree, "agree", 0, "count `N` rounds of agreement an epoch (default: as many as train takes)")
	f.StringVarP(&c.output, "output", "o", "", "write the plan to `FILE`")
	f.StringVar(&c.plot, "plot", "", "draw who hears whom in `FILE`: .svg, .png or .pdf")
	c.report.add(f)
	f.BoolVar(&c.sweep, "sweep", false, "tabulate air time and the convergence bound for a range of targets")
	wholeFlag(f, &c.training.Rounds, "rounds", "the sweep is for `N` rounds of training")
	f.Float64Var(&c.training.Rate, "rate", 0.01, "the sweep's bound is for this learning `RATE`")
}

// wholeFlag adds a flag for a whole number that may be written as 2.5e6. Its default is *count.
func wholeFlag(f *pflag.FlagSet, count *int64, name, usage string) {
	f.Func(name, fmt.Sprintf("%s (default %d)", usage, *count), func(text string) error {
		x, err := parseFloat(text)
		if err == nil && (x != math.Trunc(x) || math.Abs(x) > 1e18) {
			return errors.New("it must be a whole number up to 1e18")
		}
		*count = int64(x)
		return err
	})
}

// given returns the first of these flags that is on the command line, or "".
func (c *radioCall) given(names ...string) string {
	if i := slices.IndexFunc(names, c.flags.Changed); i >= 0 {
		return "--" + names[i]
	}
	return ""
}

func (c *radioCall) check() error {
	switch {
	case c.given("lambda") == "" && !c.sweep:
		return errors.New("give a target with --lambda X, such as 0.8, or compare targets with --sweep")
	case c.given("lambda") == "" && c.given("output", "plot") != "":
		return fmt.Errorf("%s needs one plan; choose it with --lambda X", c.given("output", "plot"))
	case !c.sweep && c.given("rounds", "rate") != "":
		return fmt.Errorf("%s applies only to --sweep; add that, or leave it out", c.given("rounds", "rate"))
	case c.model != "" && c.given("model-bits") != "":
		return errors.New("--model and --model-bits both give the model's size; leave one of them out")
	case c.plot != "" && !report.IsPicture(c.plot):
		return fmt.Errorf("--plot %s must end in .svg, .png or .pdf", c.plot)
	case c.goal.Epoch.Rounds < 1 || c.goal.Epoch.Rounds > 1e9:
		return errors.New("--epoch-rounds must be from 1 to 1e9")
	case c.agree < 0 || c.agree > config.MaxAgreement:
		return fmt.Errorf("--agree must be from 0 to %d", config.MaxAgreement)
	case c.output == "-":
		return errors.New("-o needs a file; --json prints the plan's figures")
	case c.output != "" && c.plot != "" && outputs.SamePlace(c.output, c.plot):
		return errors.New("-o and --plot name the same file; choose two names")
	}
	return cmp.Or(c.goal.Check(), c.channel.Check(), c.training.Check(), c.reading.Check())
}

func (c *radioCall) checkOutputs(ctx context.Context, nodes string) error {
	inputs := []string{nodes, cmp.Or(c.model, nodes)}
	if c.plot != "" && outputs.IsInput(ctx, c.plot, inputs) {
		return usage.Errorf("--plot %s would replace an input; choose another name", c.plot)
	}
	for _, path := range []string{c.output, c.plot} {
		if path != "" {
			if err := outputs.Check(ctx, path, 0, inputs...); err != nil {
				return err
			}
		}
	}
	return c.report.check(ctx, inputs, c.output, c.plot)
}

func (c *radioCall) run(ctx context.Context, r run.Runtime, nodes string) (result radio.Result, err error) {
	network, err := radio.ReadNetwork(ctx, nodes, sheet.Options{Flags: c.reading, Note: r.Note, Warn: r.Warn})
	if err != nil {
		return result, err
	}
	network.Channel = c.channel
	if network.Measured != nil {
		if flag := c.given("path-loss", "power", "bandwidth", "noise"); flag != "" {
			return result, usage.Errorf("%s applies to positions, and %s holds measured capacities; leave it out", flag, nodes)
		}
		r.Note(nodes + ": read as capacities in bit/s, from the node of each row to the node of each column")
	}
	for _, warning := range c.channel.Warnings() {
		r.Warn(warning)
	}
	if err := c.countBits(ctx, len(network.Names)); err != nil {
		return result, err
	}
	if c.given("lambda") != "" {
		if result.Plan, err = network.Plan(ctx, c.goal); err != nil {
			return result, err
		}
		adviseOnPlan(r, result.Plan)
	}
	if c.sweep {
		result.Sweep, err = network.Sweep(ctx, c.goal, c.training, cmp.Or(r.Threads, runtime.GOMAXPROCS(0)), func(done, total int64) {
			r.Progress(run.Stage{Name: "planning"}, done, total)
		})
	}
	return result, err
}

// countBits gives the goal what gossip sends among so many nodes.
func (c *radioCall) countBits(ctx context.Context, nodes int) error {
	epoch := &c.goal.Epoch
	epoch.AgreementBits = c.goal.ModelBits
	epoch.AgreementRounds = func(g topology.Graph, lambda float64) int {
		if c.given("agree") != "" {
			return int(c.agree)
		}
		return gossip.AgreementRounds(g, lambda, epoch.Compressed)
	}
	s := gossip.Schedule{Size: int((c.goal.ModelBits + 31) / 32)}
	if c.model != "" {
		m, err := score.LoadModel(ctx, c.model)
		if err != nil {
			return err
		}
		if s, err = meshnode.ScheduleOf(m, nodes); err != nil {
			return err
		}
	} else if !epoch.Compressed {
		return nil
	}
	if c.given("epoch-rounds") != "" || s.Steps == 0 {
		s.Steps = epoch.Rounds
	}
	s.Compressed = epoch.Compressed
	epoch.Rounds, epoch.AgreementBits = s.Steps, s.Bits(gossip.Turn{Agreeing: true})
	c.goal.ModelBits = epoch.AgreementBits
	if s.Stripes() > 1 {
		c.goal.ModelBits = (s.StepBits(s.Steps) + s.Steps/2) / s.Steps
	}
	return nil
}

func (c *radioCall) write(ctx context.Context, r run.Runtime, plan *radio.Plan) error {
	if c.plot != "" {
		draw := func(w io.Writer) error { return report.RadioPicture(plan).Write(w, c.plot) }
		if err := vfs.Write(ctx, c.plot, draw); err != nil {
			return err
		}
		r.Note("drew the plan in " + c.plot)
	}
	if c.output != "" {
		if err := vfs.Write(ctx, c.output, plan.Write); err != nil {
			return err
		}
		r.Note("wrote the plan to " + c.output)
	}
	return nil
}

func adviseOnPlan(r run.Runtime, plan *radio.Plan) {
	if !plan.Exact {
		r.Note(fmt.Sprintf("%d nodes are too many to try every plan, so this one is a heuristic's: it meets the target, but a quicker one may exist", len(plan.Names)))
	}
	if slowest := slices.Min(plan.Rates); plan.Margin > 0 && plan.Margin < min(100, slowest/1000) {
		r.Warn(fmt.Sprintf("--margin is in bit/s, so %v leaves next to no room; for a margin in dB, lower --power by as much", plan.Margin))
	}
	if most := slices.Max(plan.StepScales); most > gossip.MaxStepScale {
		name := table.Quote(plan.Names[slices.Index(plan.StepScales, most)])
		r.Warn(fmt.Sprintf("node %s is so little heard that its data counts fully only with steps %.3g times as large, and training allows %d; "+
			"--max-step-scale 4 gives a more even plan", name, most, gossip.MaxStepScale))
	}
}

func describeRadio(p *page, result radio.Result) {
	if result.Plan != nil {
		describeNodes(p, result.Plan)
		describeRound(p, result.Plan)
	}
	if result.Sweep != nil {
		describeSweep(p, result.Sweep)
	}
}

func describeNodes(p *page, plan *radio.Plan) {
	rows := []row{{"node", "rate", "turn", "step scale", "hears"}}
	for i, name := range plan.Names {
		rate, senders := "-", []string{"-"}
		if len(plan.Names) > 1 {
			rate, senders = radio.FormatRate(plan.Rates[i], 5), nil
		}
		for _, j := range plan.Hears[i] {
			senders = append(senders, plan.Names[j])
		}
		rows = append(rows, row{name, rate, slices.Index(plan.Turns, i) + 1, fmt.Sprintf("%.3g", plan.StepScales[i]), strings.Join(senders, ", ")})
	}
	p.Table(rows...)
}

func describeRound(p *page, plan *radio.Plan) {
	saving, search := "- (some nodes cannot hear each other at any rate)", "heuristic"
	if plan.Saving != nil {
		saving = fmt.Sprintf("%.1f%%", 100**plan.Saving)
	}
	if plan.Exact {
		search = "exact"
	}
	p.Table(
		row{"lambda", fmt.Sprintf("%.4f (target %v)", plan.Lambda, plan.Target)},
		row{"bits a round", plan.ModelBits},
		row{"seconds a round", plan.Seconds},
		row{"  at the best common rate", plan.CommonRateSeconds},
		row{"  in a full mesh", plan.FullMeshSeconds},
		row{"saving over a full mesh", saving},
		row{"seconds an epoch", plan.EpochSeconds},
		row{"  in " + plural.Count(plan.EpochRounds, "round"), plan.Seconds * float64(plan.EpochRounds)},
		row{"  in " + plural.Count(plan.AgreementRounds, "round") + " of agreement", plan.AgreementSeconds},
		row{"search", search},
	)
}

func describeSweep(p *page, s *radio.Sweep) {
	total := "seconds for " + plural.Count(s.Rounds, "round")
	rows := []row{{"target", "lambda", "seconds a round", "agreement", total, "bound", "largest step scale", "exact"}}
	for _, r := range s.Plans {
		bound := terminal.FormatCell(r.Bound)
		if !r.BoundApplies {
			bound += " (--rate too high)"
		}
		lambda, scale := fmt.Sprintf("%.4f", r.Lambda), fmt.Sprintf("%.3g", r.LargestStepScale)
		rows = append(rows, row{r.Target, lambda, r.Seconds, r.AgreementRounds, r.AirSeconds, bound, scale, r.Exact})
	}
	p.Table(rows...)
	if len(s.Unmet) > 0 {
		p.Table(row{"no plan found for", strings.Trim(fmt.Sprint(s.Unmet), "[]")})
	}
}
