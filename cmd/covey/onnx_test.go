//go:build peers

package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/covey-ml/covey/internal/testenv"
)

// awkwardTable has empty cells, negative and repeated numbers, codes with leading zeros, long
// integers, bools, and a column named like an output.
func awkwardTable(rows int, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 1))
	text := []byte("y,grade,amount,count,price,visits,town,zip,account,member,probability\n")
	orEmpty := func(value any) any { return []any{"", value}[min(1, random.IntN(8))] }
	for range rows {
		price, visits, town, zip := random.NormFloat64()*100, random.IntN(90)-20, random.IntN(5+int(seed)), random.IntN(9)
		score := price/50 + float64(visits%7+town%2*zip%3)/2 + random.NormFloat64()
		text = fmt.Appendf(text, "%t,g%d,%g,%d,%v,%v,%v,%05d,90071992547409%d,%s,%g\n", score > 1, min(max(int(score), 0), 3), 1e3+score, max(0, int(score*3)),
			orEmpty(price), orEmpty(visits), orEmpty([]string{"Zürich", "7", "7.0", "a b", "x", "y", "unseen"}[town]), 2130+zip, 9300+zip,
			[]string{"True", "false"}[zip%2], random.Float64())
	}
	return string(text)
}

// spelledTable has prices that recur, infinities, and categories in the spellings that training and
// scoring may each have.
func spelledTable(rows int, scored bool) string {
	random := rand.New(rand.NewPCG(uint64(rows), 2))
	text := []byte("y,price,ratio,site,member,size,code,region\n")
	for range rows {
		score := random.NormFloat64()
		pick := func(trained, others string) string {
			values := strings.Fields(trained)
			if scored {
				values = append(values, strings.Fields(others)...)
			}
			i := random.IntN(len(values))
			score += float64(i%3-1) / 2
			return values[i]
		}
		price := pick("0.7 9.99", "0.699999988079071 9.989999771118164")
		if random.IntN(2) == 0 {
			price = fmt.Sprint(random.Float64() * 20)
		}
		ratio := fmt.Sprint(score + random.NormFloat64())
		if random.IntN(10) == 0 {
			ratio = pick("inf -inf NaN", "-Infinity 1e-300")
		}
		cells := []string{
			price, ratio, pick("news News iPhone Zürich Évian москва", `NEWS nEwS IPHONE ZÜRICH évian Москва \N`),
			pick("t f", "true FALSE Yes n 1 0.0 maybe"), pick("m M xl", "XL Xl"), pick("007 V45 12 0", "7 7.0 v45 012 00"),
			pick("EU NA AS none null", "na eu NONE"),
		}
		text = fmt.Appendf(text, "%t,%s\n", score > 0, strings.Join(cells, ","))
	}
	return string(text)
}

// datedTable has times from two centuries with and without zones, the hours around a change of the clocks, and days.
func datedTable(rows int) string {
	random := rand.New(rand.NewPCG(uint64(rows), 3))
	text := []byte("y,at,bare,day,site\n")
	for i := range rows {
		at := time.Unix(random.Int64N(6e9)-2e9, random.Int64N(1000)*1e6).UTC()
		if i%3 == 0 {
			at = time.Date(2024, time.Month(3+7*(i%2)), 31-4*(i%2), 0, 0, random.IntN(9)*1800-i%5/4, 0, time.UTC)
		}
		bare, site := at.AddDate(0, 0, random.IntN(3)), random.IntN(3)
		cells := []string{
			at.In(time.FixedZone("", 1800*(i%5-2))).Format("2006-01-02T15:04:05.000Z07:00"), bare.Format(time.DateTime),
			time.Date(2024, 2, 20+random.IntN(14), 0, 0, 0, 0, time.UTC).Format(time.DateOnly),
		}
		if i%11 < len(cells) {
			cells[i%11] = ""
		}
		score := at.Hour()%5 + int(at.Month())%3 + int(bare.Weekday())*site%4 + at.Year()/70%2*3 + random.IntN(4)
		text = fmt.Appendf(text, "%t,%s,s%d\n", score > 7, strings.Join(cells, ","), site)
	}
	return string(text)
}

func idx(content []byte, shape ...uint32) string {
	data, _ := binary.Append(nil, binary.BigEndian, append([]uint32{0x800 + uint32(len(shape))}, shape...))
	return string(data) + string(content)
}

