package feature_test

import (
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/feature"
)

func TestYearDayFollowsTheCalendar(t *testing.T) {
	part, column := feature.Part{Op: feature.YearDay}, &feature.Column{Kind: feature.Date}
	for at := time.Date(1901, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2100; at = at.Add(23 * time.Hour) {
		key, _ := part.Key(column, &feature.Value{Number: float64(at.Unix())}, nil)
		if want := (at.YearDay() - 1) / 2; int(key[0]) != want || want >= feature.YearDayKeys {
			t.Fatalf("%v has the key %d, not %d", at, key[0], want)
		}
	}
}
