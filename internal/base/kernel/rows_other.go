//go:build !amd64 || purego

package kernel

// These stand in for the assembly and are never reached.

func addRowsAVX2(_, _ *float32, _, _ *uint32, _ *float32, _, _, _, _, _ int) int { return 0 }

func addRowProductsAVX2(_, _ *float32, _, _ *uint32, _ *float32, _, _, _, _, _ int, _ *float32, _ *uint32, _ int) int {
	return 0
}

func adagradRowsAVX2(_, _, _ *float32, _ *uint32, _ *[16]float32, _, _, _ int) int { return 0 }

func multiplyAddAVX2(_, _, _, _ *float32, _ int) {}

func pairSumsAVX2(_, _, _, _, _, _ *float32, _ *uint32, _ *uint8, _ *float32, _, _, _ int) {}
