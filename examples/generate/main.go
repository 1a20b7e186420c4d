// Generate writes the synthetic data that the manual trains on. No real person, site or review is in it.
package main

//go:generate go run . ..

import (
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// dice returns a random number under n.
type dice func(n int) int

func newDice() dice {
	random := rand.NewPCG(1, 1)
	return func(n int) int { return int(random.Uint64() % uint64(n)) }
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	images, labels := shapes(newDice())
	for name, content := range map[string][]byte{
		"clicks.csv": clicks(newDice()), "reviews.txt": reviews(newDice()),
		"shapes-images-idx3-ubyte": images, "shapes-labels-idx1-ubyte": labels,
	} {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
