// Package delta finds the files of a Delta Lake table's latest version, by replaying its log as
// https://github.com/delta-io/delta/blob/master/PROTOCOL.md describes.
package delta

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// LogFolder is the folder in a table that holds its log.
const LogFolder = "_delta_log"

const remedy = "export the table to Parquet files"

// Files returns the live files of the table in a folder, in byte order. Log is the files of its LogFolder.
func Files(ctx context.Context, folder string, log []vfs.Entry) ([]vfs.Entry, error) {
	s := &snapshot{ctx: ctx, folder: folder, files: map[fileKey]file{}}
	segment, err := latestSegment(log)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	for _, path := range segment.checkpoint {
		if err := s.read(path, true); err != nil {
			return nil, err
		}
	}
	for _, path := range segment.commits {
		if err := s.read(path, false); err != nil {
			return nil, err
		}
	}
	entries, err := s.entries()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, err)
	}
	return entries, nil
}

// supported lists the reader features that change nothing here, or are checked where they are used.
var supported = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview",
	"v2Checkpoint", "vacuumProtocolCheck", "variantType", "variantType-preview",
}

func (s *snapshot) checkSupport() error {
	const maxReaderVersion = 3
	if s.protocol == nil || s.metadata == nil {
		return errors.New("the Delta log has no protocol or no schema; copy the whole table again")
	}
	if v := s.protocol.MinReaderVersion; v > maxReaderVersion {
		return fmt.Errorf("the Delta table needs reader version %d, which is not supported; %s", v, remedy)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(supported, feature) {
			return fmt.Errorf("the Delta table needs the feature %s, which is not supported; %s",
				table.Quote(feature), remedy)
		}
	}
	if mode := s.metadata.Configuration["delta.columnMapping.mode"]; mode != "" && !strings.EqualFold(mode, "none") {
		return errors.New("the Delta table uses column mapping, which is not supported; " + remedy)
	}
	return nil
}

func (s *snapshot) entries() ([]vfs.Entry, error) {
	if err := s.checkSupport(); err != nil {
		return nil, err
	}
	columns, err := s.metadata.storedColumns()
	if err != nil {
		return nil, err
	}
	var entries []vfs.Entry
	for key, f := range s.files {
		if key.deletionVector != (deletionVector{}) {
			return nil, errors.New("the Delta table has deletion vectors, which are not supported; " +
				"apply them with REORG TABLE … APPLY (PURGE), or " + remedy)
		}
		if !isInside(key.path) {
			return nil, errors.New("the Delta table has files outside its folder, as a shallow clone does, " +
				"which is not supported; " + remedy)
		}
		logged := &vfs.Logged{Columns: columns}
		for _, name := range s.metadata.PartitionColumns {
			logged.Partition = append(logged.Partition, vfs.PartitionValue{Column: name, Value: f.PartitionValues[name]})
		}
		entries = append(entries, vfs.Entry{Path: vfs.Join(s.folder, key.path), Size: f.Size, Logged: logged})
	}
	slices.SortFunc(entries, func(a, b vfs.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries, nil
}

var scheme = lazy.Regexp(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)

// isInside reports whether a path from the log stays in the folder to which it is relative.
func isInside(path string) bool { return !scheme().MatchString(path) && filepath.IsLocal(path) }
