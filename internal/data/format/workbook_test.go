package format

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/covey-ml/covey/internal/data/table"
)

// workbook writes the least that a workbook has. Its sheets are S1, S2 and so on, and one whose rows start with a
// space is hidden. The styles from 1 are a date, a time, both, a custom date, a percentage, a duration and a unit.
func workbook(properties string, sheets ...string) string {
	const (
		main      = ` xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"`
		relations = `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">`
		kinds     = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
	)
	files := map[string]string{
		"_rels/.rels": relations + `<Relationship Id="r" Type="` + kinds + `/officeDocument" Target="xl/workbook.xml"/>` +
			`</Relationships>`,
		"xl/sharedStrings.xml": `<sst` + main + `><si><r><t>two</t></r><r><t>&#10;lines, "quoted"</t></r></si></sst>`,
		"xl/styles.xml": `<styleSheet` + main + `><numFmts><numFmt numFmtId="164" formatCode="[$-407]d\. mmm yy"/>` +
			`<numFmt numFmtId="165" formatCode="[Red]0.0 &quot;days&quot;"/></numFmts><cellXfs><xf/><xf numFmtId="14"/>` +
			`<xf numFmtId="20"/><xf numFmtId="22"/><xf numFmtId="164"/><xf numFmtId="9"/><xf numFmtId="46"/>` +
			`<xf numFmtId="165"/></cellXfs></styleSheet>`,
	}
	var names, targets string
	for i, rows := range sheets {
		state := map[bool]string{false: "visible", true: "hidden"}[strings.HasPrefix(rows, " ")]
		names += fmt.Sprintf(`<sheet name="S%d" sheetId="%[1]d" r:id="r%[1]d" state="%s"/>`, i+1, state)
		targets += fmt.Sprintf(`<Relationship Id="r%d" Type="%s/worksheet" Target="worksheets/sheet%[1]d.xml"/>`, i+1, kinds)
		files[fmt.Sprintf("xl/worksheets/sheet%d.xml", i+1)] = `<worksheet` + main + `><sheetData>` + rows +
			`</sheetData></worksheet>`
	}
	files["xl/workbook.xml"] = `<workbook` + main + ` xmlns:r="` + kinds + `">` + properties + `<sheets>` + names +
		`</sheets></workbook>`
	files["xl/_rels/workbook.xml.rels"] = relations + targets + `</Relationships>`
	return zipped(files)
}

// sheetOfRows writes rows whose cells are given with commas between them.
func sheetOfRows(rows ...string) (sheet string) {
	for _, row := range rows {
		sheet += "<row>"
		for value := range strings.SplitSeq(row, ",") {
			if _, isNumber := table.ParseNumber([]byte(value)); isNumber {
				sheet += "<c><v>" + value + "</v></c>"
			} else {
				sheet += `<c t="inlineStr"><is><t>` + value + "</t></is></c>"
			}
		}
		sheet += "</row>"
	}
	return sheet
}

func TestCellsOfWorkbooks(t *testing.T) {
	for cell, want := range map[string]string{
		`<c s="1"><v>45351</v></c>`:                                 "2024-02-29",
		`<c s="1"><v>45351.25</v></c>`:                              "2024-02-29T06:00:00",
		`<c s="1"><v>59</v></c>`:                                    "1900-02-28",
		`<c s="2"><v>0.5104166666666666</v></c>`:                    "12:15:00",
		`<c s="3"><v>45351</v></c>`:                                 "2024-02-29T00:00:00",
		`<c s="3"><v>45351.999988425923</v></c>`:                    "2024-02-29T23:59:59",
		`<c s="4"><v>36526</v></c>`:                                 "2000-01-01",
		`<c s="5"><v>0.125</v></c>`:                                 "0.125",
		`<c s="6"><v>1.5</v></c>`:                                   "1.5",
		`<c s="7"><v>2.25</v></c>`:                                  "2.25",
		`<c s="1" t="str"><v>soon</v></c>`:                          "soon",
		`<c><v>0.30000000000000004</v></c>`:                         "0.3",
		`<c><v>12345678901234567</v></c>`:                           "12345678901234567",
		`<c><v>1E-5</v></c>`:                                        "0.00001",
		`<c t="e"><v>#DIV/0!</v></c>`:                               "#DIV/0!",
		`<c t="str"><v>_x005F_x0041_ _xD83D__xDE00_</v></c>`:        "_x0041_ 😀",
		`<c t="inlineStr"><is><t>東</t><rPh><t>ひ</t></rPh></is></c>`: "東",
		`<c t="b"><v>1</v></c>`:                                     "TRUE",
		`<c><f>1+1</f><v>2</v></c>`:                                 "2",
		`<c t="s" s="1"><v>0</v></c>`:                               "two\nlines, \"quoted\"",
		`<c t="d"><v>2024-02-29T06:00:00</v></c>`:                   "2024-02-29T06:00:00",
	} {
		sheet := sheetOfRows("a,b") + "<row>" + cell + "<c><v>7</v></c></row>"
		got := read(t, flags(Flags{Header: new(true)}), 1, write(t, "a.xlsx", workbook("", sheet)))
		if got.err != nil || got.String() != "a="+want+" b=7" {
			t.Errorf("%s gives %q, %v; want %q", cell, got, got.err, want)
		}
	}
}

