package delta

import (
	"fmt"
	"strconv"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// segment is the files of the log that give its latest version.
type segment struct {
	checkpoint []string // its parts
	commits    []string // those after it, in order
}

var (
	commitName     = lazy.Regexp(LogFolder + `[/\\](\d{20})\.json$`)
	checkpointName = lazy.Regexp(LogFolder +
		`[/\\](\d{20})\.checkpoint(?:\.parquet|\.\d{10}\.(\d{10})\.parquet|\.[-0-9a-fA-F]{36}\.(?:json|parquet))$`)
)

// checkpointID tells apart the checkpoints of one version, any of which will do if it is complete.
type checkpointID struct {
	version, parts int64
}

func latestSegment(log []vfs.Entry) (segment, error) {
	var s segment
	commits := map[int64]string{}
	parts := map[checkpointID][]string{}
	checkpointed, latest := int64(-1), int64(-1)
	for _, e := range log {
		if m := commitName().FindStringSubmatch(e.Path); m != nil {
			commits[number(m[1])] = e.Path
			latest = max(latest, number(m[1]))
		} else if m := checkpointName().FindStringSubmatch(e.Path); m != nil {
			id := checkpointID{number(m[1]), max(number(m[2]), 1)}
			parts[id] = append(parts[id], e.Path)
			if int64(len(parts[id])) == id.parts && id.version > checkpointed {
				s.checkpoint, checkpointed = parts[id], id.version
			}
		}
	}
	for version := checkpointed; version < latest; version++ {
		path, found := commits[version+1]
		if !found {
			return s, fmt.Errorf("the Delta log lacks version %d; copy the whole table again", version+1)
		}
		s.commits = append(s.commits, path)
	}
	return s, nil
}

// number reads digits. None are 0, and too many are the largest number.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}
