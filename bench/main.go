// Bench runs Covey and its peers in turn on the same cores, checks the quality of each, and
// prints the tables of docs/benchmarks.md. That page describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type suite struct {
	name, title string
	needsData   bool
	run         func(*session)
}

var suites = []suite{
	{"click", "Training on the click log", false, clickSuite},
	{"one-pass", "One pass", true, onePassSuite},
	{"store", "The column store", false, storeSuite},
	{"sets", "Model sets, crosses and retraining", false, setsSuite},
	{"memory", "Beyond memory", false, memorySuite},
	{"features", "Ten million features", false, featuresSuite},
	{"floats", "Tables of numbers", false, floatsSuite},
	{"tables", "Printed and actual scores", true, tablesSuite},
	{"auto", "Trees and blends on real tables", true, autoSuite},
	{"trees", "Trees at equal settings", true, treesSuite},
	{"text", "Text", true, textSuite},
	{"topics", "Texts in several languages", true, topicsSuite},
	{"labels", "Several labels a row, and many classes", true, labelsSuite},
	{"search", "Search by meaning", true, searchSuite},
	{"quality", "Quality on public data", true, qualitySuite},
	{"nets", "Neural nets", true, netsSuite},
	{"ranking", "Ranking", true, rankingSuite},
	{"factors", "Factorisation machines on the click log", false, factorsSuite},
	{"wide", "A net wider than a worker", false, wideSuite},
	{"vectors", "Word vectors", true, vectorsSuite},
	{"serve", "Scoring and serving", false, serveSuite},
	{"python", "Python", false, pythonSuite},
	{"watch", "Watching a model", false, watchSuite},
	{"cluster", "Linear models on several workers", false, clusterSuite},
	{"downpour", "Nets and word vectors on several workers", true, downpourSuite},
	{"mesh", "Training over a radio mesh", false, meshSuite},
	{"unlike", "Meshes of unlike nodes", true, unlikeSuite},
	{"radio", "The radio planner", false, radioSuite},
	{"cloud", "Profiles and cloud plans", false, cloudSuite},
	{"prices", "Cloud plans over a price export", true, exportSuite},
}

// The targets are set for this size.
const targetRows, targetThreads = 1_000_000, 2

type options struct {
	rows, threads, repeats, slowRepeats int
	work, data                          string
	suites                              []string
	cpus                                []string // one for each thread
}

func main() {
	log.SetFlags(0)
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	if err := runSuites(opts); err != nil {
		log.Fatal("bench: ", err)
	}
}

func parseOptions(args []string) (options, error) {
	var names []string
	for _, s := range suites {
		names = append(names, s.name)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	var o options
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.IntVar(&o.rows, "rows", targetRows, "training rows of the click log")
	flags.IntVar(&o.threads, "threads", targetThreads, "threads, and cores, of every program")
	flags.IntVar(&o.repeats, "repeats", 3, "runs of which the median is taken")
	flags.IntVar(&o.slowRepeats, "slow-repeats", 1, "the same for LIBLINEAR, fastText and ten times the rows")
	flags.StringVar(&o.work, "work", filepath.Join(cache, "covey-bench"), "`folder` for peers, generated data and models")
	flags.StringVar(&o.data, "data", "", "`folder` of the public data sets")
	chosen := flags.String("suites", strings.Join(names, ","), "suites to run")
	cpus := flags.String("cpus", "", "CPUs to pin to, such as 0,2 (default: the first available)")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag; choose suites with -suites", flags.Arg(0))
	}
	if o.rows < 100 || min(o.threads, o.repeats, o.slowRepeats) < 1 {
		return o, errors.New("-rows must be at least 100, and -threads and the repeats at least 1")
	}
	o.suites = strings.Split(*chosen, ",")
	for _, name := range o.suites {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("there is no suite %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if runtime.GOOS != "linux" {
		return o, errors.New("pinning and measuring processes needs Linux")
	}
	o.cpus = strings.Split(*cpus, ",")
	if *cpus == "" {
		o.cpus = availableCPUs()
	}
	if len(o.cpus) < o.threads {
		return o, fmt.Errorf("%d threads need as many CPUs, and there are %d; lower -threads", o.threads, len(o.cpus))
	}
	o.cpus = o.cpus[:o.threads]
	if o.data != "" {
		if _, err := os.Stat(o.data); err != nil {
			return o, fmt.Errorf("-data: %w", err)
		}
		if o.data, err = filepath.Abs(o.data); err != nil {
			return o, err
		}
	}
	o.work, err = filepath.Abs(o.work)
	return o, err
}

func runSuites(opts options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tools, err := findTools(ctx, opts.work)
	if err != nil {
		return err
	}
	fmt.Print(describeSetting(ctx, opts, tools))
	problems, targets := 0, ""
	for _, suite := range suites {
		if !slices.Contains(opts.suites, suite.name) {
			continue
		}
		fmt.Printf("\n## %s\n", suite.title)
		if suite.needsData && opts.data == "" {
			fmt.Print("\nSkipped: give `-data` a folder of the public data sets (bench/README.md).\n")
			continue
		}
		s := &session{options: opts, ctx: ctx, tools: tools}
		if s.dir, err = os.MkdirTemp(opts.work, suite.name+"-"); err != nil {
			return err
		}
		if suite.needsData {
			s.ok(os.Symlink(opts.data, s.path("data")))
		}
		suite.run(s)
		if err := errors.Join(os.RemoveAll(s.dir), ctx.Err()); err != nil {
			return err
		}
		fmt.Print(s.markdown())
		problems += len(s.problems)
		targets += "\n## " + suite.title + "\n" + s.targetsMarkdown()
		if err := os.WriteFile(filepath.Join(opts.work, "targets.md"), []byte(targets), 0o644); err != nil {
			return err
		}
	}
	if problems > 0 {
		return errors.New("some figures were not measured; the causes are under their tables")
	}
	return nil
}
