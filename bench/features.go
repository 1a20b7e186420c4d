package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/covey-ml/covey/internal/base/kernel"
)

// featuresSuite trains on a column in which ten values for each row of the click log occur twice, and as many once.
func featuresSuite(s *session) {
	const budget, budgetBytes = " --memory 1GiB", 1 << 30
	recurring := 10 * s.rows
	if !s.ok(writeUsers(s.path("users.tsv"), recurring)) {
		return
	}
	s.table("Flags", "Time", "Features", "Evicted", "Peak memory", "Bytes a feature")
	train := func(flags, model string) result {
		r := s.once("covey train users.tsv %s --threads %d -o %s --json", flags, s.threads, model)
		features, evicted, rowBytes := s.number(r, "features"), unknown, 8*s.number(r, "rows")
		if strings.Contains(flags, "online") {
			evicted, rowBytes = s.number(r, "online.evicted_features"), 0
		}
		s.row("`"+flags+"`", seconds(r.seconds()), grouped(features), grouped(evicted), megabytes(r.peak()),
			grouped((r.peak()-rowBytes)/features))
		return r
	}
	train("--l2 3", "free.covey")
	s.below("Peak memory of the exact solver", train("--l2 3"+budget, "capped.covey").peak(), budgetBytes, megabytes)
	s.identical("Models with and without the cap", "capped.covey", "free.covey")
	s.below("The same with a search", train(budget[1:], "searched.covey").peak(), budgetBytes, megabytes)
	s.below("Peak memory of the online solver", train("--solver online"+budget, "online.covey").peak(), budgetBytes, megabytes)
}

// writeUsers writes rows in random order: two for each of so many users, and one for each of as many more.
func writeUsers(path string, recurring int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, rng := bufio.NewWriterSize(file, 1<<20), rand.New(rand.NewPCG(1, 2))
	fmt.Fprintln(out, "label\tuser\tsite")
	for _, user := range rng.Perm(3 * recurring) {
		if user >= 2*recurring {
			user -= recurring
		}
		id, site, label := kernel.Scramble(uint64(user+1))>>8, rng.IntN(100), 0
		if logOdds := 0.7*float64(id%5) + 0.2*float64(site%7) - 2.9; rng.Float64() < 1/(1+math.Exp(-logOdds)) {
			label = 1
		}
		fmt.Fprintf(out, "%d\tu%s\ts%d\n", label, strconv.FormatUint(id, 36), site)
	}
	return errors.Join(out.Flush(), file.Close())
}