func onnxFolder(t *testing.T) string {
	const images, height, width = 200, 18, 17
	random := rand.New(rand.NewPCG(1, 1))
	pixels, labels, sparse, square := make([]byte, images*height*width), make([]byte, images), []byte{}, []byte("label,a,b,c,d,e,f,g,h\n")
	for i := range pixels {
		labels[i/height/width] = byte(i / height / width % 3)
		pixels[i] = byte(random.IntN(2) * random.IntN(100+50*int(labels[i/height/width]+byte(i%2))))
	}
	for row := range images {
		p := pixels[row*height*width:]
		sparse = fmt.Appendf(sparse, "%d 0:%d 3:-0.%d %d:1\n", labels[row]%2, p[0], p[1], 4+int(p[2])*3)
		square = fmt.Appendf(square, "%d,%s\n", labels[row], strings.ReplaceAll(strings.Trim(fmt.Sprintf("%d", p[:8]), "[]"), " ", ","))
	}
	return newFolder(t, map[string]string{
		"train.csv": awkwardTable(1500, 1), "test.csv": awkwardTable(300, 2),
		"spelled.csv": spelledTable(2000, false), "respelled.csv": spelledTable(500, true),
		"shares.csv": "y,x\n0,-3\n0.15,-2\n0.2,-1\n0.55,0\n0.7,1\n1,3\n", "far.csv": "x\n-30\n0.5\n30\n",
		"dated.csv": datedTable(3000), "redated.csv": datedTable(1000),
		"rows.svm": string(sparse), "square.csv": string(square),
		"t-images-idx3-ubyte": idx(pixels, images, height, width), "t-labels-idx1-ubyte": idx(labels, images),
	})
}

func TestONNXRuntimeAgreesWithPredict(t *testing.T) {
	python, folder := testenv.Need(t, "COVEY_TEST_ONNX"), onnxFolder(t)
	script, err := filepath.Abs("testdata/onnx/compare.py")
	testenv.Must(t, err)
	const table = "train.csv --categorical zip --columns price,visits,town,zip,account,member,probability --label "
	for _, c := range [][2]string{
		{table + "y --l2 1 --threshold 0.3", "test.csv"},
		{table + "y --l1 0.1 --bins log2 --loss exp --cross town:zip,visits:member:town", "test.csv"},
		{table + "y --l2 1 --bins none --loss softmax --cross price:town,price:visits", "test.csv"},
		{table + "y --l1 1e6", "test.csv"},
		{table + "grade --l2 1 --cross price:account", "test.csv"},
		{table + "amount --l2 1", "test.csv"},
		{table + "count --l2 1 --loss poisson", "test.csv"},
		{table + "y --epochs 3 --layers embed:8,tanh,8,sigmoid --cross town:zip", "test.csv"},
		{table + "amount --epochs 3 --model mlp --bins none", "test.csv"},
		{table + "grade --epochs 3 --layers dropout:0.1,12,image:2x3x2,conv:3x2,relu", "test.csv"},
		{table + "y --model trees --trees 30 --cross town:zip", "test.csv"},
		{table + "grade --model trees --trees 10", "test.csv"},
		{table + "count --model auto --loss poisson", "test.csv"},
		{"spelled.csv --label y --model auto", "respelled.csv"},
		{table + "y --epochs 3 --model fm --rate 0.5 --patience 0 --cross town:zip", "test.csv"},
		{table + "grade --epochs 3 --model fm --factors 4 --layers 8,relu --patience 0", "test.csv"},
		{"train.csv --columns price,town --label amount --epochs 3 --model fm", "test.csv"},
		{"rows.svm --model fm --rate 0.5 --epochs 10 --patience 0", "rows.svm"},
		{"spelled.csv --label y --l2 1 --cross site:member,size:region:price", "respelled.csv"},
		{"spelled.csv --label y --l1 8 --bins log2", "respelled.csv"},
		{"spelled.csv --label y --l2 1 --bins none", "respelled.csv"},
		{"spelled.csv --label y --model mlp --epochs 3", "respelled.csv"},
		{"dated.csv --label y --l2 1 --cross site:bare", "redated.csv"},
		{"dated.csv --label y --l2 1 --columns at,site --timezone Europe/Paris", "redated.csv"},
		{"dated.csv --label y --model trees --trees 20", "redated.csv"},
		{"shares.csv --label y --loss logistic --l2 1", "far.csv"},
		{"shares.csv --label y --loss logistic --layers 4 --epochs 3", "far.csv"},
		{"rows.svm --l2 1", "rows.svm"},
		{"rows.svm --layers embed:4,relu --epochs 3", "rows.svm"},
		{"square.csv --layers image:2x2x2,pad:1,conv:3x3,relu --epochs 3", "square.csv"},
		{"t-images-idx3-ubyte --l2 1", "t-images-idx3-ubyte"},
		{"t-images-idx3-ubyte --model mlp --epochs 3", "t-images-idx3-ubyte"},
		{"t-images-idx3-ubyte --model cnn --epochs 3", "t-images-idx3-ubyte"},
	} {
		for _, command := range [][]string{
			strings.Fields("covey train " + c[0] + " -o m.covey"), strings.Fields("covey export m.covey --format onnx -o m.onnx"),
			{"covey", "predict", "m.covey", c[1], "-o", "p.csv"}, {python, script, "m.onnx", c[1], "p.csv"},
		} {
			cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
			cmd.Dir = folder
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s: %s: %v\n%s", c[0], command[1], err, output)
				break
			}
		}
	}
}
