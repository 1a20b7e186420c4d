package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/atomicfile"
	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// Commands are shell commands that start the job as planned. The program and its arguments follow.
type Commands struct {
	OpenMPI4 string `json:"open_mpi_4"`
	OpenMPI5 string `json:"open_mpi_5"`
	Slurm    string `json:"slurm"`
}

// The files of a plan's folder.
const (
	rankfile   = "rankfile"
	hostfile   = "hostfile"
	slurmHosts = "slurm-hosts"
	script     = "mpirun.sh"
)

// Files returns the paths that Write writes.
func Files(folder string) (paths []string) {
	for _, name := range []string{rankfile, hostfile, slurmHosts, script} {
		paths = append(paths, vfs.Join(folder, name))
	}
	return paths
}

// commands takes a function that formats the path of a file for the shell.
func (r *Result) commands(path func(name string) string) *Commands {
	ranks := len(r.Loads)
	mpirun := fmt.Sprintf("mpirun -np %d --hostfile %s", ranks, path(hostfile))
	if slices.ContainsFunc(r.Types, func(t Single) bool { return t.CoresAreThreads && r.Instances[t.Name] > 0 }) {
		mpirun += " --use-hwthread-cpus"
	}
	return &Commands{
		OpenMPI4: fmt.Sprintf("%s --rankfile %s", mpirun, path(rankfile)),
		OpenMPI5: fmt.Sprintf("%s --map-by rankfile:file=%s", mpirun, path(rankfile)),
		Slurm:    fmt.Sprintf("SLURM_HOSTFILE=%s srun --ntasks %d --distribution arbitrary", path(slurmHosts), ranks),
	}
}

const scriptText = `#!/bin/sh
# Starts a program on the planned hosts: sh mpirun.sh [mpirun's options] PROGRAM [ARGUMENTS]
plan=$(dirname -- "$0")
case $(mpirun --version) in
*"Open MPI) "[1-4].* | *"OpenRTE) "*) exec %s "$@" ;;
*"Open MPI) "*) exec %s "$@" ;;
esac
echo "$0: Open MPI's mpirun is not first on the PATH" >&2
exit 1
`

// Write writes the Files into a folder, and sets r.Commands.
func (r *Result) Write(ctx context.Context, folder string) error {
	var hosts strings.Builder
	byRank, hostOf := make([]string, len(r.Loads)), make([]string, len(r.Loads))
	for _, in := range r.Placement {
		slots := in.Cores
		if r.Memory != nil { // one more rank may not fit
			slots = len(in.Ranks)
		}
		fmt.Fprintf(&hosts, "%s slots=%d\n", in.Host, slots)
		for core, rank := range in.Ranks {
			byRank[rank], hostOf[rank] = fmt.Sprintf("rank %d=%s slot=%d\n", rank, in.Host, core), in.Host+"\n"
		}
	}
	beside := r.commands(func(name string) string { return `"$plan"/` + name })
	texts := []string{strings.Join(byRank, ""), hosts.String(), strings.Join(hostOf, ""), fmt.Sprintf(scriptText, beside.OpenMPI4, beside.OpenMPI5)}
	if err := vfs.MakeFolder(ctx, folder); err != nil {
		return err
	}
	// The files only make sense together, so none is replaced unless all can be.
	if err := atomicfile.WriteAll(Files(folder), texts); err != nil {
		return err
	}
	r.Commands = r.commands(func(name string) string { return shellWord(vfs.Join(folder, name)) })
	return nil
}

var plainWord = lazy.Regexp(`^[\w./+@-]+$`)

func shellWord(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainWord().MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
