package covey_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/covey-ml/covey"
	"github.com/covey-ml/covey/train"
)

func ExampleModel_Predict() {
	rows := []covey.Row{
		{"clicked": "yes", "site": "news", "age": 31},
		{"clicked": "yes", "site": "news", "age": 45},
		{"clicked": "no", "site": "games", "age": 31},
		{"clicked": "no", "site": "games", "age": 45},
	}
	result, err := train.Rows(context.Background(), slices.Values(rows), train.Options{Label: "clicked", L2: []float64{1}})
	if err != nil {
		log.Fatal(err)
	}
	model := result.Model // or covey.Load("clicks.covey")

	p, err := model.Predict(covey.Row{"site": "news", "age": 31})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %.1f\n", p.Class, p.Probability)
	// Output: yes 0.7
}
