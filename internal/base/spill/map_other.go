//go:build !unix

package spill

import (
	"errors"
	"os"
)

const canMap = false

func mapFile(*os.File, int64, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func evict([]byte) {}

func unmap([]byte) {}
