//go:build !amd64 || purego

package kernel

const hasAVX2 = false

// These stand in for the assembly and are never reached.

func findAVX2(*uint32, *byte, int, int, uint32, uint32) int                                      { return 0 }
func findBreaksAVX2(*uint32, *byte, int, int, uint32, uint32) int                                { return 0 }
func gather16AVX2(_, _ *float32, _ *byte, _ int)                                                 {}
func gather32AVX2(_, _ *float32, _ *byte, _ int)                                                 {}
func sweep16x16AVX2(_, _, _ *float32, _, _ *byte, _ *int64, _ *float64, _ int)                   {}
func sweep16x32AVX2(_, _, _ *float32, _, _ *byte, _ *int64, _ *float64, _ int)                   {}
func sweep32x16AVX2(_, _, _ *float32, _, _ *byte, _ *int64, _ *float64, _ int)                   {}
func sweep32x32AVX2(_, _, _ *float32, _, _ *byte, _ *int64, _ *float64, _ int)                   {}
func expAVX2(*float32, int)                                                                      {}
func logisticAVX2(_, _, _, _, _ *float32, _ int)                                                 {}
func multiplyAVX2(_, _ *float32, _ int)                                                          {}
func maxAbsAVX2(*[8]uint32, *float32, int)                                                       {}
func hashCellsAVX2(_, _ *uint64, _ *byte, _ *uint32, _ *byte, _, _ uint64, _ int)                {}
func addScaledAVX2(_, _, _ *float32, _ int)                                                      {}
func dotAVX2(*[4]int64, *float64, *float32, *float64, int)                                       {}
func scatterAVX2(_, _ *float32, _ *uint32, _ *uint16, _ int)                                     {}
func followAVX2(_, _, _ *float32, _ *uint32, _ *uint16, _ int)                                   {}
func accumulateAVX2(_ *int64, _, _ *float32, _ *float64, _ *uint32, _ *uint16, _ int)            {}
func squaresAVX2(_ *[4]int64, _, _ *float32, _ *float64, _ int)                                  {}
func joinBitsAVX2(*uint32, *byte, *byte, *[256][2]uint32, int) uint64                            { return 0 }
func narrow8AVX2(*byte, *uint32, int)                                                            {}
func narrow16AVX2(*byte, *uint32, int)                                                           {}
func prefetchHomesAVX2(_, _ *uint64, _ uint64, _ int)                                            {}
func fingerprintAVX2(_ *uint64, _ *byte, _ *uint32, _, _ uint64, _ int)                          {}
func combineLanesAVX2(_, _, _ *float32, _ *uint32, _ *float32, _ int)                            {}
func spreadLanesAVX2(_, _ *float32, _ *uint32, _ *float32, _ int)                                {}
func logRatiosAVX2(_, _, _ *float32, _ int)                                                      {}
func hingeStepAVX2(_, _, _, _ *float32) uint32                                                   { return 0 }
func accumulateValuesAVX2(*int64, *float32, *float32, *float64, *float32, *uint32, *uint16, int) {}
func countUpToAVX2(*byte, uint32, int) (int, uint32)                                             { return 0, 0 }
func followValuesAVX2(*float32, *float32, *float32, *float32, *uint32, *uint16, int)             {}
func huberAVX2(*float32, *float32, *float32, *float32, *float32, int)                            {}
func logsAVX2(*float64, int)                                                                     {}
func prefetchAtAVX2(*uint64, *uint32, int)                                                       {}
func raiseToAVX2(*float32, *float32, int)                                                        {}
func scatterValuesAVX2(*float32, *float32, *float32, *uint32, *uint16, int)                      {}
func softmaxCurvatureAVX2(*float32, *float32, int)                                               {}