func TestSheetsOfWorkbooks(t *testing.T) {
	const rows = "a=1 b=x | a=2 b=y"
	first := sheetOfRows("a,b", "1,x", "2,y")
	several := workbook("", " "+sheetOfRows("h,i", "0,0"), "", first, sheetOfRows("c,d", "3,z"))
	check(t, []example{
		{name: "the first that shows values", text: several, want: rows, says: `the sheet "S3" is read`},
		{name: "by name", text: several, options: flags(Flags{Sheet: "s4"}), want: "c=3 d=z"},
		{name: "by number", text: several, options: flags(Flags{Sheet: "1"}), want: "h=0 i=0"},
		{name: "as in training", text: several, options: Options{Fallback: Flags{Sheet: "S4"}}, want: "c=3 d=z"},
		{name: "not as in training", text: several, options: Options{Fallback: Flags{Sheet: "old"}}, want: rows},
		{name: "absent", text: several, options: flags(Flags{Sheet: "S9"}), fails: `one of "S1", "S2", "S3", "S4"`},
		{name: "a report", want: "a=x b=1 | a=y b=2 | a=z b=3", says: "line 7: the last row holds totals",
			text: workbook("", sheetOfRows(",Sales", "", ",a,b", ",x,1", ",y,2", ",z,3", ",Total,6", "", "")),
		},
		{name: "empty rows to score", options: Options{KeepEmptyRows: true}, want: rows + " |  | a=3", says: "line 4",
			text: workbook("", first+`<row r="5"><c r="A5"><v>3</v></c></row><row r="9"><c r="A9" s="1"/></row>`)},
		{name: "from 1904", want: "a=1904-01-02 b=7", options: flags(Flags{Header: new(true)}),
			text: workbook(`<workbookPr date1904="1"/>`, sheetOfRows("a,b")+`<row><c s="1"><v>1</v></c><c><v>7</v></c></row>`)},
		{name: "far columns", want: "a=1 b=x", text: workbook("", `<row><c r="Z1" t="str"><v>a</v></c><c t="str"><v>b</v></c></row>`+
			`<row><c r="AA2" t="str"><v>x</v></c><c r="Z2"><v>1</v></c></row>`)},
		{name: "a lost string", text: workbook("", first+`<row><c t="s"><v>1</v></c></row>`), fails: `no shared string "1"`},
		{name: "a cell outside", text: workbook("", first+`<row><c r="XFE4"><v>1</v></c></row>`), fails: "outside the sheet"},
		{name: "beyond the budget", text: several, fails: "the text of a workbook must be held whole",
			options: Options{Hold: func(int64) error { return errors.New("no room") }}},
		{name: "damaged", text: workbook("", first+sheetOfRows("3,\x01")+first), fails: "sheet1.xml"},
	})
}

func FuzzSheet(f *testing.F) {
	f.Add(sheetOfRows("a,b", "1,x") + `<row r="4"><c r="C4" s="3"><v>-1e9</v></c><c t="s"><v>0</v></c></row>`)
	f.Fuzz(func(t *testing.T, sheet string) {
		if got := read(t, Options{}, 1, write(t, "a.xlsx", workbook("", sheet))); got.err != nil &&
			!strings.Contains(got.err.Error(), "a.xlsx") {
			t.Fatalf("the error does not name the file: %v", got.err)
		}
	})
}
