package testbed

import (
	"debug/elf"
	_ "embed"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"
)

//go:embed init.sh
var initScript []byte

// rootFS maps each path in a guest to the file's content.
type rootFS map[string][]byte

func writeInitramfs(t testing.TB, to string, g Guest, kernel, script string) {
	t.Helper()
	root := rootFS{"/init": initScript, "/script": []byte(script)}
	root.copy(t, "/bin/busybox", filepath.Join(kernel, "busybox"))
	modules, _ := filepath.Glob(filepath.Join(kernel, "*.ko"))
	for _, module := range modules {
		root.copy(t, "/modules/"+filepath.Base(module), module)
	}
	for _, file := range g.Files {
		root.copyProgram(t, g.Arch, file)
	}
	if g.PMU != "" {
		root.addPMU(t, kernel)
	}

	file, err := os.Create(to)
	must(t, err)
	defer file.Close()
	archive := cpio.NewWriter(file)
	for _, dir := range []string{"bin", "lib", "lib64", "modules"} {
		must(t, archive.WriteHeader(&cpio.Header{Name: dir, Mode: cpio.TypeDir | 0o755}))
	}
	for _, name := range slices.Sorted(maps.Keys(root)) {
		header := cpio.Header{Name: name[1:], Mode: cpio.TypeReg | 0o755, Size: int64(len(root[name]))}
		must(t, archive.WriteHeader(&header))
		_, err := archive.Write(root[name])
		must(t, err)
	}
	must(t, archive.Close())
}

func (root rootFS) copy(t testing.TB, to, from string) {
	t.Helper()
	content, err := os.ReadFile(from)
	must(t, err)
	root[to] = content
}

// copyProgram adds a file to /bin, with the libraries that it needs.
func (root rootFS) copyProgram(t testing.TB, arch Arch, file string) {
	t.Helper()
	root.copy(t, "/bin/"+filepath.Base(file), file)
	root.copyLibraries(t, arch, file)
}

// copyLibraries adds a program's loader and libraries, as its compiler finds them.
func (root rootFS) copyLibraries(t testing.TB, arch Arch, program string) {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		return // A data file needs none.
	}
	defer file.Close()

	var needed []string
	if section := file.Section(".interp"); section != nil && section.Type == elf.SHT_PROGBITS {
		loader, err := io.ReadAll(section.Open())
		must(t, err)
		needed = append(needed, strings.TrimRight(string(loader), "\x00"))
	}
	libraries, _ := file.ImportedLibraries()
	for _, library := range libraries {
		needed = append(needed, "/lib/"+library)
	}
	for _, to := range needed {
		from := output(t, exec.Command(arch.Tool("gcc"), "-print-file-name="+path.Base(to)))
		// A library that the compiler doesn't know is the test's own, and one of Files.
		if root[to] == nil && filepath.IsAbs(from) {
			root.copy(t, to, from)
			root.copyLibraries(t, arch, from)
		}
	}
}
