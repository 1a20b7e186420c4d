package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/train"
)

func ExampleFiles() {
	options := train.Options{Label: "clicked", L2: []float64{1}}
	result, err := train.Files(context.Background(), []string{"testdata/clicks.csv"}, options)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Rows, result.Converged, result.Model.Classes())
	// Output: 6 true [no yes]
}

func ExampleRows() {
	visits := func(yield func(covey.Row) bool) {
		for i := range 100 {
			site := []string{"news", "games"}[i%2]
			if !yield(covey.Row{"clicked": site == "news", "site": site}) {
				return
			}
		}
	}
	result, err := train.Rows(context.Background(), visits, train.Options{Label: "clicked", L1: []float64{1}})
	if err != nil {
		log.Fatal(err)
	}
	p, err := result.Model.Predict(covey.Row{"site": "news"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d rows: %s, %.2f\n", result.Rows, p.Class, p.Probability)
	// Output: 100 rows: true, 0.98
}
