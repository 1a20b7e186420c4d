//go:build !linux

package main

import (
	"errors"
	"os"
)

func forgetOwnPeak() error { return errors.ErrUnsupported }

func peakBytes(*os.ProcessState) float64 { return unknown }
