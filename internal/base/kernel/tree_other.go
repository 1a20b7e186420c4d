//go:build !amd64 || purego

package kernel

// These stand in for the assembly and are never reached.

func quantizeAVX2(_ *uint64, _ *byte, _, _ *float32, _, _ *uint32, _ int) {}
func routeAVX2(_, _ *byte, _ *uint32, _ *[5]byte, _ int)                  {}
func selectAVX2(_ *uint16, _, _ *uint32, _ *[256][8]uint16, _ int) int    { return 0 }
func histogramAVX2(*uint64, *byte, int, *uint64, *uint16, int)            {}
func cumulateAVX2(_, _, _ *uint64, _ int)                                 {}
func bestGainAVX2(*uint64, *[6]uint32, int) float32                       { return 0 }
func walkAVX2(*[12]uint32, *uint64, *byte, int)                           {}
