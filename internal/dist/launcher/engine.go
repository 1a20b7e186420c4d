// Package launcher has a job's ranks started by this machine, Spark, Open MPI or Slurm, and started
// anew when one is lost.
//
// An engine runs only "covey worker ADDRESS VARIABLE TIMEOUT". Each worker links to the launcher at
// that address, gets the user's command over the link, and ends when the link does. So no argument
// of the user's passes through an engine or a shell, and no worker outlives its launcher.
package launcher

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/base/lazy"
)

// Local is the engine that starts processes on this machine.
const Local = "local"

// The variables in a worker's environment.
const (
	secretVariable = "COVEY_SECRET"
	rankVariable   = "COVEY_RANK"
	memoryVariable = "COVEY_WORKER_MEMORY"
	mpiRank        = "OMPI_COMM_WORLD_RANK"
	slurmRank      = "SLURM_PROCID"
	// hostVariable gives the name or address at which other processes of a job reach this one.
	hostVariable = "COVEY_HOST"
)

// submission is one request to an engine.
type submission struct {
	program      string   // the engine's
	args         []string // the user's, for the engine
	worker       []string // the command line of each worker
	workers      int
	threads      int           // of each, or 0
	startTimeout time.Duration // for the engine to find room
	scratch      string        // a folder that the engine may make, which is removed after the submission
}

type engine struct {
	program, remedy string
	rank            string // the variable that holds a worker's rank
	commands        func(s submission) ([]*exec.Cmd, error)
}

var engines = map[string]engine{
	Local: {rank: rankVariable, commands: localCommands},
	"spark": {"spark-submit", "install Spark (pip install pyspark, with Java 17 or later) or set SPARK_HOME",
		rankVariable, sparkCommands},
	"mpi": {"mpirun", "install Open MPI (apt install openmpi-bin) or load its module", mpiRank, mpiCommands},
	"slurm": {"srun", "run this on a Slurm cluster's login node, or install its client (apt install slurm-client)",
		slurmRank, slurmCommands},
}

// Known reports whether there is an engine of that name.
func Known(name string) bool { return engines[name].commands != nil }

// locate returns the path of an engine's program.
func locate(name string) (string, error) {
	e := engines[name]
	if e.program == "" {
		return "", nil
	}
	path, err := exec.LookPath(e.program)
	if home := os.Getenv("SPARK_HOME"); err != nil && name == "spark" && home != "" {
		path, err = exec.LookPath(filepath.Join(home, "bin", e.program))
	}
	if err != nil {
		return "", fmt.Errorf("--engine %s needs %s, which is not on the PATH; %s", name, e.program, e.remedy)
	}
	return path, nil
}

func localCommands(s submission) (commands []*exec.Cmd, err error) {
	for rank := range s.workers {
		cmd := exec.Command(s.worker[0], s.worker[1:]...)
		cmd.Env = []string{rankVariable + "=" + strconv.Itoa(rank)}
		commands = append(commands, cmd)
	}
	return commands, nil
}

// binding matches the options, mappings and MCA parameters by which a user binds ranks to cores.
var binding = lazy.Regexp(`(?i)^-+(bind-to|rankfile|rf$|cpu-(set|list)|cpus-per-)` +
	`|(^|[:=])(rankfile(:|$)|pe(-list)?=)` +
	`|^((OMPI|PRTE)_MCA_)?hwloc_(base|default)_(binding_policy|cpu_(list|set))`)

func mpiCommands(s submission) ([]*exec.Cmd, error) {
	args := []string{"-n", strconv.Itoa(s.workers), "-x", secretVariable}
	// Open MPI would pin each of one or two ranks to a single core. Beside a user's binding, it refuses
	// this option or lets it win.
	parameters := slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.Contains(v, "_MCA_") })
	if !slices.ContainsFunc(slices.Concat(s.args, parameters), binding().MatchString) {
		args = append(args, "--bind-to", "none")
	}
	return []*exec.Cmd{exec.Command(s.program, slices.Concat(args, s.args, s.worker)...)}, nil
}

func slurmCommands(s submission) ([]*exec.Cmd, error) {
	args := []string{"--ntasks=" + strconv.Itoa(s.workers), "--job-name=covey", "--export=ALL", "--kill-on-bad-exit=1"}
	if s.threads > 0 {
		args = append(args, "--cpus-per-task="+strconv.Itoa(s.threads))
	}
	return []*exec.Cmd{exec.Command(s.program, slices.Concat(args, s.args, s.worker)...)}, nil
}

// Foreign is the place that another program's launcher gave this process.
type Foreign struct {
	Launcher   string
	Rank, Size int
	// Shell says that the process may have been typed into the shell of srun --pty, which only task 0
	// has. A further srun from that shell hands on the same signs to what its own task 0 starts.
	Shell bool
}

// Started reports whether mpirun or srun started this process. The inner launcher counts, as mpirun
// runs within Slurm. A batch script is no task of srun, and has no size of a step.
func Started() (Foreign, bool) {
	for _, names := range [][3]string{
		{"mpirun", mpiRank, "OMPI_COMM_WORLD_SIZE"},
		{"mpiexec", "PMI_RANK", "PMI_SIZE"},
		{"srun", slurmRank, "SLURM_STEP_NUM_TASKS"},
	} {
		rank, noRank := strconv.Atoi(os.Getenv(names[1]))
		size, noSize := strconv.Atoi(os.Getenv(names[2]))
		if noRank == nil && noSize == nil {
			// The PMI variables are srun's own under --mpi=pmi2.
			ofSrun := names[1] != mpiRank && os.Getenv(names[2]) == os.Getenv("SLURM_STEP_NUM_TASKS")
			isTask := os.Getenv("SLURM_TASK_PID") == strconv.Itoa(os.Getpid())
			shell := ofSrun && rank == 0 && !isTask && os.Getenv("SLURM_PTY_PORT") != ""
			return Foreign{names[0], rank, size, shell}, true
		}
	}
	return Foreign{}, false
}
