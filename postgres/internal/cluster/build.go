package cluster

import (
	"cmp"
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
