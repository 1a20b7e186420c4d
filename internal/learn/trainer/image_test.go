package trainer_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/covey-ml/covey/internal/testenv"
)

func TestAModelTakesLargePixelsOnlyIfItHasSeenSome(t *testing.T) {
	const rows, floats, bytes = 40, 0xd03, 0x801
	for highest, takes := range map[float32]bool{1: false, 255: true} {
		images, _ := binary.Append(nil, binary.BigEndian, []uint32{floats, rows, 1, 2})
		labels, _ := binary.Append(nil, binary.BigEndian, []uint32{bytes, rows})
		for row := range rows {
			images, _ = binary.Append(images, binary.BigEndian, []float32{highest, highest / float32(1+row)})
			labels = append(labels, byte(row%2))
		}
		path := writeFile(t, "a-images-idx3", string(images))
		testenv.Must(t, os.WriteFile(filepath.Join(filepath.Dir(path), "a-labels-idx1"), labels, 0o600))
		m := train(t, 1, fromFiles(path), "l2=1").Model
		if _, err := m.NewScorer().Values(map[string]any{"pixels": map[string]any{"1": 200}}); (err == nil) != takes {
			t.Errorf("after pixels of up to %v: %v", highest, err)
		}
	}
}
