package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-ml/covey/internal/base/usage"
	"github.com/covey-ml/covey/internal/cli/help"
	"github.com/covey-ml/covey/internal/cli/outputs"
	"github.com/covey-ml/covey/internal/cli/terminal"
	"github.com/covey-ml/covey/internal/config"
	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/cloud"
	"github.com/covey-ml/covey/internal/plan/sheet"
	"github.com/covey-ml/covey/internal/report"
	"github.com/covey-ml/covey/internal/run"
)

// cloudCall is the command line of plan cloud.
type cloudCall struct {
	loads, instances, hosts, output string
	speeds                          map[string]string // a number or a profile, by the type's name
	reading                         format.Flags
	types                           cloud.TypeOptions
	goal                            cloud.Goal
	report                          reportFlag
}

func (a *app) planCloudCommand() *cobra.Command {
	c := cloudCall{speeds: map[string]string{}}
	cmd := &cobra.Command{
		Use:   "cloud --loads LOADS --instances TYPES [-o DIR]",
		Short: "Choose the best mix of instance types for an MPI job, and place its ranks",
		Long: `Choose the best mix of instance types for an MPI job, and place its ranks.

LOADS is a CSV file of rank,load in seconds and optionally memory_mib and arch, as covey profile writes
it. TYPES is a CSV file of name,cores,price,speed and optionally max, memory_gib and arch, or a provider's
price export. A price is for an instance and an hour. A speed is for a core, and is 1 on the machine
where LOADS was measured. A plan has one architecture, and its ranks fit into each instance's memory.`,
		Example: `  covey plan cloud --loads loads.csv --instances types.csv -o plan
  covey plan cloud --loads c5.csv --instances prices.csv --speed 'c5.*=1,m5a.*=m5a.csv'`,
		Args: cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, r run.Runtime, _ []string) error {
			if err := c.check(ctx); err != nil {
				return err
			}
			r, messages := run.Listen(r)
			result, err := c.plan(ctx, r)
			if err != nil {
				return err
			}
			if err := c.report.write(ctx, r, func() *report.Page { return report.Cloud(result, c.loads, messages()) }); err != nil {
				return err
			}
			return a.print(result, func(p *page) { describeCloudPlan(p, result) })
		}),
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&c.loads, "loads", "", "the `FILE` of rank,load")
	f.StringVar(&c.instances, "instances", "", "the `FILE` of instance types")
	f.Func("speed", "take the speed of a type, or of a family such as 'c5.*', from a profile of the job on it or from a number: `NAME=FILE|X`", eachItem(c.addSpeed))
	f.StringVar(&c.types.Price, "price", "", "take prices from `COLUMN` (default: price, or the price on demand)")
	f.Func("arch", "rent types of architecture `ARCH`, such as x86_64 or arm64, or the best of any (default: that of the loads, else any)", c.setArch)
	help.Offer(f, "arch", "x86_64", "arm64", cloud.AnyArch)
	f.BoolVar(&c.types.Burstable, "burstable", false, "also rent types that keep their speed for only a part of the day")
	f.Func("reserve", "leave `PERCENT` of each instance's memory to its system (default: 10% if the file counts vCPUs, else 0%)", c.setReserve)
	f.Func("threads-per-core", "count `N` vCPUs as one core on every type (default: what the file tells of each, else 1)", func(text string) (err error) {
		if c.types.ThreadsPerCore, err = strconv.Atoi(text); err != nil || c.types.ThreadsPerCore < 1 {
			return errors.New("it must be a whole number from 1 up")
		}
		return nil
	})
	f.StringVar((*string)(&c.goal.Objective), "objective", string(cloud.CostDelay), "minimise `WHAT`: cost-delay (cost × time), cost or time")
	help.Offer(f, "objective", "cost-delay", "cost", "time")
	f.Func("deadline", "let a run take at most `TIME`: seconds, or such as 1h30m", func(text string) (err error) {
		if d, err := time.ParseDuration(text); err == nil {
			text = fmt.Sprint(d.Seconds())
		} else if _, err := parseFloat(text); err != nil {
			return errors.New("it must be seconds, or hours, minutes and seconds as in 36h or 1h30m")
		}
		c.goal.Deadline, err = parseAboveZero(text)
		return err
	})
	f.Func("budget", "let a run cost at most `AMOUNT`, in the prices' currency", func(text string) (err error) {
		c.goal.Budget, err = parseAboveZero(string(table.WithoutUnit([]byte(text))))
		return err
	})
	f.StringVar(&c.hosts, "hosts", "", "take real host names from a `FILE` of host,type")
	f.StringVarP(&c.output, "output", "o", "", "write the rankfile, the host lists and the mpirun command into `DIR`")
	c.report.add(f)
	f.StringVar(&c.reading.Delimiter, "delimiter", "", "the `CHARACTER` between the files' cells, or tab (default: detected)")
	f.StringVar(&c.reading.Decimal, "decimal", "", "the files' decimal `MARK`: point or comma (default: detected)")
	help.Offer(f, "decimal", config.Decimal.Completions...)
	f.StringVar(&c.reading.Encoding, "encoding", "", "the files' `ENCODING`, such as utf-16le (default: detected)")
	return cmd
}

