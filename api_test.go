package cacheprof_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

var promise = flag.Bool("promise", false, "add the newly exported names to api.txt")

// Programs are written against what api.txt lists, so no line of it may go or change.
func TestExportedAPIIsWhatWasPromised(t *testing.T) {
	text, err := os.ReadFile("api.txt")
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	exported := exportedAPI(t, promised)
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("this was promised, and is gone or has changed: %s", line)
		}
	}
	for _, line := range exported {
		switch {
		case namesUnpromisedType(line, promised):
			t.Errorf("this names a type of a package that is no promise: %s", line)
		case !*promise && !slices.Contains(promised, line):
			t.Errorf("unexport this, or keep it for ever with 'go test . -promise': %s", line)
		}
	}
	if *promise && !t.Failed() {
		if err := os.WriteFile("api.txt", []byte(strings.Join(exported, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// exportedAPI returns a line for each exported name, field and method of the packages that have a
// promised line. Other packages may be importable, but are no promise.
func exportedAPI(t *testing.T, promised []string) (lines []string) {
	public := map[string]bool{}
	for _, line := range promised {
		name, _, _ := strings.Cut(line, ":")
		public[name] = true
	}
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./...")
	compiled := map[string]string{}
	for line := range strings.Lines(testbed.Capture(t, list).Succeeded(t).Stdout) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for path := range compiled {
		name, ours := strings.CutPrefix(path, module)
		if !ours || !public[name] {
			continue
		}
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range describe(pkg) {
			lines = append(lines, name+": "+line)
		}
	}
	slices.Sort(lines)
	return lines
}

// qualified matches the package of a type from another folder of this module.
var qualified = regexp.MustCompile(`[ *\]]((?:agent|bpf|experiment|internal|postgres|probes|results|scanlab)[\w/]*)\.[A-Z]`)

func namesUnpromisedType(line string, promised []string) bool {
	return slices.ContainsFunc(qualified.FindAllStringSubmatch(line, -1), func(match []string) bool {
		return !slices.ContainsFunc(promised, func(p string) bool { return strings.HasPrefix(p, match[1]+":") })
	})
}

func describe(pkg *types.Package) (lines []string) {
	short := func(other *types.Package) string { return strings.TrimPrefix(types.RelativeTo(pkg)(other), module) }
	add := func(object types.Object, format string, args ...any) {
		if object.Exported() {
			lines = append(lines, fmt.Sprintf(format, args...))
		}
	}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		named, isNamed := object.Type().(*types.Named)
		if !object.Exported() || !isNamed || named.Obj() != object {
			add(object, "%s", types.ObjectString(object, short))
			continue
		}
		var receiver types.Type = types.NewPointer(named)
		switch underlying := named.Underlying().(type) {
		case *types.Struct:
			add(object, "type %s struct", name)
			for i := range underlying.NumFields() {
				field := underlying.Field(i)
				add(field, "%s", strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", name, field.Name(), types.TypeString(field.Type(), short), underlying.Tag(i))))
			}
		case *types.Interface:
			add(object, "type %s interface", name)
			receiver = named
		default:
			add(object, "%s", types.ObjectString(object, short))
		}
		for method := range types.NewMethodSet(receiver).Methods() {
			add(method.Obj(), "method %s.%s %s", name, method.Obj().Name(), types.TypeString(method.Type(), short))
		}
	}
	return lines
}
