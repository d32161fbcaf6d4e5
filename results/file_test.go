package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// format1 has every field of the first format. It must open for ever: never edit it.
const format1 = "testdata/format1.json"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func written(t testing.TB, run *Run) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := run.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func sameJSON(t *testing.T, want, got []byte) {
	t.Helper()
	var a, b any
	if err := json.Unmarshal(want, &a); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(got, &b); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(a, b); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestFormat1LosesNothing(t *testing.T) {
	run, err := Read(format1)
	if err != nil {
		t.Fatal(err)
	}
	sameJSON(t, must(os.ReadFile(format1)), written(t, run))
}

func TestReadTakesFilesAsEditorsSaveThem(t *testing.T) {
	clean := string(must(os.ReadFile(format1)))
	for name, text := range map[string]string{
		"BOM and CRLF":  "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n",
		"UTF-16":        must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"unknown field": strings.Replace(clean, `"format": 1,`, `"format": 1, "mine": [1],`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			run, err := decode(strings.NewReader(text))
			if err != nil {
				t.Fatal(err)
			}
			sameJSON(t, []byte(clean), written(t, run))
		})
	}
}

func TestReadRefusesByName(t *testing.T) {
	rows := func(n int, row string) string {
		all := make([]string, n)
		for i := range all {
			all[i] = strings.ReplaceAll(row, "#", fmt.Sprint(i))
		}
		return `{"format": 1, "rows": [` + strings.Join(all, ",") + `]}`
	}
	for _, test := range []struct{ text, want string }{
		{"", "damaged"},
		{"\x1f\x8b\x08", "not a results file"},
		{"{\n\"format\": 1,\n\"rows\": [", "line 3"},
		{`{"checks": []}`, `no "format"`},
		{`[]`, "unexpected array"},
		{`{"rows": 7, "format": 2}`, "format 2 is newer"},
		{`{"format": 1, "rows": [{"arm": 1}]}`, `unexpected number at ".rows.arm"`},
		{`{"format": 1, "started": "Monday"}`, `"started" is "Monday"`},
		{rows(1, `{}`), "row 1 has no arm"},
		{rows(1, `{"arm": "a", "metrics": {"time": {"value": 1}}}`), "no source"},
		{rows(1, `{"arm": "a", "metrics": {"time": {"source": "pmu"}}}`), "no value"},
		{strings.Repeat("[", 100_000), "depth"},
		{strings.Repeat("{},", maxObjects+1), "objects and arrays"},
		{rows(maxRows+1, `{"arm": "a"}`), "20000 rows"},
		{rows(2000, `{"arm": "a", "params": {"p#": "x"}}`), "table cells"},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, FileName)
		if err := os.WriteFile(path, []byte(test.text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: got %v, want the path and %q", test.text, err, test.want)
		}
	}
	if _, err := Read("/dev/zero"); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Errorf("an endless file: got %v", err)
	}
}

func TestAFoldersFileMustBeItsOwn(t *testing.T) {
	for name, plant := range map[string]func(string) error{
		"pipe":    func(path string) error { return syscall.Mkfifo(path, 0o600) },
		"outside": func(path string) error { return os.Symlink(must(filepath.Abs(format1)), path) },
	} {
		dir := t.TempDir()
		if err := plant(filepath.Join(dir, FileName)); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(dir); err == nil || !strings.Contains(err.Error(), "not a plain file") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAPipeHasNoFolder(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	must(w.Write(must(os.ReadFile(format1))))
	w.Close()
	if run, err := Read(fmt.Sprint("/dev/fd/", r.Fd())); err != nil || run.Dir != "" {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestProfilesLieBesideTheFileAndNotALinkToIt(t *testing.T) {
	file := must(os.Open(format1))
	defer file.Close()
	if run, err := Read(fmt.Sprint("/dev/fd/", file.Fd())); err != nil || filepath.Base(run.Dir) != "testdata" {
		t.Errorf("got %+v, %v", run, err)
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	manual := string(must(os.ReadFile("../docs/formats.md")))
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(of.Elem())
		case reflect.Struct:
			for field := range of.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
					if !strings.Contains(manual, "`"+name+"`") {
						t.Errorf("%s of %s is missing from docs/formats.md", name, of)
					}
					visit(field.Type)
				}
			}
		}
	}
	visit(reflect.TypeFor[Run]())
	visit(reflect.TypeFor[metricJSON]())
	visit(reflect.TypeFor[comparisonJSON]())
}

func FuzzDecode(f *testing.F) {
	f.Add(must(os.ReadFile(format1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		run, err := decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		run.Judge()
		if _, err := decode(bytes.NewReader(written(t, run))); err != nil {
			t.Errorf("cannot read what was written: %v", err)
		}
	})
}
