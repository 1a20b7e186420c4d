package format

import "testing"

func TestCurrencyAndPercentSigns(t *testing.T) {
	check(t, []example{
		{name: "dollars", file: "a.csv", text: "y,p\n1,\"$1,234.50\"\n0,-$5\n1,($7.25)\n0,n/a\n1,3\n", want: "y=1 p=1234.50 | y=0 p=-5 | y=1 p=-7.25 | y=0 p=n/a | y=1 p=3", says: "without their $ sign"},
		{name: "euros", file: "a.csv", text: "y;p\n1;1.234,50\u00a0€\n0;5 €\n", want: "y=1 p=1234.50 | y=0 p=5"},
		{name: "percent", file: "a.tsv", text: "y\tp\n1\t12.5%\n0\t-3%\n1\t0\n", want: "y=1 p=12.5 | y=0 p=-3 | y=1 p=0", says: "without their % sign"},
		{name: "two currencies", file: "a.csv", text: "y,p\n1,$5\n0,£5\n", want: "y=1 p=$5 | y=0 p=£5", says: "one unit"},
		{name: "percent beside a fraction", file: "a.csv", text: "y,p\n1,5%\n0,0.05\n", want: "y=1 p=5% | y=0 p=0.05", says: "one unit"},
		{name: "not amounts", file: "a.csv", text: "y,a,b,c\n1,$,%20,5$5\n0,$$,%21,6$6\n", want: "y=1 a=$ b=%20 c=5$5 | y=0 a=$$ b=%21 c=6$6"},
		{name: "among words", file: "a.csv", text: "y,p\n1,$5\n0,free\n1,ask\n", want: "y=1 p=$5 | y=0 p=free | y=1 p=ask"},
	})
}

func TestFastTextLabelEndsAtAnySpace(t *testing.T) {
	check(t, []example{{name: "no-break space", text: "__label__a\u00a0red tea\n__label__b milk\n", want: "label=a text=red tea | label=b text=milk"}})
}
