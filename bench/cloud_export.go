package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
)

// exportSuite plans over every type of an EC2 price export, for ranks with several patterns of memory.
func exportSuite(s *session) {
	const ranks = 1024
	rng, slowest := rand.New(rand.NewPCG(1, 2)), 0.0
	between := func(least, most float64) float64 { return least + (most-least)*rng.Float64() }

	lines, speeds := s.readLines("data/cloud-prices/ec2pricing.csv"), map[string]float64{}
	familyOf := regexp.MustCompile(`,"[\w-]+\.`)
	for i, line := range lines {
		if i == 0 {
			lines[i] += ",speed"
			continue
		}
		family := familyOf.FindString(line)
		if speeds[family] == 0 {
			speeds[family] = between(0.7, 1.5)
		}
		lines[i] += fmt.Sprintf(",%.3f", speeds[family])
	}
	s.writeLines("export.csv", lines)

	s.table("Memory of a rank", "Time", "Proven", "A better plan could save")
	for i, c := range []struct {
		title string
		mib   func(rank int, load float64) float64
	}{
		{"200 to 400 MiB", func(int, float64) float64 { return between(200, 400) }},
		{"3,000 MiB", func(int, float64) float64 { return 3000 }},
		{"500 to 600 MiB, and 40,000 on rank 0", func(rank int, _ float64) float64 {
			if rank == 0 {
				return 40000
			}
			return between(500, 600)
		}},
		{"2,900 to 3,100 MiB", func(int, float64) float64 { return between(2900, 3100) }},
		{"3,000 to 6,000 MiB, as the load", func(_ int, load float64) float64 { return 6 * load }},
		{"500 to 8,000 MiB", func(int, float64) float64 { return between(500, 8000) }},
		{"1,000 or 14,000 MiB", func(int, float64) float64 { return 1000 + 13000*float64(rng.IntN(2)) }},
	} {
		loads := []string{"rank,load,memory_mib"}
		for rank := range ranks {
			load := between(500, 1000)
			loads = append(loads, fmt.Sprintf("%d,%.4f,%.0f", rank, load, c.mib(rank, load)))
		}
		s.writeLines(fmt.Sprintf("loads-%d.csv", i), loads)
		r := s.timed("covey plan cloud --json --loads loads-%d.csv --instances export.csv", i)
		var optimal bool
		if r.failed() || !s.ok(r[0].decode("optimal", &optimal)) {
			continue
		}
		gap := 1 - s.number(r, "lower_bound")/s.number(r, "cost_delay")
		s.row(c.title, seconds(r.seconds()), map[bool]string{true: "yes", false: "no"}[optimal], format("%.2f%%", 100*gap))
		slowest = max(slowest, r.seconds())
	}
	s.below("The planner's slowest case over the export", slowest, 10, seconds)
}
