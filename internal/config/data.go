package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-ml/covey/internal/data/format"
	"github.com/covey-ml/covey/internal/data/ingest"
	"github.com/covey-ml/covey/internal/data/table"
	"github.com/covey-ml/covey/internal/feature"
	"github.com/covey-ml/covey/internal/feature/featurize"
	"github.com/covey-ml/covey/internal/model"
)

// How files are read. Each node of a mesh has files of its own.
var (
	InputFormat = declare(ReadingGroup, "", Option{
		Name: "input-format", Help: "read DATA as `FORMAT`: csv, arff, libsvm, libffm, vw, fasttext, json, parquet, arrow, idx, image or text", Auto: "detected",
		Completions: []string{"csv", "tsv", "arff", "libsvm", "libffm", "vw", "fasttext", "json", "jsonl", "parquet", "arrow", "idx", "image", "text"},
		Checkpoint:  ByEffect, Agreement: PerNode,
	})
	Header = declare(ReadingGroup, false, Option{
		Name: "header", Help: "the first row names the columns", Auto: "detected",
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	NoHeader = declare(ReadingGroup, false, Option{
		Name: "no-header", Help: "the first row is data; columns are c1, c2, …",
		Rule: func(o *Values, value any) string {
			return when(Header.Given(o) && Header.Value(o) == value, "--header and --no-header contradict each other")
		},
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	Delimiter = declare(ReadingGroup, "", Option{
		Name: "delimiter", Help: "the `CHARACTER` between cells, or tab or ::", Auto: "detected",
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	Decimal = declare(ReadingGroup, "", Option{
		Name: "decimal", Help: "the decimal `MARK`: point or comma", Auto: "detected", Completions: []string{"point", "comma"},
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	Encoding = declare(ReadingGroup, "", Option{
		Name: "encoding", Help: "the text's `ENCODING`, such as utf-16le or shift_jis", Auto: "detected",
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	Sheet = declare(ReadingGroup, "", Option{
		Name: "sheet", Help: "the `SHEET` of a workbook, by name or number", Auto: "the first with values",
		Checkpoint: ByEffect, Agreement: PerNode,
	})
	ImageSize = declare(ReadingGroup, "", Option{
		Name: "image-size", Help: "resize PNG and JPEG files to `SIZE`: N, HxW, or that with x1 for grey or x3 for colour",
		Auto: "their own up to 64, else 32", Checkpoint: ByEffect,
	})
	LabelFrom = declare(ReadingGroup, "", Option{
		Name: "label-from", Help: "take the label from `WHERE`: name (a class a file) or folder (a document a file)",
		Completions: []string{"name", "folder"}, Checkpoint: ByEffect,
		Inherit: func(m *model.Model, _ *Values) any {
			return unlessZero(ingest.ParseReading(m.Layout.Reading).Flags.LabelFrom)
		},
	})
	SkipBadRows = declare(ReadingGroup, false, Option{
		Name: "skip-bad-rows", Help: "count and skip bad rows instead of stopping",
		Checkpoint: ByEffect, Agreement: PerNode,
	})
)

// Input returns the files of some paths, to be read as the options say.
func Input(o *Values, paths []string) ingest.Input {
	flags := format.Flags{
		Format: InputFormat.Get(o), Delimiter: Delimiter.Get(o), Decimal: Decimal.Get(o),
		Encoding: Encoding.Get(o), LabelFrom: LabelFrom.Get(o), Sheet: Sheet.Get(o), ImageSize: ImageSize.Get(o),
	}
	if Header.Given(o) {
		flags.Header = new(Header.Get(o))
	} else if NoHeader.Given(o) {
		flags.Header = new(!NoHeader.Get(o))
	}
	return ingest.Input{Paths: paths, Flags: flags, SkipBadRows: SkipBadRows.Get(o), Peer: Sync.Get(o) == Gossip}
}

// What the columns are.
var (
	Label = declare(ColumnGroup, "", Option{
		Name: "label", Help: "the `COLUMN` to predict", Checkpoint: ByEffect,
		Inherit: func(m *model.Model, _ *Values) any { return m.Label.Name },
	})
	Positive = declare(ColumnGroup, []string(nil), Option{
		Name: "positive", Help: "the `LABELS` of the positive class; all others are the negative one",
		Checkpoint: ByEffect, FixedInNets: true,
		Rule: func(o *Values, _ any) string {
			return when(Loss.Given(o) && !Loss.Get(o).Classifies(), "--positive makes two classes, which the %s loss does not take", Loss.Get(o))
		},
		Inherit: func(m *model.Model, o *Values) any {
			return only(KeepsTwoClasses(m, o) && m.Label.Positive != nil, m.Label.Positive)
		},
	})
	Weight = declare(ColumnGroup, "", Option{
		Name: "weight", Help: "the `COLUMN` with each row's weight", Checkpoint: ByEffect,
		Rule: func(o *Values, value any) string {
			same := table.Key(Label.Get(o)) == table.Key(value.(string))
			return when(same, "--label and --weight name the same column")
		},
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(m.Layout.Weight) },
	})
	ClassWeight = declare(ColumnGroup, map[string]float64(nil), Option{
		Name: "class-weight", Help: "multiply training weights by class: `CLASS=W`, or a list of those",
		Parse: parseClassWeights, MayBeEmpty: true, Range: between(1e-9, 1e9), Checkpoint: ByEffect,
		Inherit: func(m *model.Model, o *Values) any {
			sameClasses := !Positive.Given(o) || slices.Equal(Positive.Get(o), m.Label.Positive)
			return only(sameClasses && keepsLabel(m, o) && keepsTask(m, o) && m.Training.ClassWeight != nil, m.Training.ClassWeight)
		},
	})
	FeatureColumns = declare(ColumnGroup, Columns(nil), Option{
		Name: "columns", Help: "use only these `COLUMNS` as features", Checkpoint: ByEffect, FixedInNets: true,
	})
	Ignore = declare(ColumnGroup, Columns(nil), Option{
		Name: "ignore", Help: "leave out these `COLUMNS`", MayBeEmpty: true, Checkpoint: ByEffect, FixedInNets: true,
	})
	Categorical = declareKind(feature.Categorical)
	Numeric     = declareKind(feature.Numeric)
	Text        = declareKind(feature.Text)
	Date        = declare(ColumnGroup, map[string]string(nil), Option{
		Name: "date", Help: "read `COLUMN[=FORMAT]` as dates; FORMAT is dmy, mdy, ymd, unix, unix-ms or a pattern such as %y%m%d%H",
		Parse: parseDates, MayBeEmpty: true, Rule: checkKinds, Checkpoint: ByEffect, FixedInNets: true,
	})
)

// Timezone is the clock of date columns.
var Timezone = declare(ColumnGroup, "", Option{
	Name: "timezone", Help: "take hours and weekdays in `ZONE`, such as Europe/Paris, and read times without a zone in it",
	Auto: "UTC for times with a zone, else as written", Checkpoint: ByEffect, FixedInNets: true,
	Rule: func(_ *Values, value any) string {
		_, err := table.LoadZone(value.(string))
		return when(err != nil, "--timezone: %v", err)
	},
	Inherit: func(m *model.Model, _ *Values) any {
		for _, c := range m.Pipeline.Columns {
			if c.Timezone != "" {
				return c.Timezone
			}
		}
		return nil
	},
})

func declareKind(kind feature.Kind) Key[Columns] {
	return declare(ColumnGroup, Columns(nil), Option{
		Name: string(kind), Help: fmt.Sprintf("read these `COLUMNS` as %s", kind),
		Parse: parseNames, MayBeEmpty: true, Rule: checkKinds, Checkpoint: ByEffect, FixedInNets: true,
	})
}

// declaredKinds returns the columns whose kinds were given. Each kind has the option of its name.
func declaredKinds(o *Values) (declared []featurize.Declared) {
	for _, kind := range []feature.Kind{feature.Categorical, feature.Numeric, feature.Text} {
		for _, name := range Lookup(string(kind)).Value(o).(Columns) {
			declared = append(declared, featurize.Declared{Name: name, Kind: kind})
		}
	}
	formats := Lookup("date").Value(o).(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(formats)) {
		declared = append(declared, featurize.Declared{Name: name, Kind: feature.Date, DateFormat: formats[name]})
	}
	return declared
}

func checkKinds(o *Values, _ any) string {
	kinds := map[string]feature.Kind{}
	for _, d := range declaredKinds(o) {
		if kind, twice := kinds[table.Key(d.Name)]; twice && kind != d.Kind {
			return fmt.Sprintf("column %s cannot be both --%s and --%s", table.Quote(d.Name), kind, d.Kind)
		}
		kinds[table.Key(d.Name)] = d.Kind
		if _, err := table.NewDateFormat(d.DateFormat); err != nil {
			return fmt.Sprintf("--date %s: %v", d.Name, err)
		}
	}
	return ""
}

// Spec returns what the options say about the columns.
func Spec(o *Values) featurize.Spec {
	return featurize.Spec{
		Time: Time.Get(o), Group: GroupColumn.Get(o), Mentioned: CrossedColumns(Cross.Get(o)),
		Label: Label.Get(o), Positive: Positive.Get(o), Weight: Weight.Get(o), ClassWeight: ClassWeight.Get(o),
		Columns: FeatureColumns.Get(o), Ignore: slices.Clone(Ignore.Get(o)), Kinds: declaredKinds(o),
		MultiLabel: MultiLabel.Get(o), Timezone: Timezone.Get(o), Loss: Loss.Get(o), SkipBadRows: SkipBadRows.Get(o),
	}
}

// The words that stand in for a list of crosses.
const (
	AutoCross = "auto"
	NoCross   = "none"
)

// CrossedColumns returns the names in some crosses.
func CrossedColumns(crosses []string) (names []string) {
	for _, cross := range crosses {
		if cross != AutoCross && cross != NoCross {
			names = append(names, strings.Split(cross, ":")...)
		}
	}
	return names
}

// How columns become features.
var (
	Bins = declare(FeatureGroup, "", Option{
		Name: "bins", Help: "`HOW` numbers become features", Auto: "quantile",
		Choices: []string{feature.BinsQuantile, feature.BinsLog2, feature.BinsNone}, Rule: notForTrees("bins"),
		Checkpoint: ByEffect, FixedInNets: true,
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(m.Training.Style.Bins) },
	})
	Ngrams = declare(FeatureGroup, 2, Option{
		Name: "ngrams", Help: "take runs of up to `N` words from text", Auto: "2, or 1 with --vectors",
		Range: between(1, feature.MaxNgrams), Checkpoint: ByEffect, FixedInNets: true,
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(m.Training.Style.Ngrams) },
	})
	Cross = declare(FeatureGroup, []string(nil), Option{
		Name: "cross", Help: "add features for combinations of columns: `A:B`, a list of those, auto to find them, or none to drop those of --init",
		MayBeEmpty: true, Checkpoint: ByEffect, FixedInNets: true,
		Rule: func(o *Values, value any) string {
			crosses := value.([]string)
			return cmp.Or(
				when(slices.Contains(crosses, NoCross) && len(crosses) > 1, "--cross none cannot go with other crosses"),
				when(slices.Contains(crosses, AutoCross) && !linear.include(ModelName(o)) && !trees.include(ModelName(o)), "--cross auto %s", linear.Advice))
		},
	})
	MinCount = declare(FeatureGroup, 0, Option{
		Name: "min-count", Help: "drop categories, words and combinations in fewer than `N` rows",
		Auto:  "2, or 1 under 100 rows",
		Range: count, Checkpoint: ByEffect, FixedInNets: true,
		Inherit: func(m *model.Model, _ *Values) any { return unlessZero(int(m.Training.MinCount)) },
	})
)

// MultiLabel and Chars are for texts and their labels.
var (
	MultiLabel = declare(LinearGroup, false, Option{
		Name: "multi-label", Help: "a cell of the label holds any number of classes, such as 3,17",
		Auto: "for lists, and for lines with several labels", For: linearAlone, Checkpoint: ByEffect,
		Inherit: func(m *model.Model, o *Values) any { return only(m.Label.Several && keepsLabel(m, o), true) },
	})
	Chars = declare(FeatureGroup, "", Option{
		Name: "chars", Help: "take runs of so many characters from text: `LENGTHS` such as 2-5, or none",
		Auto: "1-5 for classes of texts, else none", Checkpoint: ByEffect, FixedInNets: true,
		Rule: func(o *Values, value any) string {
			return cmp.Or(checkChars(value),
				when((Sync.Get(o) == Gossip || Lookup("solver").Value(o) == Online) && value != feature.NoChars,
					"a mesh and the online solver take words only; drop --chars"))
		},
		Inherit: func(m *model.Model, _ *Values) any {
			chars := m.Training.Style.Chars
			return only(chars.Valid() || m.Training.Solver == model.StackSolver, chars.String())
		},
	})
)

func checkChars(value any) string {
	_, err := feature.ParseCharRange(value.(string))
	return when(err != nil, "--chars: %v", err)
}

// CharsOf returns the runs of characters that the options ask for.
func CharsOf(o *Values) feature.CharRange {
	chars, _ := feature.ParseCharRange(Chars.Or(o, feature.NoChars)) // the option's rule has seen it
	return chars
}
