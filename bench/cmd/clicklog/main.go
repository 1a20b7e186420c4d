// Clicklog writes the synthetic click log to stdout, and the least log loss that can be expected
// on it to stderr.
//
//	go run ./bench/cmd/clicklog -rows 1000000 -seed 1 > train.tsv
package main

import (
	"flag"
	"log"
	"os"

	"github.com/covey-ml/covey/bench/clicklog"
)

func main() {
	log.SetFlags(0)
	rows := flag.Int("rows", 1_000_000, "rows to write")
	seed := flag.Uint64("seed", 1, "which sample to draw")
	name := flag.String("format", "tsv", "tsv, vw, vw-namespaces or libsvm (whose ids differ between samples)")
	flag.Parse()

	libsvm, _ := clicklog.LIBSVM()
	format, ok := map[string]clicklog.Format{
		"tsv": clicklog.TSV(), "vw": clicklog.VW(), "vw-namespaces": clicklog.VWNamespaces(), "libsvm": libsvm,
	}[*name]
	if !ok || *rows < 1 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	loss, err := clicklog.Write(os.Stdout, format, *rows, *seed)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("log loss of the planted model: %.5f", loss)
}
