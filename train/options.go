package train

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/covey-ml/covey/internal/config"
)

// Options are the flags of covey train, under the same names, by which errors and notes also call
// them. Model sets, reports and clusters are for the command alone.
//
// The zero value of each field is the flag's default. Fields may be added, so set them by name.
type Options struct {
	// Label is the column to predict.
	Label string
	// Positive lists the labels of the positive class; all others are the negative one.
	Positive []string
	// Weight is the column with each row's weight.
	Weight string
	// ClassWeight multiplies the training weights of classes.
	ClassWeight map[string]float64
	// Columns, if set, are the only features, and Ignore are left out.
	Columns, Ignore []string
	// Categorical, Numeric and Text override the kinds that columns are inferred to have.
	Categorical, Numeric, Text []string
	// Date maps date columns to their format, or to "" to detect it.
	Date map[string]string
	// Timezone is the zone, such as "Europe/Paris", in which hours and weekdays are taken.
	Timezone string

	// Bins is how numbers become features: "quantile", "log2" or "none".
	Bins string
	// Ngrams is the longest run of words taken from text.
	Ngrams int
	// Chars is the lengths of the runs of characters taken from text, such as "2-5", or "none".
	Chars string
	// MultiLabel says that a cell of the label holds any number of classes, such as "3,17".
	MultiLabel bool
	// Cross lists combinations of columns as "A:B", or holds "auto" to find them.
	Cross []string
	// MinCount drops categories, words and combinations that occur in fewer rows.
	MinCount int

	// Loss is "logistic", "softmax", "squared", "poisson", "exp" or "huber".
	Loss string
	// L1 and L2 are the penalties. With both nil they are chosen by validation. Otherwise a nil
	// one is 0, every combination is trained, and the best is returned.
	L1, L2 []float64
	// NoIntercept fits a linear model without an intercept.
	NoIntercept bool
	// Solver is "newton", "boost" or "boom".
	Solver string
	// Iterations is the most that the solver takes.
	Iterations int
	// Tolerance is the scaled subgradient under which the solver stops.
	Tolerance float64
	// Threshold is the probability from which the positive class is predicted.
	Threshold float64
	// Cost has the costs of a false negative and a false positive, under "fn" and "fp". They choose the threshold.
	Cost map[string]float64

	// Trees is how many to grow, for each class if there are more than two, and Leaves the most that one has.
	// Both are chosen by validation by default.
	Trees, Leaves int

	// Model is "linear", "trees", "auto", "mlp", "cnn" or "fm". Layers, such as "dense:128,relu", replaces a net's hidden
	// layers, and Vectors is a file of word vectors for it to start from.
	Model, Layers, Vectors string
	// Factors is how many a value has in a factorisation machine.
	Factors int
	// Epochs is the most passes of a net over its rows, and Batch is the rows of one step.
	Epochs, Batch int
	// Optimizer is "sgd", "adagrad" or "adam".
	Optimizer string
	// Rate is a net's first learning rate, or the share of its step that each tree takes.
	Rate float64
	// Momentum is that of "sgd"; nil is the default.
	Momentum *float64
	// Patience is how many epochs without gain in validation end a net's training; nil is the default.
	// With 0 no rows are held out, and the last epoch is kept.
	Patience *int

	// Validate lists data to validate on, in place of a hold-out.
	Validate []string
	// Holdout is "random" or "last". Time is the column that says which rows are the latest, and rows that
	// agree in the column Group stay on one side. All three are detected by default.
	Holdout, Time, Group string
	// HalfLife, such as "30d", is the age at which a row weighs half as much as the latest.
	HalfLife string
	// Init is a model file to start from. For an exact solver it only speeds convergence: the new
	// one learns the rows passed now and no others. The online solver and a net go on, and trees get more.
	Init string
	// Checkpoint is a folder that gets a model for each iteration or epoch.
	Checkpoint string
	// CheckpointRows is how many rows the online solver learns between checkpoints.
	CheckpointRows int
	// Resume continues from Checkpoint, to the same result.
	Resume bool

	// InputFormat, Delimiter, Decimal, Encoding and Sheet override what is detected of files.
	InputFormat, Delimiter, Decimal, Encoding, Sheet string
	// Header says whether the first row of a file names its columns; nil detects it.
	Header *bool
	// LabelFrom takes the label from each file's "name" or "folder".
	LabelFrom string
	// ImageSize is that to which PNG and JPEG files are resized, such as "32x32", or "28x28x1" for grey.
	ImageSize string
	// SkipBadRows skips bad rows, with a warning, instead of failing.
	SkipBadRows bool

	// Threads is how many threads work; the default is the CPUs available.
	Threads int
	// Seed decides the hold-out, the order of training and first weights; the default is 1.
	Seed uint64
	// Memory is the budget in bytes, beyond which rows are spilled to a temporary file. The default
	// is what the machine has free.
	Memory int64
}

// values gives each field that is not zero to the option of its name.
func (o *Options) values() *config.Values {
	values := new(config.Values)
	for field, value := range reflect.ValueOf(*o).Fields() {
		option := config.Lookup(flagName(field.Name))
		isEmpty := (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
		if option != nil && !value.IsZero() && !isEmpty {
			option.Set(values, reflect.Indirect(value).Interface())
		}
	}
	return values
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

func flagName(field string) string { return strings.ToLower(wordStart.ReplaceAllString(field, "-$0")) }
