package spaces

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/agent/internal/sideband"
	"github.com/cacheprof/cacheprof/internal/safefile"
)

// An Object is one version of one file, or all memory of one name, such as "[vdso]".
type Object struct {
	Path string
	// ELF is nil for memory without a file, and when Err is set.
	ELF *elffile.File
	Err error

	// It is held even if it is no ELF file, so that its inode's number is not given to another.
	file *safefile.File
}

// IsFile reports whether the object is a file that could be read.
func (o *Object) IsFile() bool {
	return o.ELF != nil && o.file != nil
}

// OpenPath returns a path that leads to the very file that is mapped, for as long as it is held.
func (o *Object) OpenPath() string {
	return o.file.Path()
}

// inode identifies a file as the kernel's records do, which stat may not on btrfs or overlayfs.
type inode struct{ device, number uint64 }

// Holding a file open defeats rm and mv, but cp can overwrite it before its first sample is read.
// So files that someone is working on are copied at once, within limits.
const (
	freshFor   = 24 * time.Hour
	maxCopy    = 32 << 20
	copyBudget = 128 << 20
)

// A library holds open the files that the target has mapped.
type library struct {
	byInode   map[inode]*Object
	byPath    map[string]*Object // those without a file
	byVersion map[safefile.Version]*Object
	copied    int64
}

func newLibrary() library {
	return library{byInode: map[inode]*Object{}, byPath: map[string]*Object{}, byVersion: map[safefile.Version]*Object{}}
}

// object returns what a process has mapped.
func (l *library) object(pid int, m sideband.Mapping) *Object {
	path := strings.TrimSuffix(m.Path, " (deleted)")
	if m.Inode == 0 {
		if path != elffile.VDSOPath {
			path = "[anon]"
		}
		return l.fileless(path, nil)
	}

	key := inode{m.Device, m.Inode}
	if known := l.byInode[key]; known != nil && !known.file.Rewritten() {
		return known
	}
	root := openRoot(pid)
	defer root.Close()
	file, err := openMapped(pid, m, root, path)
	if err != nil {
		return l.fileless(path, err)
	}
	l.byInode[key] = l.load(file, path, root)
	return l.byInode[key]
}

// open returns the object at one of our own paths.
func (l *library) open(path string) *Object {
	file, err := safefile.Open(nil, path)
	if err != nil {
		return &Object{Path: path, Err: err}
	}
	// The kernel's name for it, which is how a mapping would be reported.
	if resolved, err := os.Readlink(file.Path()); err == nil {
		path = resolved
	}
	return l.load(file, path, nil)
}

func (l *library) fileless(path string, err error) *Object {
	if l.byPath[path] == nil {
		object := &Object{Path: path, Err: err}
		if path == elffile.VDSOPath {
			object.ELF, object.Err = elffile.VDSO()
		}
		l.byPath[path] = object
	}
	return l.byPath[path]
}

// openRoot opens a process's root folder or, if the process has gone, ours.
func openRoot(pid int) *os.File {
	root, err := os.OpenFile(fmt.Sprintf("/proc/%d/root", pid), unix.O_PATH, 0)
	if err != nil {
		root, _ = os.OpenFile("/", unix.O_PATH, 0)
	}
	return root
}

// openMapped opens a file through the mapping itself, which works whatever has become of its
// name, or else by the name, if that still leads to the same inode.
func openMapped(pid int, m sideband.Mapping, root *os.File, path string) (*safefile.File, error) {
	open := func(root *os.File, path string) (*safefile.File, error) {
		file, err := safefile.Open(root, path)
		if err == nil && file.Inode != m.Inode {
			file.Close()
			return nil, errors.New("it was replaced before it could be opened")
		}
		return file, err
	}
	if file, err := open(nil, fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, m.Start, m.End)); err == nil {
		return file, nil
	}
	return open(root, path)
}

func (l *library) load(file *safefile.File, path string, root *os.File) *Object {
	if known := l.byVersion[file.Version]; known != nil {
		file.Close()
		return known
	}
	object := &Object{Path: path, file: file}
	l.byVersion[file.Version] = object

	fresh := time.Since(file.Changed) < freshFor
	if fresh && file.Size <= maxCopy && l.copied+file.Size <= copyBudget && file.Snapshot() == nil {
		l.copied += file.Size
	}
	if object.ELF, object.Err = elffile.Open(file, path, root); object.Err == nil && fresh {
		object.ELF.Debug() // while the mounts of a short-lived container are still there
	}
	return object
}

func (l *library) close() {
	for _, object := range l.byVersion {
		if object.ELF != nil {
			object.ELF.Close()
		}
		object.file.Close()
	}
}
