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
}

// Version returns what a build calls itself, such as "PostgreSQL 18.1", if the scratch folder's user can run it.
func (s *Scratch) Version(ctx context.Context, b Build) (string, error) {
	text, err := s.run(ctx, b.program("postgres"), "--version")
	if errors.Is(err, os.ErrPermission) {
		return "", fmt.Errorf("the server runs as %s, who may not run %s; install the build where they can, or name its owner with --user",
			s.owner.name, b.program("postgres"))
	}
	return strings.Replace(text, "postgres (PostgreSQL)", "PostgreSQL", 1), err
}

// Init makes an empty cluster.
func (s *Scratch) Init(ctx context.Context, b Build) (*Cluster, error) {
	c := s.next(b)
	_, err := s.run(ctx, b.program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=postgres", c.Dir)
	if err != nil {
		return nil, err
	}
	return c, c.write(ctx, ">>", "postgresql.conf", "include '"+defaultsFile+"'\n")
}

func (s *Scratch) next(b Build) *Cluster {
	s.clusters++
	return &Cluster{Dir: filepath.Join(s.dir, strconv.Itoa(s.clusters)), build: b, scratch: s}
}

// Copy returns a second cluster with the same data. The server must have stopped.
func (c *Cluster) Copy(ctx context.Context) (*Cluster, error) {
	twin := c.scratch.next(c.build)
	// Following links gives the twin its own tablespaces.
	_, err := c.scratch.run(ctx, "cp", "-RL", c.Dir, twin.Dir)
	return twin, err
}

// open does not follow a link out of the scratch folder, where its user could lead root anywhere, nor wait for a FIFO.
func (c *Cluster) open(name string, flags int) (*os.File, error) {
	return c.scratch.root.OpenFile(filepath.Join(filepath.Base(c.Dir), name), flags|unix.O_NONBLOCK, 0)
}

// write has the cluster's owner write a file, with a shell's redirection. In their folder, root could be led anywhere.
func (c *Cluster) write(ctx context.Context, redirection, name, text string) error {
	_, err := c.scratch.run(ctx, "/bin/sh", "-c", `printf %s "$1" `+redirection+` "$2"`, "cacheprof", text, filepath.Join(c.Dir, name))
	return err
}

// Evict drops the cluster's files, and no others, from the page cache. Pages
// that stayed there would stay on the node of an earlier placement.
func (c *Cluster) Evict() error {
	return fs.WalkDir(os.DirFS(c.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			err = c.evict(name)
		}
		if errors.Is(err, fs.ErrNotExist) { // A running server has removed it.
			return nil
		}
		return err
	})
}

func (c *Cluster) evict(name string) error {
	file, err := c.open(name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	// Only clean pages can be dropped. Unlike fsync, this doesn't wait for the disk's own cache.
	fd := int(file.Fd())
	if err = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err == nil {
		err = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
	}
	if err != nil {
		return fmt.Errorf("evicting %s from the page cache: %w", file.Name(), err)
	}
	return nil
}
