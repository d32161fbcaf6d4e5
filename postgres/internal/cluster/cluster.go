package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Cluster is a data folder within a Scratch. Its superuser and its database are "postgres".
type Cluster struct {
	// Dir is the data folder.
	Dir     string
	build   Build
	scratch *Scratch
	// origin is the snapshot that this cluster was cloned from, or nil.
	origin *Snapshot
	// restored is true if no server has run since the last Restore.
	restored bool
}

// Version returns what a build calls itself, such as "PostgreSQL 18.1", if the scratch folder's user can run it.
func (s *Scratch) Version(ctx context.Context, b Build) (string, error) {
	text, err := s.run(ctx, b.program("postgres"), "--version")
	if errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("the server runs as %s, who may not run %s; "+
			"install the build where they can, or name its owner with --user", s.owner.name, b.program("postgres"))
	}
	return strings.Replace(text, "postgres (PostgreSQL)", "PostgreSQL", 1), err
}

// Init makes an empty cluster. It has data checksums only if asked, whatever the build's default is.
func (s *Scratch) Init(ctx context.Context, b Build, checksums bool) (*Cluster, error) {
	help, err := s.run(ctx, b.program("initdb"), "--help")
	if err != nil {
		return nil, err
	}
	args := []string{"--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=postgres"}
	if checksums {
		args = append(args, "--data-checksums")
	} else if strings.Contains(help, "--no-data-checksums") { // PostgreSQL 18 turned them on and added this flag.
		args = append(args, "--no-data-checksums")
	}
	c := s.newCluster(b)
	if _, err := s.run(ctx, b.program("initdb"), append(args, c.Dir)...); err != nil {
		return nil, err
	}
	return c, c.write(ctx, ">>", "postgresql.conf", "include '"+defaultsFile+"'\n")
}

// newCluster names a data folder that does not exist yet.
func (s *Scratch) newCluster(b Build) *Cluster {
	s.clusters++
	return &Cluster{Dir: filepath.Join(s.dir, strconv.Itoa(s.clusters)), build: b, scratch: s}
}

// path turns a name within the cluster into one within the scratch folder's os.Root.
func (c *Cluster) path(name string) string { return filepath.Join(filepath.Base(c.Dir), name) }

// open opens one of the cluster's files for reading.
// The owner may have replaced it, so open neither follows a link out of the scratch folder nor waits for a FIFO.
func (c *Cluster) open(name string) (*os.File, error) {
	return c.scratch.root.OpenFile(c.path(name), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// write writes a file through a shell's redirection, as the owner: root must not write where the owner can put links.
func (c *Cluster) write(ctx context.Context, redirection, name, text string) error {
	return c.scratch.shell(ctx, `printf %s "$1" `+redirection+` "$2"`, text, filepath.Join(c.Dir, name))
}

// walk visits everything below the data folder, and follows no link. It skips what a running server removes meanwhile.
func (c *Cluster) walk(visit func(name string, entry fs.DirEntry) error) error {
	return fs.WalkDir(os.DirFS(c.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = visit(name, entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}
