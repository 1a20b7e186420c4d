package format

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/covey-ml/covey/internal/testenv"
)

func parquetOf[T any](t testing.TB, rows ...T) string {
	var file bytes.Buffer
	testenv.Must(t, parquet.Write(&file, rows))
	return file.String()
}

// idFile is a Parquet file with one row. All are of one size.
func idFile(t testing.TB, id int32) string {
	return parquetOf(t, struct {
		ID int32 `parquet:"id"`
	}{id})
}

const deltaSchema = `{"type":"struct","fields":[{"name":"id","type":"integer"},{"name":"day","type":"string"}]}`

func commitPath(version int) string { return fmt.Sprintf("t/_delta_log/%020d.json", version) }

// deltaFiles is a table t, partitioned by day, in which 1 was deleted and 4 was never committed.
func deltaFiles(t testing.TB) map[string]string {
	add := func(path, day string) string {
		return fmt.Sprintf(`{"add":{"path":%q,"size":%d,"partitionValues":{"day":%s}}}`+"\n", path, len(idFile(t, 1)), day)
	}
	return map[string]string{
		commitPath(0): `{"commitInfo":{}}` + "\n" + `{"protocol":{"minReaderVersion":1}}` + "\n" +
			fmt.Sprintf(`{"metaData":{"schemaString":%q,"partitionColumns":["day"]}}`+"\n", deltaSchema) +
			add("day=a%252Fb/1.parquet", `"a/b"`) + add("day=a%252Fb/2.parquet", `"a/b"`),
		commitPath(1):           `{"remove":{"path":"day=a%252Fb/1.parquet"}}` + "\n" + add("x7/3.parquet", `"c"`),
		commitPath(2):           add("x8/5.parquet", "null"),
		"t/day=a%2Fb/1.parquet": idFile(t, 1), "t/day=a%2Fb/2.parquet": idFile(t, 2), "t/x7/3.parquet": idFile(t, 3),
		"t/x7/4.parquet": idFile(t, 4), "t/x8/5.parquet": idFile(t, 5), "t/README": "about it",
	}
}

const deltaRows = "id=2 day=a/b | id=3 day=c | id=5"

// readListed is read for paths in a folder, which may fail to be listed.
func readListed(t *testing.T, files map[string]string, names ...string) result {
	t.Chdir(writeAll(t, files))
	if _, err := List(t.Context(), names...); err != nil {
		return result{err: err}
	}
	return read(t, Options{}, 2, names...)
}

func TestDeltaTablesGiveTheirLiveRowsHoweverTheyAreNamed(t *testing.T) {
	for names, want := range map[string]string{
		"t": deltaRows, "./t/": deltaRows, ".": deltaRows, "t/*/*.parquet": deltaRows, "t/day=a%2Fb": "id=2 day=a/b",
		"t/day=a%2Fb/1.parquet t/day=a%2Fb/2.parquet": "id=2 day=a/b", "t/day=a%2Fb/1.parquet": "id=1",
	} {
		t.Run(names, func(t *testing.T) {
			example{want: want}.compare(t, readListed(t, deltaFiles(t), strings.Fields(names)...))
		})
	}
	sameInShards(t, rand.New(rand.NewPCG(6, 6)), Options{}, deltaFiles(t), trials(10))
}

