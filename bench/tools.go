package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// tool is a program under test, or the reason why it cannot be run.
type tool struct {
	argv []string
	err  error
}

// findTools builds Covey and looks for the peers. The keys are the first words of commands.
func findTools(ctx context.Context, work string) (map[string]tool, error) {
	root := firstLine(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/covey-ml/covey")
	if root == "" {
		return nil, errors.New("run this inside Covey's checkout, with go on the PATH")
	}
	if _, err := exec.LookPath("taskset"); err != nil {
		return nil, errors.New("taskset is missing; install util-linux")
	}
	if err := os.MkdirAll(filepath.Join(work, "generated"), 0o755); err != nil {
		return nil, err
	}
	tools := map[string]tool{}
	for name, venv := range map[string]string{
		"liblinear-train": "", "fasttext": "", "gzip": "", "wrk": "",
		"peers.py": "venv", "peer_gensim.py": "venv", "peer_text.py": "venv", "python_package.py": "venv",
		"peer_spark.py": "venv", "peer_trees.py": "venv", "peer_torch.py": "torch",
	} {
		argv := []string{name}
		if venv != "" {
			argv = []string{filepath.Join(work, venv, "bin", "python"), filepath.Join(root, "bench", name)}
		}
		tools[name] = tool{argv: argv}
		if _, err := exec.LookPath(argv[0]); err != nil {
			tools[name] = tool{err: fmt.Errorf("%s is missing; run `bench/setup %s`", argv[0], work)}
		}
	}
	for name, arguments := range map[string][]string{
		"covey": {"./cmd/covey"}, "covey-purego": {"-tags", "purego", "./cmd/covey"}, "multiply": {"./bench/cmd/multiply"},
	} {
		log.Print("building ", name)
		binary := filepath.Join(work, "bin", name)
		build := exec.CommandContext(ctx, "go", append([]string{"build", "-o", binary}, arguments...)...)
		build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		tools[name] = tool{argv: []string{binary}}
		if output, err := build.CombinedOutput(); err != nil {
			tools[name] = tool{err: fmt.Errorf("%s does not build: %s", name, lastLine(output))}
		}
	}
	return tools, nil
}

// firstLine returns what a command prints first, or "" if it fails.
func firstLine(ctx context.Context, argv ...string) string {
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).Output()
	if err != nil {
		return ""
	}
	line, _, _ := strings.Cut(string(output), "\n")
	return line
}

func lastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return text[strings.LastIndexAny(text, "\r\n")+1:]
}

// procField returns a value from one of the kernel's "name: value" files, or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func availableCPUs() []string { return expandCPUs(procField("/proc/self/status", "Cpus_allowed_list")) }

// expandCPUs lists the members of a set such as 0-3,8.
func expandCPUs(list string) []string {
	var cpus []string
	for span := range strings.SplitSeq(list, ",") {
		var first, last int
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n == 0 {
			continue
		}
		for cpu := first; cpu <= max(first, last); cpu++ {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	return cpus
}

func describeSetting(ctx context.Context, o options, tools map[string]tool) string {
	versions := []string{"Covey " + firstLine(ctx, "git", "describe", "--always", "--dirty") + " built with " + runtime.Version()}
	for _, name := range []string{"liblinear-tools", "fasttext"} {
		if version := firstLine(ctx, "dpkg-query", "-W", "-f", "${Version}", name); version != "" {
			versions = append(versions, name+" "+version)
		}
	}
	for _, name := range []string{"peers.py", "peer_trees.py"} {
		if peers := tools[name]; peers.err == nil {
			versions = append(versions, firstLine(ctx, append(slices.Clone(peers.argv), "versions")...))
		}
	}
	kilobytes, _ := strconv.ParseFloat(strings.TrimSuffix(procField("/proc/meminfo", "MemTotal"), " kB"), 64)

	var r report
	r.table("Setting", "Value")
	r.row("Hardware", fmt.Sprintf("%s (%s/%s), %.0f GiB; pinned to CPUs %s",
		procField("/proc/cpuinfo", "model name"), runtime.GOOS, runtime.GOARCH, kilobytes/(1<<20), strings.Join(o.cpus, ", ")))
	r.row("Versions", strings.Join(versions, ", "))
	r.row("Command", fmt.Sprintf("`go run ./bench -rows %d -threads %d -repeats %d -slow-repeats %d`", o.rows, o.threads, o.repeats, o.slowRepeats))
	if o.rows != targetRows || o.threads != targetThreads {
		r.paragraph("The targets are set for %s rows and %d threads, which this run does not have.", grouped(targetRows), targetThreads)
	}
	return "## Method\n" + r.markdown()
}
