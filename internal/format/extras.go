package format

import (
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/format/lines"
	"github.com/covey-ml/covey/internal/storage"
	"github.com/covey-ml/covey/internal/table"
)

// extra is a column that comes from a file's path, and is the same in all of its rows.
type extra struct {
	table.Field
	key, value string
}

func (r *Reader) extrasOf(entry storage.Entry) []extra {
	var extras []extra
	add := func(f table.Field, value string) {
		e := extra{f, table.Key(f.Name), strings.TrimSpace(strings.ToValidUTF8(value, "\uFFFD"))}
		extras = append(slices.DeleteFunc(extras, func(other extra) bool { return other.key == e.key }), e)
	}
	for _, folder := range foldersBelowRoot(entry) {
		if key, value, ok := strings.Cut(folder, "="); ok && strings.TrimSpace(key) != "" {
			if value == "__HIVE_DEFAULT_PARTITION__" {
				value = ""
			}
			add(table.Field{Name: strings.ToValidUTF8(unescape(key), "\uFFFD")}, unescape(value))
		}
	}
	switch r.options.LabelFrom {
	case "name":
		add(lines.LabelField, stem(entry.Path))
	case "folder":
		add(lines.LabelField, folderName(entry.Path))
		add(table.Field{Name: "file", Role: table.Tag}, entry.Path)
	}
	return extras
}

func foldersBelowRoot(entry storage.Entry) []string {
	if entry.Root == "" {
		return nil
	}
	root, folder := path.Clean(filepath.ToSlash(entry.Root)), path.Dir(filepath.ToSlash(entry.Path))
	if root != "." {
		folder = strings.TrimPrefix(folder, root)
	}
	return strings.Split(folder, "/")
}

// unescape undoes Hive's %XX escapes. A name with a stray % is taken as it is.
func unescape(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}

func folderName(file string) string {
	if !strings.Contains(file, "://") {
		if absolute, err := filepath.Abs(file); err == nil {
			file = absolute
		}
	}
	return path.Base(path.Dir(filepath.ToSlash(file)))
}

// stem returns a file's name without extensions. Digits after a point, as in 4.5.txt, are none.
func stem(file string) string {
	name := path.Base(filepath.ToSlash(file))
	for {
		extension := path.Ext(name)
		if extension == name || strings.Trim(extension, ".0123456789") == "" || strings.Contains(extension, " ") {
			return name
		}
		name = strings.TrimSuffix(name, extension)
	}
}

func lastExtension(file string) string { return strings.ToLower(path.Ext(filepath.ToSlash(file))) }

// dataExtension returns the extension that precedes that of compression.
func dataExtension(file string) string {
	extension := lastExtension(file)
	if slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd", ".bz2"}, extension) {
		return lastExtension(file[:len(file)-len(extension)])
	}
	return extension
}

// addExtras adds the columns. A file's own column takes precedence over a folder's, but not over a
// label that the user asked for.
func (r *Reader) addExtras(b *table.Batch, extras []extra) {
	for _, e := range extras {
		j := slices.IndexFunc(b.Columns, func(c table.Column) bool { return table.Key(c.Name) == e.key })
		switch {
		case j < 0:
			j = b.AddColumn(e.Field)
		case e.Role == table.Plain:
			r.notes.Note(b.Origin.Path, "column "+table.Quote(e.Name)+" is both in the file and in a folder's name, and the file's is read")
			continue
		default:
			r.notes.Warn(b.Origin.Path, "--label-from replaces the file's own column "+table.Quote(b.Columns[j].Name))
		}
		c := &b.Columns[j]
		*c = table.Column{Field: e.Field, Cells: c.Cells[:0], Rows: c.Rows[:0], Amounts: c.Amounts[:0]}
		cell := b.AddText([]byte(e.value))
		for range b.Rows {
			c.Cells = append(c.Cells, cell)
		}
	}
}
