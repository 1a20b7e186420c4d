package format

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/format/delta"
	"github.com/covey-ml/covey/internal/data/vfs"
)

// List is vfs.List for data. The folder of a Delta, Iceberg or Hudi table also holds files whose rows
// were deleted or replaced, so of a Delta table it gives the live files, and the others it refuses.
// A file that is named alone is taken as it is.
func List(ctx context.Context, paths ...string) ([]vfs.Entry, error) {
	tables := lakeTables{}
	var all []vfs.Entry
	for _, name := range paths {
		entries, err := vfs.List(ctx, name)
		if err != nil || len(paths) == 1 && entries[0].Root == "" {
			return entries, err
		}
		if err := tables.find(ctx, entries); err != nil {
			return nil, err
		}
		all = append(all, tables.live(name, entries)...)
	}
	if len(all) == 0 && len(paths) > 0 {
		return nil, fmt.Errorf("%s holds no rows of the Delta table's latest version; check that it is the right data",
			paths[0])
	}
	return all, nil
}

// lakeTables has, for each folder that was looked into, the live files of the Delta table in it by
// their full paths, or nil if it is no table.
type lakeTables map[string]map[string]vfs.Entry

// find looks into the folders of which Parquet files may be part.
func (t lakeTables) find(ctx context.Context, entries []vfs.Entry) error {
	var folders []string
	for _, e := range entries {
		if extension := lastExtension(e.Path); extension != ".parquet" && extension != ".avro" && extension != ".orc" {
			continue
		}
		for _, folder := range possibleTables(e) {
			if _, known := t[folder]; !known {
				t[folder] = nil
				folders = append(folders, folder)
			}
		}
	}
	files, faults := make([]map[string]vfs.Entry, len(folders)), make([]error, len(folders))
	var group errgroup.Group
	group.SetLimit(16) // a server takes a while over each
	for i, folder := range folders {
		group.Go(func() error {
			files[i], faults[i] = liveFiles(ctx, folder)
			return nil
		})
	}
	_ = group.Wait()
	for i, folder := range folders {
		t[folder] = files[i]
	}
	return cmp.Or(faults...)
}

// live replaces the files that were listed for a name, where they lie in Delta tables, with the live ones.
func (t lakeTables) live(name string, entries []vfs.Entry) (live []vfs.Entry) {
	if len(t) == 0 {
		return entries
	}
	met := map[string]bool{}
	for _, e := range entries {
		folders := possibleTables(e)
		i := slices.IndexFunc(folders, func(folder string) bool { return t[folder] != nil })
		switch {
		case i < 0 || e.Root == "" && lastExtension(e.Path) != ".parquet":
			live = append(live, e)
		case e.Root != name: // a glob or a file
			if e.Logged = t[folders[i]][fullPath(e.Path)].Logged; e.Logged != nil {
				live = append(live, e)
			}
		case !met[folders[i]]: // going by the log makes a missing file an error
			met[folders[i]] = true
			live = append(live, filesBelow(name, t[folders[i]])...)
		}
	}
	slices.SortFunc(live, func(a, b vfs.Entry) int { return strings.Compare(a.Path, b.Path) })
	return live
}

// filesBelow returns the files that lie in a folder, and names them from it as the user wrote it.
func filesBelow(root string, files map[string]vfs.Entry) (below []vfs.Entry) {
	prefix := vfs.Join(fullPath(root), "")
	for full, e := range files {
		if rest, found := strings.CutPrefix(full, prefix); found {
			e.Path, e.Root = vfs.Join(root, rest), root
			below = append(below, e)
		}
	}
	return below
}

var hudiFile = lazy.Regexp(`_\d+-\d+-\d+_\d{14,17}\.\w+$`)

// possibleTables returns the folders that may be a file's table, the nearest first. They are those that
// were listed and, above those, the one to which a partition or Iceberg's data folder belongs.
func possibleTables(e vfs.Entry) (folders []string) {
	folder := fullPath(e.Path)
	top := folder
	if e.Root != "" {
		top = fullPath(e.Root)
	}
	for isPart := true; isPart; {
		end := strings.LastIndexByte(folder, '/')
		if end <= 0 || folder[end-1] == '/' { // no table is the root of a disk
			break
		}
		folder = folder[:end]
		isPartition := strings.Contains(path.Base(folder), "=")
		if !isPartition || folder == top {
			folders = append(folders, folder)
		}
		isPart = len(folder) > len(top) || isPartition || path.Base(folder) == "data" || hudiFile().MatchString(e.Path)
	}
	return folders
}

// fullPath returns a URL or an absolute path, with slashes and without one at its end.
func fullPath(name string) string {
	if strings.Contains(name, ":/") {
		return strings.TrimRight(name, "/")
	}
	if absolute, err := filepath.Abs(name); err == nil {
		name = absolute
	}
	return filepath.ToSlash(name)
}

// liveFiles returns those of the Delta table in a folder, or nil if it holds no table.
func liveFiles(ctx context.Context, folder string) (map[string]vfs.Entry, error) {
	log, err := listIfThere(ctx, vfs.Join(folder, delta.LogFolder))
	if err != nil || log == nil {
		return nil, cmp.Or(err, refuseOtherTable(ctx, folder))
	}
	entries, err := delta.Files(ctx, folder, log)
	files := make(map[string]vfs.Entry, len(entries))
	for _, e := range entries {
		files[fullPath(e.Path)] = e
	}
	return files, err
}

func refuseOtherTable(ctx context.Context, folder string) error {
	const refusal = "%s is %s table, which is not supported, and its folder holds deleted rows too; " +
		"export the table to Parquet files"
	if isHudi, err := vfs.Exists(ctx, vfs.Join(folder, ".hoodie")); isHudi || err != nil {
		return cmp.Or(err, fmt.Errorf(refusal, folder, "a Hudi"))
	}
	metadata, err := listIfThere(ctx, vfs.Join(folder, "metadata"))
	if slices.ContainsFunc(metadata, func(e vfs.Entry) bool { return strings.Contains(e.Path, ".metadata.json") }) {
		return fmt.Errorf(refusal, folder, "an Iceberg")
	}
	return err
}

func listIfThere(ctx context.Context, folder string) ([]vfs.Entry, error) {
	if there, err := vfs.Exists(ctx, folder); !there {
		return nil, err
	}
	entries, err := vfs.List(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) { // it is empty
		return nil, nil
	}
	return entries, err
}