func parseAboveZero(text string) (float64, error) {
	x, err := parseFloat(text)
	if err == nil && (!(x > 0) || math.IsInf(x, 0)) {
		err = errors.New("it must be above 0")
	}
	return x, err
}

func (c *cloudCall) setArch(text string) error {
	if c.types.Arch = cloud.ParseArch(text); c.types.Arch == "" {
		return errors.New("it must be an architecture such as x86_64 or arm64, or any")
	}
	return nil
}

func (c *cloudCall) setReserve(text string) error {
	number, marked := strings.CutSuffix(text, "%")
	percent, err := parseFloat(number)
	if err != nil || !(percent >= 0 && percent < 100) || !marked && percent != 0 {
		return errors.New("it must be a percentage under 100%, such as 15%")
	}
	c.types.Reserve = new(percent / 100)
	return nil
}

func (c *cloudCall) addSpeed(item string) error {
	name, source, _ := strings.Cut(item, "=")
	if name == "" || source == "" {
		return errors.New("write it as NAME=loads.csv or NAME=1.25")
	}
	for earlier := range c.speeds {
		if table.Key(earlier) == table.Key(name) {
			return fmt.Errorf("%s has a speed already", table.Quote(name))
		}
	}
	c.speeds[name] = source
	return nil
}

func (c *cloudCall) check(ctx context.Context) error {
	switch {
	case c.loads == "":
		return usage.Errorf("name the ranks' loads with --loads FILE; covey profile measures them")
	case c.instances == "":
		return usage.Errorf("name the instance types with --instances FILE")
	case !slices.Contains([]cloud.Objective{cloud.CostDelay, cloud.Cost, cloud.Time}, c.goal.Objective):
		return usage.Errorf("--objective must be cost-delay, cost or time")
	case c.output == "-" || strings.Contains(c.output, "://"):
		return usage.Errorf("-o must name a local folder, where mpirun can read the plan")
	}
	if err := c.reading.Check(); err != nil {
		return usage.Errorf("%w", err)
	}
	inputs := slices.AppendSeq([]string{c.loads, c.instances, c.hosts}, maps.Values(c.speeds))
	inputs = slices.DeleteFunc(inputs, func(path string) bool { return path == "" || path == "-" })
	for _, path := range cloud.Files(c.output) {
		if c.output != "" && outputs.IsInput(ctx, path, inputs) {
			return usage.Errorf("-o %s would replace the input %s; choose another folder", c.output, path)
		}
	}
	if _, err := os.Stat(c.output); c.output != "" && c.report.path != "" && errors.Is(err, fs.ErrNotExist) && outputs.SamePlace(filepath.Dir(c.report.path), filepath.Clean(c.output)) {
		return nil // the report goes into a folder that is yet to be made
	}
	return c.report.check(ctx, inputs, c.output)
}

func (c *cloudCall) plan(ctx context.Context, r run.Runtime) (*cloud.Result, error) {
	reading := sheet.Options{Flags: c.reading, Note: r.Note, Warn: r.Warn}
	job, err := cloud.ReadLoads(ctx, c.loads, reading)
	if err != nil {
		return nil, err
	}
	if !cloud.InSeconds(job.Loads) {
		r.Warn(fmt.Sprintf("the loads in %s look like counts, so times and costs have no real unit; covey profile writes seconds", c.loads))
	}
	catalog, err := c.readTypes(ctx, job, reading)
	if err != nil {
		return nil, err
	}
	var hosts *cloud.Hosts
	if c.hosts != "" {
		if hosts, err = cloud.ReadHosts(ctx, c.hosts, catalog, reading); err != nil {
			return nil, err
		}
	}
	result, err := cloud.Plan(ctx, job, catalog.Types, c.goal)
	if err == nil && hosts != nil {
		err = result.UseHosts(hosts, r.Warn)
	}
	if err != nil || c.output == "" {
		return result, err
	}
	if hosts == nil {
		r.Note("the hosts' names are made up; give the instances those names, or list real ones in --hosts FILE")
	}
	if strings.ContainsAny(c.output, ":,") {
		r.Warn(fmt.Sprintf("Open MPI takes colons and commas in a path for separators; rename %s before you use it", c.output))
	}
	return result, result.Write(ctx, c.output)
}

