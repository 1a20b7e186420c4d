package covey_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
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

func ExampleLoad() {
	rows := []covey.Row{{"price": 10.5, "rooms": 1}, {"price": 20.5, "rooms": 2}, {"price": 30.5, "rooms": 3}}
	result, err := train.Rows(context.Background(), slices.Values(rows), train.Options{Label: "price", Bins: "none", L2: []float64{1e-6}})
	if err != nil {
		log.Fatal(err)
	}
	path := filepath.Join(os.TempDir(), fmt.Sprintf("prices-%d.covey", os.Getpid()))
	if err := result.Model.Save(path); err != nil {
		log.Fatal(err)
	}

	model, err := covey.Load(path)
	if err := errors.Join(err, os.Remove(path)); err != nil {
		log.Fatal(err)
	}
	p, err := model.Predict(covey.Row{"rooms": 4})
	fmt.Printf("%.1f %v\n", p.Value, err)
	_, err = model.Predict(covey.Row{"rooms": "many"})
	fmt.Println(err)
	// Output:
	// 40.5 <nil>
	// column "rooms": "many" is not a number
}

func ExampleModel_Classes() {
	rows := []covey.Row{
		{"label": "billing", "message": "my invoice is wrong"},
		{"label": "login", "message": "my password is lost"},
		{"label": "shipping", "message": "my parcel is late"},
	}
	result, err := train.Rows(context.Background(), slices.Values(rows), train.Options{Text: []string{"message"}, MinCount: 1, L2: []float64{0.1}})
	if err != nil {
		log.Fatal(err)
	}

	p, err := result.Model.Predict(covey.Row{"message": "Where is my parcel?"})
	if err != nil {
		log.Fatal(err)
	}
	for i, class := range result.Model.Classes() {
		fmt.Println(class, p.Probabilities[i] > 0.5)
	}
	// Output:
	// billing false
	// login false
	// shipping true
}
