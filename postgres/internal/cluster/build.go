package cluster

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// A Build is the folder that holds one PostgreSQL installation's programs.
type Build string

// OpenBuild takes an installation's prefix, or its bin folder.
func OpenBuild(prefix string) (Build, error) {
	prefix, err := filepath.Abs(prefix)
	if err != nil {
		return "", err
	}
	for _, b := range []Build{Build(filepath.Join(prefix, "bin")), Build(prefix)} {
		if err = b.check(); err == nil {
			return b, nil
		} else if errors.Is(err, os.ErrPermission) {
			return "", err
		}
	}
	return "", fmt.Errorf("%s has no bin/postgres and bin/initdb; give the prefix that the build was installed to", prefix)
}

// InstalledBuild returns the server on the PATH, or else the newest that a package or "make install" has left.
func InstalledBuild() (Build, error) {
	var servers []string
	if path, err := exec.LookPath("postgres"); err == nil {
		path, _ = filepath.EvalSymlinks(path)
		servers = append(servers, path)
	}
	servers = append(servers, newestFirst("/usr/lib/postgresql/*/bin/postgres")...)
	servers = append(servers, newestFirst("/usr/pgsql-*/bin/postgres")...)
	for _, server := range append(servers, "/usr/local/pgsql/bin/postgres") {
		if b := Build(filepath.Dir(server)); b.check() == nil {
			return b, nil
		}
	}
	return "", errors.New("no PostgreSQL server is installed; install one, or name yours with --build NAME=PREFIX")
}

var majorVersion = regexp.MustCompile(`(\d+)[.\d]*/bin/postgres$`)

func newestFirst(pattern string) []string {
	major := func(path string) (n int) {
		if match := majorVersion.FindStringSubmatch(path); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
		return n
	}
	paths, _ := filepath.Glob(pattern)
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(major(b), major(a)) })
	return paths
}

func (b Build) program(name string) string { return filepath.Join(string(b), name) }

func (b Build) check() error {
	_, noServer := os.Stat(b.program("postgres"))
	_, noInitdb := os.Stat(b.program("initdb"))
	return cmp.Or(noServer, noInitdb)
}

// FindClient returns the path of a client program: that of the first build that has it, or else the installed one.
func FindClient(name string, builds []Build) (string, error) {
	if installed, err := InstalledBuild(); err == nil {
		builds = append(slices.Clone(builds), installed)
	}
	for _, b := range builds {
		if path, err := exec.LookPath(b.program(name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("no build has bin/%s, and it is not on the PATH; install it with one of the builds", name)
}

// Stripped reports whether the server has no symbol table, and no debug file is installed under its build ID.
func (b Build) Stripped() bool {
	file, err := elf.Open(b.program("postgres"))
	if err != nil {
		return false // It may be a script that starts the real one.
	}
	defer file.Close()
	if file.SectionByType(elf.SHT_SYMTAB) != nil {
		return false
	}
	const noteHeader = 16 // three words, and the owner's name "GNU"
	section := file.Section(".note.gnu.build-id")
	if section == nil {
		return true
	}
	note, err := section.Data()
	if err != nil || len(note) <= noteHeader {
		return true
	}
	id := note[noteHeader:]
	_, err = os.Stat(fmt.Sprintf("/usr/lib/debug/.build-id/%x/%x.debug", id[:1], id[1:]))
	return err != nil
}

var (
	debianFolder = regexp.MustCompile(`^/usr/lib/postgresql/(\d+)/bin$`)
	rpmFolder    = regexp.MustCompile(`^/usr/pgsql-(\d+)/bin$`)
)

// SymbolsAdvice says how to get the symbols of a stripped build.
func (b Build) SymbolsAdvice() string {
	if match := debianFolder.FindStringSubmatch(string(b)); match != nil {
		return "install the package postgresql-" + match[1] + "-dbgsym"
	}
	if match := rpmFolder.FindStringSubmatch(string(b)); match != nil {
		return "install the package postgresql" + match[1] + "-server-debuginfo"
	}
	return "install its package of debug symbols, or install it with make install and not make install-strip"
}
