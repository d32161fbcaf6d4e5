package spaces

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/agent/internal/sideband"
)

// An Object is one version of one file, or all memory of one name, such as "[vdso]".
type Object struct {
	Path string
	// ELF is nil for memory without a file, and when Err is set.
	ELF *elffile.File
	Err error

	// The original is held so that its inode's number is not given to another file.
	original *os.File
	version  version
}

// IsFile reports whether the object is a file that could be read.
func (o *Object) IsFile() bool {
	return o.ELF != nil && o.original != nil
}

// OpenPath returns a path that leads to the very file that is mapped, for as long as it is held.
func (o *Object) OpenPath() string {
	return pathOf(o.original)
}

func pathOf(file *os.File) string {
	return fmt.Sprintf("/proc/self/fd/%d", file.Fd())
}

// inode identifies a file as the kernel's records do, which stat may not on btrfs or overlayfs.
type inode struct{ device, number uint64 }

// version tells apart the contents that cp has put into one inode.
type version struct {
	inode
	size     int64
	modified unix.Timespec
}

func versionOf(file *os.File) (version, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return version{inode{stat.Dev, stat.Ino}, stat.Size, stat.Mtim}, err
}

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
	byVersion map[version]*Object
	copied    int64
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
	if known := l.byInode[key]; known != nil {
		if now, err := versionOf(known.original); err == nil && now == known.version {
			return known
		}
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
	file, err := elffile.OpenIn(nil, path)
	if err != nil {
		return &Object{Path: path, Err: err}
	}
	// The kernel's name for it, which is how a mapping would be reported.
	if resolved, err := os.Readlink(pathOf(file)); err == nil {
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
func openMapped(pid int, m sideband.Mapping, root *os.File, path string) (*os.File, error) {
	isMapped := func(file *os.File) bool {
		found, err := versionOf(file)
		return err == nil && found.number == m.Inode
	}
	// O_PATH, because to open a device is to use it.
	if handle, err := os.OpenFile(fmt.Sprintf("/proc/%d/map_files/%x-%x", pid, m.Start, m.End), unix.O_PATH, 0); err == nil {
		defer handle.Close()
		if info, err := handle.Stat(); err == nil && info.Mode().IsRegular() && isMapped(handle) {
			return reopen(handle)
		}
	}
	file, err := elffile.OpenIn(root, path)
	if err == nil && !isMapped(file) {
		file.Close()
		return nil, errors.New("it was replaced before it could be opened")
	}
	return file, err
}

func reopen(file *os.File) (*os.File, error) {
	return os.OpenFile(pathOf(file), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func (l *library) load(file *os.File, path string, root *os.File) *Object {
	found, err := versionOf(file)
	if known := l.byVersion[found]; known != nil {
		file.Close()
		return known
	}
	object := &Object{Path: path, Err: err, original: file, version: found}
	if l.byVersion[found] = object; err != nil {
		return object
	}

	fresh, open := isFresh(file), reopen
	if size := found.size; fresh && size <= maxCopy && l.copied+size <= copyBudget {
		open = copyToMemory
		l.copied += size
	}
	contents, err := open(file)
	if err == nil {
		object.ELF, err = elffile.Open(contents, path, root)
	}
	if object.Err = err; err == nil && fresh {
		object.ELF.Debug() // while the mounts of a short-lived container are still there
	}
	return object
}

// isFresh goes by the inode's last change, since cp -p and tar keep the time of modification.
func isFresh(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && time.Since(time.Unix(stat.Ctim.Unix())) < freshFor
}

func copyToMemory(file *os.File) (*os.File, error) {
	fd, err := unix.MemfdCreate("cacheprof", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	memory := os.NewFile(uintptr(fd), file.Name())
	if _, err := io.Copy(memory, io.NewSectionReader(file, 0, maxCopy)); err != nil {
		memory.Close()
		return nil, err
	}
	return memory, nil
}

func (l *library) close() {
	for _, object := range slices.AppendSeq(slices.Collect(maps.Values(l.byVersion)), maps.Values(l.byPath)) {
		if object.ELF != nil {
			object.ELF.Close()
		}
		object.original.Close()
	}
}