func (c *cloudCall) readTypes(ctx context.Context, job cloud.Job, reading sheet.Options) (*cloud.Catalog, error) {
	o := c.types
	o.Options, o.Job, o.Speeds = reading, job, map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(c.speeds)) {
		speed, err := parseFloat(c.speeds[name])
		if err != nil {
			if speed, err = cloud.MeasureSpeed(ctx, job.Loads, c.speeds[name], reading); err != nil {
				return nil, err
			}
			o.Note(fmt.Sprintf("%s has speed %s, by %s against %s", name, terminal.FormatCell(speed), c.speeds[name], c.loads))
		}
		o.Speeds[name] = speed
	}
	return cloud.ReadTypes(ctx, c.instances, o)
}

// A page shows about so many points of the trade-off; --json has them all.
const tradeOffRows = 12

func rentedTypes(r *cloud.Result) []row {
	rows := []row{{"rent", "type", "ranks"}}
	if r.Memory != nil {
		rows[0] = append(rows[0], "memory of the fullest")
	}
	for rest := r.Placement; len(rest) > 0; rest = rest[r.Instances[rest[0].Type]:] {
		t, ranks, fullest := r.TypeOf(rest[0]), 0, 0.0
		for _, in := range rest[:r.Instances[t.Name]] {
			ranks, fullest = ranks+len(in.Ranks), max(fullest, in.Memory)
		}
		cells := row{r.Instances[t.Name], t.Name, ranks, cloud.FormatBytes(fullest) + " of " + cloud.FormatBytes(t.Memory)}
		rows = append(rows, cells[:len(rows[0])])
	}
	return rows
}

func offeredTypes(r *cloud.Result) []row {
	cells := func(name, arch, memory any, others ...any) row {
		known := row{name}
		if r.Arch != "" {
			known = append(known, arch)
		}
		if r.Memory != nil {
			known = append(known, memory)
		}
		return append(known, others...)
	}
	rows := []row{cells("type", "arch", "memory for ranks", "cores", "price/h", "speed", "max", "price per core and speed")}
	for _, t := range r.Types {
		var limit any = "-"
		if t.Max != nil {
			limit = *t.Max
		}
		rows = append(rows, cells(t.Name, t.Arch, cloud.FormatBytes(t.Memory), t.Cores, t.Price, t.Speed, limit, t.PricePerSpeed))
	}
	return rows
}

func describeCloudPlan(p *page, r *cloud.Result) {
	p.Table(rentedTypes(r)...)

	rows := []row{{"cluster", "seconds", "price/h", "cost", "cost × time", "instances"}}
	compared := func(title string, m *cloud.Mix) row {
		instances := r.FormatMix(m)
		if !m.MeetsLimits {
			instances += " (beyond the limits)"
		}
		return row{title, m.Time, m.PricePerHour, m.Cost, m.CostDelay, instances}
	}
	rows = append(rows, compared("best mix", &r.Mix))
	if r.Threshold != nil {
		rows = append(rows, compared("threshold rule", r.Threshold))
	}
	for _, t := range r.Types {
		if t.Alone == nil {
			rows = append(rows, row{"only " + t.Name, "-", "-", "-", "-", t.WhyNotAlone()})
		} else {
			rows = append(rows, compared("only "+t.Name, t.Alone))
		}
	}
	p.Table(rows...)
	p.Table(offeredTypes(r)...)

	rows = []row{{"trade-off", "seconds", "cost", "instances"}}
	last := len(r.TradeOff) - 1
	for i, m := range r.TradeOff {
		var marks []string
		if i == 0 {
			marks = append(marks, "fastest")
		}
		if i == last && r.TradeOffComplete {
			marks = append(marks, "cheapest")
		}
		if m.Time == r.Time && m.PricePerHour == r.PricePerHour {
			marks = append(marks, "chosen")
		}
		if marks != nil || i == last || i%(last/tradeOffRows+1) == 0 {
			rows = append(rows, row{strings.Join(marks, ", "), m.Time, m.Cost, r.FormatMix(&m)})
		}
	}
	p.Table(rows...)

	if c := r.Commands; c != nil {
		p.Table(row{"Open MPI 4", c.OpenMPI4 + " PROGRAM"}, row{"Open MPI 5", c.OpenMPI5 + " PROGRAM"}, row{"Slurm", c.Slurm + " PROGRAM"})
	}
	rows = nil
	for _, remark := range r.Remarks {
		rows = append(rows, row{remark})
	}
	p.Table(rows...)
}
