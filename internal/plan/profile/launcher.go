package profile

import (
	_ "embed" // rank.sh
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
)

//go:embed rank.sh
var rankScript string

// CallError is a command line that cannot be profiled.
type CallError struct{ error }

// syntax lists a launcher's options, without their dashes.
type syntax struct {
	pairs    string // take two values
	settings string // take NAME VALUE, or NAME=VALUE
	values   string // take one
	switches string // take none
	refused  string // name the program elsewhere, or copy it
}

// mpirun covers Open MPI 4 and 5, and Hydra, the launcher of MPICH and Intel MPI.
var mpirun = syntax{
	pairs:    "mca gmca omca gomca prtemca pmixmca gpmixmca",
	settings: "env genv",
	values: `n np c N H host hosts hostfile machinefile machine default-hostfile f rf rankfile x wd wdir path prefix am tune
		map-by rank-by bind-to cpu-set cpu-list cpus-per-proc cpus-per-rank npernode npersocket ppr ppn perhost stdin timeout
		output output-filename display runtime-options launch-agent preload-files report-pid report-uri max-restarts
		launcher launcher-exec bootstrap iface envlist genvlist
		rankmap rmk topolib membind demux errfile-pattern outfile-pattern prepend-pattern gpus-per-proc localhost
		nameserver order-nodes usize memory-alloc-kinds`,
	switches: `allow-run-as-root oversubscribe nooversubscribe use-hwthread-cpus nolocal pernode bynode bycore byslot noprefix
		bind-to-core bind-to-socket tag-output timestamp-output merge-stderr-to-stdout report-bindings display-map
		display-allocation q quiet v verbose l prepend-rank genvall envall genvnone envnone enable-x disable-x print-all-exitcodes
		disable-auto-cleanup disable-hostname-propagation`,
	refused: "app configfile s preload-binary",
}

var srun = syntax{
	values: `n ntasks N nodes c cpus-per-task p partition J job-name A account t time w nodelist x exclude m distribution
		o output e error i input D chdir C constraint q qos G gpus gres mem mem-per-cpu mpi cpu-bind export hint
		ntasks-per-node ntasks-per-core threads-per-core reservation jobid prolog epilog task-prolog task-epilog`,
	switches: "O overcommit s oversubscribe l label u unbuffered K kill-on-bad-exit exclusive exact overlap v verbose Q quiet",
	refused:  "multi-prog bcast",
}

var (
	mpirunName = lazy.Regexp(`^(mpirun|mpiexec|orterun|prterun)([._-].*)?$`)
	attached   = lazy.Regexp(`=|^-[a-zA-Z]\d+$`) // the option's word has its value
)

func among(list, option string) bool { return slices.Contains(strings.Fields(list), option) }

// wrap returns the command with the rank's script before each program that it starts. Unless the
// program is named, the launcher's options are followed to find it.
func wrap(command []string, program, mark string) ([]string, error) {
	known := &mpirun
	launcher := slices.IndexFunc(command, func(word string) bool {
		return filepath.Base(word) == "srun" || mpirunName().MatchString(filepath.Base(word))
	})
	switch {
	case filepath.Base(command[0]) == "ssh":
		return nil, CallError{errors.New("ssh does not keep a command's words apart; run covey profile on the host that starts the job")}
	case program != "" && !slices.Contains(command[1:], program):
		return nil, CallError{fmt.Errorf("--program %s is not a word of the command; spell it as it is there", program)}
	case launcher < 0 && program == "":
		return nil, CallError{errors.New("the command has no mpirun, mpiexec or srun; for another launcher, say which word is the program with --program")}
	case launcher < 0:
		known, launcher = &syntax{}, 0
	case filepath.Base(command[launcher]) == "srun":
		known = &srun
	}
	wrapped := slices.Clone(command[:launcher+1])
	// A colon parts the programs of one job.
	for rest := command[launcher+1:]; ; {
		end := slices.Index(rest, ":")
		if end < 0 {
			end = len(rest)
		}
		at, err := known.findProgram(rest[:end], program)
		if err != nil {
			return nil, CallError{err}
		}
		wrapped = slices.Concat(wrapped, rest[:at], []string{"sh", "-c", oneLine(rankScript), "covey-profile", mark}, rest[at:end])
		if end == len(rest) {
			return wrapped, nil
		}
		wrapped, rest = append(wrapped, ":"), rest[end+1:]
	}
}

func (s *syntax) findProgram(words []string, program string) (int, error) {
	named := slices.Index(words, program)
	if named < 0 || program == "" {
		named, program = -1, "" // it may be another program of the job
	}
	for i := 0; i < len(words); i++ {
		word := words[i]
		option, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		switch {
		case !strings.HasPrefix(word, "-"):
			if program == "" || word == program {
				return i, nil
			}
		case among(s.refused, option):
			return 0, fmt.Errorf("a job started with %s cannot be profiled; put the program on every host and name it on the command line", word)
		case among(s.settings, option):
			if !joined && i+1 < len(words) {
				i++
				value = words[i]
			}
			if !strings.Contains(value, "=") {
				i++
			}
		case word == "--" || attached().MatchString(word) || among(s.switches, option):
		case among(s.pairs, option):
			i += 2
		case among(s.values, option):
			i++
		case program == "" && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && !isProgram(words[i+1]):
			return 0, fmt.Errorf("%s could be the value of %s or the program; say which word is the program with --program", words[i+1], word)
		}
	}
	if named >= 0 {
		return named, nil
	}
	return 0, errors.New("the launcher is given no program; add it, as in mpirun -np 4 ./app")
}

func isProgram(word string) bool {
	_, onPath := exec.LookPath(word)
	_, here := exec.LookPath("./" + word)
	return onPath == nil || here == nil
}

// oneLine drops a script's comments and line ends, which not every launcher carries.
func oneLine(script string) string {
	var kept []string
	for line := range strings.Lines(script) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, " ")
}
