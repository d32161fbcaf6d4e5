// Package sysfstest lets tests bring the files of a machine that is not at hand.
package sysfstest

import (
	"testing/fstest"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Files is the text of each file, by its name from the root.
type Files map[string]string

// Tree returns a machine with just these files.
func (f Files) Tree() sysfs.Tree {
	tree := fstest.MapFS{}
	for name, text := range f {
		tree[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return sysfs.Tree{FS: tree}
}
