package feature

import (
	"math"
	"strings"
	"time"

	"github.com/covey-ml/covey/internal/data/table"
)

// ClockSlack is the seconds by which a time may fall short of an hour and be in it, as formats round differently.
const ClockSlack = 1e-3

const secondsOfDay = 24 * 3600

// HourOf returns when a time's hour starts by the column's clock, in seconds since 1970, or NaN without a day.
func (c *Column) HourOf(t table.Time) float64 {
	if !t.HasDay {
		return math.NaN()
	}
	clock := t.Clock
	if t.Hour >= 0 && t.Zoned && (t.Offset != 0 || c.Timezone != "") {
		_, offset := time.Unix(int64(math.Floor(t.Unix()+ClockSlack)), 0).In(c.zone).Zone()
		clock = t.Unix() + float64(offset)
	}
	return 3600 * math.Floor((clock+ClockSlack)/3600)
}

func timeOf(seconds float64) time.Time { return time.Unix(int64(seconds), 0).UTC() }

func spellTime(seconds float64) string {
	return strings.TrimSuffix(timeOf(seconds).Format("2006-01-02 15:04"), " 00:00")
}
