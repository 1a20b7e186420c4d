package memory

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

func available() int64 { return availableIn(os.DirFS("/")) }

// availableIn returns the least of the free memory and the limits of the process's cgroup and its
// ancestors, under version 1 or 2.
func availableIn(root fs.FS) (least int64) {
	limit := func(text string, unit int64) {
		if size, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && (least == 0 || size*unit < least) {
			least = size * unit
		}
	}
	info, _ := fs.ReadFile(root, "proc/meminfo")
	if _, rest, ok := strings.Cut(string(info), "MemAvailable:"); ok {
		kilobytes, _, _ := strings.Cut(rest, "kB")
		limit(kilobytes, 1024)
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "memory") {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
				text, _ := fs.ReadFile(root, path.Join("sys/fs/cgroup", fields[1], group, name))
				limit(string(text), 1)
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}
