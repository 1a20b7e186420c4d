package cluster_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/link"
	"github.com/covey-ml/covey/internal/testenv"
)

func placements(t *testing.T, size int) []cluster.Placement {
	all := slices.Repeat([]cluster.Placement{{
		Size: size, Rendezvous: t.TempDir(), Host: "127.0.0.1", Timeout: time.Minute,
		Secret: link.NewSecret(), Version: "v1", Options: []string{"--l1=1"},
	}}, size)
	for rank := range all {
		all[rank].Rank = rank
	}
	return all
}

func run(t *testing.T, places []cluster.Placement, work func(context.Context, comm.Group) error) []error {
	errs := make([]error, len(places))
	var ranks sync.WaitGroup
	for i, p := range places {
		ranks.Go(func() {
			var membership *cluster.Membership
			if membership, errs[i] = cluster.Join(t.Context(), p); errs[i] == nil {
				defer membership.Close()
				errs[i] = membership.Run(t.Context(), work)
			}
		})
	}
	ranks.Wait()
	return errs
}

func wantAll(t *testing.T, errs []error, kind cluster.Kind, pattern string) {
	t.Helper()
	for i, err := range errs {
		f, ok := errors.AsType[*cluster.Failure](err)
		if !ok || f.Kind != kind || !regexp.MustCompile(pattern).MatchString(f.Message) {
			t.Errorf("rank %d got %#v, want kind %d and %q", i, err, kind, pattern)
		}
	}
}

func sums(ctx context.Context, g comm.Group) error {
	n := int64(g.Size())
	for _, length := range []int{1, 100_000} {
		x := slices.Repeat([]int64{int64(g.Rank())}, length)
		if err := g.AllReduce(ctx, x); err != nil {
			return err
		}
		if slices.Min(x) != n*(n-1)/2 || slices.Max(x) != x[0] {
			return errors.New("a wrong sum")
		}
	}
	for to := range g.Size() {
		if err := g.Send(ctx, to, 0, []byte{byte(g.Rank())}); err != nil {
			return err
		}
	}
	for from := range g.Size() {
		if got, err := g.Receive(ctx, from, 0); err != nil || got[0] != byte(from) {
			return errors.Join(err, errors.New("a wrong message"))
		}
	}
	return nil
}

func TestGroups(t *testing.T) {
	for _, size := range []int{1, 2, 5} {
		places := placements(t, size)
		if err := errors.Join(run(t, places, sums)...); err != nil {
			t.Errorf("%d ranks: %v", size, err)
		}
		if left, _ := os.ReadDir(places[0].Rendezvous); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
	}
}

func TestStaleAddressesDoNoHarm(t *testing.T) {
	places := placements(t, 3)
	other, err := cluster.Coordinate("127.0.0.1:0", placements(t, 1)[0]) // another job has the old port
	testenv.Must(t, err)
	defer other.Close()
	var file string
	errs := run(t, places, func(_ context.Context, g comm.Group) error {
		if g.Rank() == 0 {
			files, _ := filepath.Glob(filepath.Join(places[0].Rendezvous, "*"))
			file = files[0]
		}
		return nil
	})
	testenv.Must(t, errors.Join(errs...))
	for _, content := range []string{other.Address + "\r\n", "", "\xff\x00"} {
		testenv.Must(t, os.WriteFile(file, []byte(content), 0o600))
		if err := errors.Join(run(t, places, sums)...); err != nil {
			t.Errorf("after %q: %v", content, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	type place = cluster.Placement
	for _, c := range []struct {
		change func(*place)
		kind   cluster.Kind
		cause  string
	}{
		{func(p *place) { p.Version = "v2" }, cluster.Fault, "rank 2 .* runs version v2 and the job runs v1"},
		{func(p *place) { p.Options = nil }, cluster.Misuse, "other options than rank 0: nothing against --l1=1"},
		{func(p *place) { p.Size = 4 }, cluster.Misuse, "expects 4 workers and the job has 3"},
		{func(p *place) { p.Rank = 1 }, cluster.Misuse, "two workers claim rank 1"},
		{func(p *place) { p.Rank = 0 }, cluster.Misuse, "two workers claim rank 0"},
	} {
		places := placements(t, 3)
		for i := range places {
			places[i].Timeout = 4 * time.Second // a second rank 0 may hide a rank from the first
		}
		c.change(&places[2])
		wantAll(t, run(t, places, sums), c.kind, c.cause)
	}
}

func TestAnotherSecretIsRefusedAndDisturbsNobody(t *testing.T) {
	places := placements(t, 1)
	c, err := cluster.Coordinate("127.0.0.1:0", places[0])
	testenv.Must(t, err)
	defer c.Close()
	gathered := make(chan error)
	go func() { gathered <- c.Gather(t.Context(), time.Minute) }()
	intruder := placements(t, 2)[1:]
	intruder[0].Rendezvous, places[0].Rendezvous = c.Address, c.Address
	wantAll(t, run(t, intruder, sums), cluster.Fault, "does not have this job's secret")
	membership, err := cluster.Register(t.Context(), places[0])
	testenv.Must(t, errors.Join(err, <-gathered))
	defer membership.Close()
	// So is a rank that comes after the start.
	wantAll(t, run(t, places, sums), cluster.Misuse, "two workers claim rank 0")
	if err := membership.Coordinator.Err(); err != nil {
		t.Error(err)
	}
}

func TestTheFirstCauseReachesRanksThatAreBusy(t *testing.T) {
	wantAll(t, run(t, placements(t, 4), func(ctx context.Context, g comm.Group) error {
		switch g.Rank() {
		case 1:
			<-ctx.Done()
			return ctx.Err()
		case 2:
			return errors.New("a corrupt shard")
		}
		return sums(ctx, g)
	}), cluster.Fault, "^a corrupt shard$")
}

func TestRanksOutOfStepDoNotWait(t *testing.T) {
	wantAll(t, run(t, placements(t, 3), func(ctx context.Context, g comm.Group) error {
		return g.AllReduce(ctx, make([]int64, 1+g.Rank()%2*100_000))
	}), cluster.Fault, "out of step: rank . sums")
	errs := run(t, placements(t, 2), func(ctx context.Context, g comm.Group) error {
		if g.Rank() == 0 {
			return nil
		}
		return sums(ctx, g)
	})
	wantAll(t, errs[1:], cluster.Fault, "rank 1 needs rank 0, but it has ended")
}

func TestIsAddress(t *testing.T) {
	for text, want := range map[string]bool{
		"node1:7000": true, "[::1]:7000": true, ":0": true,
		"meet": false, "/shared/run:12": false, `C:\meet`: false, "node1:http": false, "node1:70000": false,
	} {
		if cluster.IsAddress(text) != want {
			t.Errorf("%q is not %v", text, want)
		}
	}
}