func TestDeltaLogs(t *testing.T) {
	const vector = `"deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":1}`
	withVector := `{"add":{"path":"x7/3.parquet",` + vector + "}}\n" + `{"remove":{"path":"x7/3.parquet"}}` + "\n"
	for _, e := range []example{
		{name: "deletion vector", text: withVector, fails: "deletion vectors"},
		{name: "deletion vector that was purged", text: withVector + `{"remove":{"path":"x7/3.parquet",` + vector + "}}",
			want: "id=2 day=a/b | id=5"},
		{name: "features that are not in use", want: deltaRows,
			text: `{"protocol":{"minReaderVersion":3,"readerFeatures":["deletionVectors","columnMapping"]}}`},
		{name: "unknown feature", text: `{"protocol":{"minReaderVersion":3,"readerFeatures":["catalogManaged"]}}`,
			fails: `"catalogManaged"`},
		{name: "later protocol", text: `{"protocol":{"minReaderVersion":4}}`, fails: "reader version 4"},
		{name: "column mapping", text: `{"metaData":{"configuration":{"delta.columnMapping.mode":"id"}}}`,
			fails: "column mapping"},
		{name: "clone", text: `{"add":{"path":"file:///other/1.parquet"}}`, fails: "outside its folder"},
		{name: "parent", text: `{"add":{"path":"%2E%2E/1.parquet"}}`, fails: "outside its folder"},
		{name: "missing file", text: `{"add":{"path":"gone.parquet"}}`, fails: "gone.parquet"},
		{name: "commit cut short", text: `{"remove":{"path":"x`, fails: "00003.json: this part of the Delta log"},
		{name: "empty commit", text: "", fails: "it is empty"},
		{name: "gap", file: commitPath(4), text: "{}", fails: "lacks version 3"},
	} {
		t.Run(e.name, func(t *testing.T) {
			files := deltaFiles(t)
			files[cmp.Or(e.file, commitPath(3))] = e.text
			e.compare(t, readListed(t, files, "t"))
		})
	}
}

type deltaFile struct {
	Path            string            `parquet:"path"`
	Size            int64             `parquet:"size"`
	PartitionValues map[string]string `parquet:"partitionValues"`
}

type deltaMetadata struct {
	SchemaString     string   `parquet:"schemaString"`
	PartitionColumns []string `parquet:"partitionColumns,list"`
}

type deltaProtocol struct {
	MinReaderVersion int32 `parquet:"minReaderVersion"`
}

type deltaAction struct {
	Add      *deltaFile     `parquet:"add,optional"`
	Remove   *deltaFile     `parquet:"remove,optional"`
	Sidecar  *deltaFile     `parquet:"sidecar,optional"`
	MetaData *deltaMetadata `parquet:"metaData,optional"`
	Protocol *deltaProtocol `parquet:"protocol,optional"`
}

// checkpointActions returns those of version 1 of deltaFiles.
func checkpointActions(t testing.TB) (head, adds []deltaAction) {
	size := int64(len(idFile(t, 1)))
	head = []deltaAction{{Protocol: &deltaProtocol{1}}, {MetaData: &deltaMetadata{deltaSchema, []string{"day"}}}}
	adds = []deltaAction{
		{Add: &deltaFile{"day=a%252Fb/2.parquet", size, map[string]string{"day": "a/b"}}},
		{Add: &deltaFile{"x7/3.parquet", size, map[string]string{"day": "c"}}},
		{Remove: &deltaFile{Path: "day=a%252Fb/1.parquet"}},
	}
	return head, adds
}

func TestDeltaCheckpoints(t *testing.T) {
	head, adds := checkpointActions(t)
	const one, two = "00000000000000000001.checkpoint", "00000000000000000002.checkpoint"
	whole := parquetOf(t, slices.Concat(head, adds)...)
	for _, e := range []example{
		{name: "one file", files: map[string]string{one + ".parquet": whole}, want: deltaRows},
		{name: "parts, and a later one unfinished", want: deltaRows, files: map[string]string{
			one + ".0000000001.0000000002.parquet": parquetOf(t, head...),
			one + ".0000000002.0000000002.parquet": parquetOf(t, adds...),
			two + ".0000000001.0000000002.parquet": parquetOf(t, head...),
		}},
		{name: "sidecars", want: deltaRows, files: map[string]string{
			one + ".80a083e8-7026-4e79-81be-64bd76c43a11.parquet": parquetOf(t, head[0], head[1],
				deltaAction{Sidecar: &deltaFile{Path: "a.parquet"}}),
			"_sidecars/a.parquet": parquetOf(t, adds...),
		}},
		{name: "damaged", files: map[string]string{one + ".parquet": whole[:len(whole)/2]}, fails: "cannot be read"},
		{name: "none", fails: "lacks version 0"},
	} {
		t.Run(e.name, func(t *testing.T) {
			files := deltaFiles(t)
			delete(files, commitPath(0))
			delete(files, commitPath(1))
			for name, content := range e.files {
				files["t/_delta_log/"+name] = content
			}
			e.compare(t, readListed(t, files, "t"))
		})
	}
}

