package job

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"
)

// cpuQuota returns the cores' worth of time that Linux allows this process, or +Inf.
func cpuQuota() float64 { return cpuQuotaIn(os.DirFS("/")) }

// cpuQuotaIn finds the least quota of the process's cgroup and its ancestors, under version 1 or 2.
func cpuQuotaIn(root fs.FS) float64 {
	least := math.Inf(1)
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		names := []string{"cpu.max"}
		if slices.Contains(strings.Split(controllers, ","), "cpu") {
			names = []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		} else if controllers != "" {
			continue
		}
		for below := ""; below != "/"; group = path.Dir(below) {
			below = path.Clean("/" + group)
			var both []byte
			for _, name := range names {
				text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", controllers, below, name))
				both = append(both, text...)
			}
			var quota, period float64
			if n, _ := fmt.Sscan(string(both), &quota, &period); n == 2 && quota > 0 && period > 0 {
				least = min(least, quota/period)
			}
		}
	}
	return least
}
