package cloud

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/table"
)

// givenSpeed is an item of --speed: a type's name, or a pattern in which * stands for any text.
type givenSpeed struct {
	name    string
	speed   float64
	pattern *regexp.Regexp
	matched bool
}

type givenSpeeds []givenSpeed

func newGivenSpeeds(byName map[string]float64) (speeds givenSpeeds, err error) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if speed := byName[name]; !(speed >= 1/largest && speed <= largest) {
			return nil, fmt.Errorf("--speed gives %s the speed %g; give one above 0", table.Quote(name), speed)
		}
		pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(table.Key(name)), `\*`, ".*") + "$")
		if err != nil {
			return nil, fmt.Errorf("--speed cannot take the name %s: %w", table.Quote(name), err)
		}
		speeds = append(speeds, givenSpeed{name: name, speed: byName[name], pattern: pattern})
	}
	return speeds, nil
}

// of returns a type's speed, or 0. Its own name comes first, then the pattern that spells out the most of it.
func (speeds givenSpeeds) of(name string) (float64, error) {
	key := table.Key(name)
	var closest, rival *givenSpeed
	most := -1
	for i := range speeds {
		s := &speeds[i]
		if !s.pattern.MatchString(key) {
			continue
		}
		s.matched = true
		spelled := len(strings.ReplaceAll(table.Key(s.name), "*", ""))
		if table.Key(s.name) == key {
			spelled = len(key) + 1
		}
		if spelled > most {
			closest, rival, most = s, nil, spelled
		} else if spelled == most && s.speed != closest.speed {
			rival = s
		}
	}
	switch {
	case closest == nil:
		return 0, nil
	case rival != nil:
		return 0, fmt.Errorf("--speed gives %s two speeds, by %s and by %s; name the type itself too",
			table.Quote(name), table.Quote(closest.name), table.Quote(rival.name))
	}
	return closest.speed, nil
}
