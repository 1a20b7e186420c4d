package train_test

import (
	"context"
	"fmt"
	"log"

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
