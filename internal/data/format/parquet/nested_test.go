package parquet

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/covey-ml/covey/internal/data/format/columnar"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/testenv"
)

func TestListsOfListsKeepTheirShape(t *testing.T) {
	type row struct {
		X [][]float64 `parquet:"x,list"`
	}
	data := write(t, []row{{[][]float64{{1, 2, 3}, {4, 5, 6}}}, {[][]float64{{1, 2}, {3, 4}, {5, 6}}}, {[][]float64{{1}, {2, 3}}}})
	f, err := Open("test.parquet", bytes.NewReader(data), int64(len(data)), columnar.Options{})
	testenv.Must(t, err)
	var b table.Batch
	testenv.Must(t, (&batches{file: f}).Next(&b))
	if got := fmt.Sprint(b.Columns[0].Nestings); got != "[{0 [2 3] false} {1 [3 2] false} {2 [2 2] true}]" {
		t.Errorf("the shapes are %s", got)
	}
}
