package cloud

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/base/lazy"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/plan/sheet"
)

// Hosts is a file of real machines.
type Hosts struct {
	path   string
	byType map[string][]string // by the key of the type's name
}

var (
	// Nothing that a rankfile, a host list or ssh would take for syntax.
	hostName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9][A-Za-z0-9_-]*)*$`)
	// Open MPI's files take these for numbers and keywords.
	reserved  = lazy.Regexp(`^(\d+|rank|slots?|cpu|count|port|boards|sockets|cores|user[_-]?name)$`)
	notInName = lazy.Regexp(`[^a-z0-9]+`)
)

// placeholder makes up a name for the plan's nth host. It has no point, as Open MPI cuts names there.
func placeholder(kind string, n int) string {
	const longest = 50
	name := notInName().ReplaceAllString(strings.ToLower(kind), "-")
	name = strings.Trim(name[:min(len(name), longest)], "-")
	if name == "" {
		name = "host"
	}
	return fmt.Sprintf("%s-%d", name, n)
}

// ReadHosts reads a file of host,type whose types are in the catalog.
func ReadHosts(ctx context.Context, path string, c *Catalog, o sheet.Options) (*Hosts, error) {
	s, columns, err := readSheet(ctx, path, o, "host", "type")
	if err != nil {
		return nil, err
	}
	h := &Hosts{s.Path, map[string][]string{}}
	rowOf := map[string]int{}
	for row, cells := range s.Rows {
		host, kind := cells[columns[0]], cells[columns[1]]
		if !hostName().MatchString(host) || reserved().MatchString(host) {
			return nil, s.Errorf(row, columns[0], "%s cannot stand in a rankfile; give a host name or an IPv4 address", table.Quote(host))
		}
		if earlier, twice := rowOf[strings.ToLower(host)]; twice {
			return nil, s.Errorf(row, columns[0], "%s is on line %d too; keep one of them", table.Quote(host), s.Line(earlier))
		}
		rowOf[strings.ToLower(host)] = row
		if _, has := c.rows[table.Key(kind)]; !has {
			return nil, s.Errorf(row, columns[1], "%s is not a type in %s; check its spelling", table.Quote(kind), c.path)
		}
		h.byType[table.Key(kind)] = append(h.byType[table.Key(kind)], host)
	}
	return h, nil
}

// UseHosts gives each instance the next host of its type, and warns of names that Open MPI confuses.
func (r *Result) UseHosts(h *Hosts, warn func(string)) error {
	for _, kind := range slices.Sorted(maps.Keys(r.Instances)) {
		if has := len(h.byType[table.Key(kind)]); has < r.Instances[kind] {
			return fmt.Errorf("the plan needs %d of type %s and %s lists %d; add hosts, or set the type's max to %d in the instances file",
				r.Instances[kind], table.Quote(kind), h.path, has, has)
		}
	}
	used, byShortName := map[string]int{}, map[string]string{}
	for i := range r.Placement {
		in := &r.Placement[i]
		in.Host = h.byType[table.Key(in.Type)][used[in.Type]]
		used[in.Type]++
		if _, err := netip.ParseAddr(in.Host); err == nil {
			continue
		}
		short, _, _ := strings.Cut(strings.ToLower(in.Host), ".")
		if other, taken := byShortName[short]; taken {
			warn(fmt.Sprintf("Open MPI treats %s and %s as one host, since it cuts names at the first point; list their IP addresses in %s instead", other, in.Host, h.path))
		}
		byShortName[short] = in.Host
	}
	return nil
}
