package mesh_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-ml/covey/internal/dist/cluster"
	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/dist/mesh"
	"github.com/covey-ml/covey/internal/dist/topology"
	"github.com/covey-ml/covey/internal/testenv"
)

// onRing joins a ring of nodes in memory, and calls body for each with the outcome.
func onRing(t *testing.T, size int, places []mesh.Place, body func(rank int, node *mesh.Node, err error)) {
	config := mesh.Config{Graph: topology.Ring(size), Note: func(string) {}, Warn: func(string) {}}
	var all sync.WaitGroup
	for rank, place := range places {
		all.Go(func() {
			node, state, err := mesh.Join(t.Context(), place, config)
			if state != nil {
				t.Errorf("rank %d got the state %q", rank, state)
			}
			body(rank, node, err)
		})
	}
	all.Wait()
}

func TestGroupIsRelayedAlongTheGraph(t *testing.T) {
	onRing(t, 7, mesh.InMemory(7, nil), func(rank int, node *mesh.Node, err error) {
		testenv.Must(t, err)
		defer node.Leave(nil)
		group, sum := node.Group(), slices.Repeat([]int64{int64(rank)}, 20_000)
		ranks, err := comm.AllGatherValue(t.Context(), group, rank)
		err = errors.Join(err, group.AllReduce(t.Context(), sum))
		if err != nil || !slices.Equal(ranks, []int{0, 1, 2, 3, 4, 5, 6}) || sum[0] != 21 || sum[len(sum)-1] != 21 {
			t.Errorf("rank %d has %v and %d (%v)", rank, ranks, sum[0], err)
		}
		testenv.Must(t, node.Bootstrap(func() []byte { return []byte("state") }))
		if finished, err := node.Finish(t.Context()); err != nil || slices.Contains(finished, false) {
			t.Errorf("rank %d sees %v finish (%v)", rank, finished, err)
		}
	})
}

func TestFailureBeforeTheBootstrapReachesAll(t *testing.T) {
	onRing(t, 6, mesh.InMemory(6, nil), func(rank int, node *mesh.Node, err error) {
		if err == nil && rank == 0 {
			node.Leave(cluster.Failf(cluster.Fault, "no disk"))
			return
		} else if err == nil {
			_, err = node.Group().AllGather(t.Context(), nil)
			node.Leave(cluster.AsFailure(err, cluster.Fault))
		}
		if err.Error() != "no disk" {
			t.Errorf("rank %d: %v", rank, err)
		}
	})
}

func TestAbsentNodeIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		onRing(t, 2, mesh.InMemory(2, nil)[:1], func(_ int, _ *mesh.Node, err error) {
			if err == nil || !strings.Contains(err.Error(), "rank 1 has not joined") {
				t.Error(err)
			}
		})
	})
}

func TestParsePeers(t *testing.T) {
	for text, want := range map[string]string{
		"a:1\n[::1]:2\n":                      "[a:1 [::1]:2] <nil>",
		"\uFEFF# mesh\r a:1 # barn\r\r\nb:2":  "[a:1 b:2] <nil>",
		"\xff\xfea\x00:\x001\x00\r\x00\n\x00": "[a:1] <nil>",
		"a:1\nb\n":                            `f, line 2: "b" is not an address`,
		"a:1,b:2":                             "is not an address",
		"a:0":                                 "is not an address",
		"a:65536":                             "is not an address",
		"0 a:1":                               "is not an address",
		"0.0.0.0:1":                           "no address at which others can reach",
		"a:1\nA:01":                           "f, line 2: A:01 is already the address of rank 0",
		"# none\n":                            "f has no address",
	} {
		if got := fmt.Sprint(mesh.ParsePeers(strings.NewReader(text), "f")); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestEveryNodeLogsALossAndAReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, lost = 6, 3
		places, logs := mesh.InMemory(size, nil), make([]string, size)
		nodes := make([]*mesh.Node, size)
		var mu sync.Mutex
		join := func(rank int) (state []byte) {
			var err error
			nodes[rank], state, err = mesh.Join(t.Context(), places[rank], mesh.Config{
				Graph: topology.Ring(size), Note: func(string) {}, Warn: func(line string) {
					mu.Lock()
					defer mu.Unlock()
					if strings.HasSuffix(line, "nodes") {
						logs[rank] += line + "\n"
					}
				},
			})
			testenv.Must(t, err)
			return state
		}
		for rank := range size {
			go join(rank)
		}
		synctest.Wait()
		for _, node := range nodes {
			testenv.Must(t, node.Bootstrap(func() []byte { return []byte("state") }))
		}
		nodes[lost].Leave(cluster.Failf(cluster.Lost, "it died"))
		synctest.Wait()
		join(lost)
		go func() {
			if round, _, err := nodes[lost].Begin(t.Context(), 0); round != 7 {
				t.Errorf("it rejoins in round %d (%v)", round, err)
			}
		}()
		time.Sleep(time.Second)
		_, _, err := nodes[lost+1].Begin(t.Context(), 7)
		testenv.Must(t, err)
		nodes[lost+1].Broadcast(t.Context(), 7, 0, []float32{1})
		time.Sleep(time.Second)
		mu.Lock()
		logged := slices.Clone(logs)
		mu.Unlock()
		for rank, log := range logged {
			want := fmt.Sprintf("rank 3 is lost; rank %d goes on with 5 of 6 nodes\nrank 3 is back; rank %[1]d goes on with 6 of 6 nodes\n", rank)
			if rank != lost && log != want || rank == lost && log != "" {
				t.Errorf("rank %d logs %q", rank, log)
			}
		}
		for _, node := range nodes {
			node.Leave(nil)
		}
	})
}

func TestAListenerThatMissedADifferenceGetsTheWholeModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes := make([]*mesh.Node, 2)
		for rank, place := range mesh.InMemory(2, nil) {
			go func() {
				config := mesh.Config{Graph: topology.Full(2), Differences: true, Note: func(string) {}, Warn: func(string) {}}
				nodes[rank], _, _ = mesh.Join(t.Context(), place, config)
			}()
		}
		synctest.Wait()
		for _, node := range nodes {
			defer node.Leave(nil)
			testenv.Must(t, node.Bootstrap(func() []byte { return []byte("state") }))
		}
		var got []string
		for round := range int64(5) {
			_, _, err := nodes[0].Begin(t.Context(), round)
			testenv.Must(t, err)
			sent := nodes[0].Broadcast(t.Context(), round, 10+round, []float32{1}, []byte{2})
			if round == 1 {
				continue
			}
			_, _, err = nodes[1].Begin(t.Context(), round)
			heard, collecting := nodes[1].Collect(t.Context(), round)
			testenv.Must(t, errors.Join(err, collecting))
			got = append(got, fmt.Sprint(sent, heard))
			synctest.Wait()
		}
		if want := []string{"1 [{0 10 false [2]}]", "1 []", "4 [{0 13 true [0 0 128 63]}]", "1 [{0 14 false [2]}]"}; !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}
