package launcher

import (
	"os"
	"slices"
	"testing"

	"github.com/covey-ml/covey/internal/dist/comm"
	"github.com/covey-ml/covey/internal/testenv"
)

// FuzzTask takes any bytes for a worker's task, which must not replace a variable that the worker has.
func FuzzTask(f *testing.F) {
	const own = "COVEY_TEST_OWN"
	f.Add(comm.Encode(task{Engine: Local, Args: []string{"train"}, Restarts: -1}))
	message := comm.Encode(task{Variables: [][]variable{{{own, "other"}, {"", "a"}}, nil, {{"a=b", "\x00"}, {"COVEY_TEST_NEW", "a"}}}})
	f.Add(message)
	for at := range len(message) - 4 { // a count of 2²⁴ in every place
		f.Add(slices.Concat(message[:at], []byte("\xfd\xff\xff\xff"), message[at+4:]))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		t.Setenv(own, "own")
		testenv.LimitAllocation(t, func() {
			var received task
			if comm.Decode(message, &received) != nil {
				return
			}
			for _, set := range received.Variables {
				for _, v := range set {
					if _, had := os.LookupEnv(v.Name); !had {
						defer os.Unsetenv(v.Name)
					}
				}
			}
			adoptVariables(received.Variables)
		})
		if got := os.Getenv(own); got != "own" {
			t.Errorf("the variable became %q", got)
		}
	})
}
