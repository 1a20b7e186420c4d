//go:build race

package covey_test

const raceDetector = true