func TestFilesOfADeltaTableHaveItsLaterColumns(t *testing.T) {
	files := deltaFiles(t)
	schema := strings.Replace(deltaSchema, "]}",
		`,{"name":"u","type":{"type":"array","elementType":{"fields":[{"name":"age","type":"long"}]}}}]}`, 1)
	files[commitPath(3)] = fmt.Sprintf(`{"metaData":{"schemaString":%q,"partitionColumns":["day"]}}`, schema)
	if got := readListed(t, files, "t"); !slices.Equal(got.names(), []string{"id", "u.age", "day"}) {
		t.Errorf("got the columns %q, %v", got.names(), got.err)
	}
}

func TestIcebergAndHudiAreRefused(t *testing.T) {
	files := map[string]string{
		"ice/metadata/00001-a.metadata.json": "{}", "ice/data/day=1/a.parquet": idFile(t, 1),
		"hudi/.hoodie/hoodie.properties": "", "hudi/2024/01/a-0_0-1-2_20240101120000000.parquet": idFile(t, 1),
		"plain/metadata/about.json": "{}", "plain/data/a.parquet": idFile(t, 1),
	}
	for name, e := range map[string]example{
		"ice": {fails: "an Iceberg table"}, "ice/data": {fails: "Iceberg"}, "ice/data/day=1": {fails: "Iceberg"},
		"ice/data/*/*": {fails: "Iceberg"}, "hudi": {fails: "a Hudi table"}, "hudi/2024/01": {fails: "Hudi"},
		"plain/data": {want: "id=1"},
	} {
		t.Run(name, func(t *testing.T) { e.compare(t, readListed(t, files, name)) })
	}
}

func wantOnlyTheTable(t *testing.T, folder string) {
	entries, _ := List(t.Context(), folder)
	for _, e := range entries {
		if !strings.HasPrefix(filepath.Clean(e.Path), filepath.Join(folder, "t")) {
			t.Fatalf("%s is outside the table", e.Path)
		}
	}
}

func FuzzDeltaCommit(f *testing.F) {
	f.Add(`{"add":{"path":"a%20b","partitionValues":{"day":null}}}{"remove":{"path":"x7/3.parquet"}}`)
	f.Add(`{"metaData":{"schemaString":"{\"fields\":[{\"name\":\"a\",\"type\":{\"elementType\":null}}]}"}}`)
	folder := writeAll(f, deltaFiles(f))
	f.Fuzz(func(t *testing.T, commit string) {
		testenv.Must(t, os.WriteFile(filepath.Join(folder, commitPath(3)), []byte(commit), 0o600))
		wantOnlyTheTable(t, folder)
	})
}

func FuzzDeltaCheckpoint(f *testing.F) {
	head, adds := checkpointActions(f)
	whole := parquetOf(f, slices.Concat(head, adds)...)
	f.Add([]byte(whole))
	f.Add([]byte(whole[:len(whole)-8] + "\xff\xff\xff\x7fPAR1"))                   // a footer of 2 GB
	f.Add([]byte("PAR1\x15\x00\x15\x02\x15\xfe\xff\xff\xff\x0f\x00" + whole[15:])) // and a page
	folder := writeAll(f, deltaFiles(f))
	path := filepath.Join(folder, "t/_delta_log/00000000000000000001.checkpoint.parquet")
	f.Fuzz(func(t *testing.T, checkpoint []byte) {
		testenv.Must(t, os.WriteFile(path, checkpoint, 0o600))
		testenv.LimitAllocation(t, func() { wantOnlyTheTable(t, folder) })
	})
}
