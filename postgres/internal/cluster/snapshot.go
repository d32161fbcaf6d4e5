package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A Snapshot is a data folder on which no server runs any more. Clusters are cloned from it and restored to it.
//
// It holds the WAL and the control file too, so every restored cluster starts from the same checkpoint.
type Snapshot struct{ files *Cluster }

// snapshotTime is the modification time of every file of a snapshot. Copies keep it until they are written.
var snapshotTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Snapshot turns the cluster into a snapshot. Its server must have stopped, and the cluster must not be used again.
func (c *Cluster) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := c.moveTablespacesIn(ctx); err != nil {
		return nil, err
	}
	return &Snapshot{c}, c.walk(func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			return nil
		}
		return c.scratch.root.Chtimes(c.path(name), snapshotTime, snapshotTime)
	})
}

// Clone returns a new cluster with the snapshot's data.
func (s *Snapshot) Clone(ctx context.Context) (*Cluster, error) {
	clone := s.files.scratch.newCluster(s.files.build)
	clone.origin = s
	if err := clone.Restore(ctx); err != nil {
		return nil, err
	}
	// Otherwise the kernel would write the snapshot to disk later, during a measurement.
	return clone, s.files.Evict()
}

// Restore returns a clone to the state of its snapshot. Its server must have stopped.
// Only the files that have changed are copied.
func (c *Cluster) Restore(ctx context.Context) error {
	if c.restored {
		return nil
	}
	if err := c.scratch.shell(ctx, removeOutsideTablespaces, c.Dir); err != nil {
		return err
	}
	if err := c.walk(c.removeIfChanged); err != nil {
		return err
	}
	// With -u and equal times, cp copies only what is missing.
	err := c.scratch.shell(ctx, `exec cp -RPpu "$1/." "$2"`, c.origin.files.Dir, c.Dir)
	c.restored = err == nil
	return err
}

// removeIfChanged keeps only the folders that the snapshot has, and those of its files that were never written.
func (c *Cluster) removeIfChanged(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	_, err = c.scratch.root.Lstat(c.origin.files.path(name))
	if err == nil && (info.IsDir() || info.ModTime().Equal(snapshotTime)) {
		return nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.scratch.root.RemoveAll(c.path(name))
}

// forEachOutsideTablespace starts a shell loop over the tablespaces that lie outside the clusters named as arguments.
// In its body, $link is the entry in pg_tblspc, and $files is this cluster's own folder in the tablespace's location.
// The location may hold other clusters' folders, whose names have another version or catalog version.
const forEachOutsideTablespace = `for cluster; do for link in "$cluster"/pg_tblspc/*; do
	test -L "$link" || continue
	case $(readlink "$link") in /*) ;; *) continue; esac
	catalog=$(od -An -tu4 -j12 -N4 "$cluster/global/pg_control" | tr -d ' ')
	files=$link/PG_$(cat "$cluster/PG_VERSION")_$catalog
`

const (
	removeOutsideTablespaces = forEachOutsideTablespace + `rm -rf "$files"; done; done`
	moveOutsideTablespaces   = forEachOutsideTablespace + `
		inside=` + tablespacesFolder + `/${link##*/}
		mkdir -p "$cluster/$inside"
		mv "$files" "$cluster/$inside"
		ln -sfn "../$inside" "$link"
	done; done`

	tablespacesFolder = "tablespaces"
)

// moveTablespacesIn moves the cluster's tablespaces into its data folder, where they are cloned, restored, evicted
// and removed with the rest. It refuses one on another file system, whose speed the move would change.
func (c *Cluster) moveTablespacesIn(ctx context.Context) error {
	home, err := os.Stat(c.Dir)
	if err != nil {
		return err
	}
	links, err := os.ReadDir(filepath.Join(c.Dir, "pg_tblspc"))
	if err != nil {
		return err
	}
	for _, entry := range links {
		link := filepath.Join(c.Dir, "pg_tblspc", entry.Name())
		info, err := os.Stat(link)
		if err != nil {
			return err
		}
		if info.Sys().(*syscall.Stat_t).Dev != home.Sys().(*syscall.Stat_t).Dev {
			location, _ := os.Readlink(link)
			return fmt.Errorf("the tablespace in %s is on another file system than the clusters; "+
				"set TMPDIR to a folder on that one", location)
		}
	}
	return c.scratch.shell(ctx, moveOutsideTablespaces, c.Dir)
}
