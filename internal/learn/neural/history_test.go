package neural

import (
	"testing"

	"github.com/covey-ml/covey/internal/learn"
)

func TestPatienceIsLongUntilTheNetOverfits(t *testing.T) {
	for trainingLoss, want := range map[float64][2]int{0.6: {5, 11}, 0.4: {2, 4}} {
		training := Training{Settings: Settings{Epochs: 100, Patience: 3, LongPatience: 10}}
		var firstLowered, epoch int
		for !training.Done() {
			epoch++
			_, lowered := training.AddEpoch(learn.Epoch{Epoch: epoch, Loss: trainingLoss, ValidationLoss: new(0.5)})
			if lowered && firstLowered == 0 {
				firstLowered = epoch
			}
		}
		if got := [2]int{firstLowered, epoch}; got != want {
			t.Errorf("at a training loss of %g the rate falls and training ends after the epochs %v, want %v", trainingLoss, got, want)
		}
	}
}
