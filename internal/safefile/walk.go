package safefile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// A node is a file that is held but not opened, so that nobody can put another in its place.
type node struct {
	file *os.File
	info fs.FileInfo
}

func hold(folder int, name string, flags int) (*node, error) {
	fd, err := unix.Openat(folder, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return nil, failed("open", err)
	}
	n := &node{file: os.NewFile(uintptr(fd), name)}
	if n.info, err = n.file.Stat(); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *node) fd() int                  { return int(n.file.Fd()) }
func (n *node) stat() *syscall.Stat_t    { return n.info.Sys().(*syscall.Stat_t) }
func (n *node) is(kind fs.FileMode) bool { return n != nil && n.info.Mode().Type() == kind }

func (n *node) close() {
	if n != nil {
		n.file.Close()
	}
}

// path is where the node is now, without links.
func (n *node) path() (string, error) { return os.Readlink(pathOf(n.fd())) }

func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// A place is a name in a folder, at the end of a path.
type place struct {
	folder *node
	name   string
	// entry is what has the name now, or nil. It is a link only if that is not to be followed.
	entry *node
	// byAskersLink says that the way here led through a link of the user who ran sudo.
	byAskersLink bool
}

// locate walks a path as the kernel would, but for the links that it follows.
func locate(path string) (*place, error) {
	p := &place{}
	if err := p.walk(path); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *place) close() {
	p.folder.close()
	p.entry.close()
}

func (p *place) walk(path string) (err error) {
	start := "."
	if filepath.IsAbs(path) {
		start = "/" // The current folder may be one that this user cannot enter.
	}
	if p.folder, err = hold(unix.AT_FDCWD, start, 0); err != nil {
		return err
	}
	for rest, links := steps(path), 0; len(rest) > 0; {
		p.name, rest = rest[0], rest[1:]
		last := len(rest) == 0
		if p.entry, err = hold(p.folder.fd(), p.name, unix.O_NOFOLLOW); err != nil {
			if last && os.IsNotExist(err) {
				return nil
			}
			return err
		}
		switch follow := p.entry.is(fs.ModeSymlink) && !p.isPlanted(); {
		case last && (!follow || p.isOwnDescriptor()):
			return nil
		case !follow:
			err = p.enter()
		case links == maxLinks:
			err = failed("open", unix.ELOOP)
		default:
			links++
			var target []string
			target, err = p.follow(last)
			rest = slices.Concat(target, rest)
		}
		if err != nil {
			return err
		}
	}
	return failed("open", unix.ENOENT)
}

// steps splits a path. If that is absolute, the first step is to the root.
func steps(path string) []string {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if filepath.IsAbs(path) {
		names = slices.Insert(names, 0, "/")
	}
	if strings.HasSuffix(path, "/") {
		names = append(names, ".")
	}
	return names
}

// enter makes the entry the folder.
func (p *place) enter() error {
	if p.entry.is(fs.ModeSymlink) {
		folder, _ := p.folder.path() // It only adorns the message.
		return fmt.Errorf("%s is a symbolic link that another user may have made, which root does not follow", filepath.Join(folder, p.name))
	}
	if !p.entry.is(fs.ModeDir) {
		return failed("open", unix.ENOTDIR)
	}
	p.folder.close()
	p.folder, p.entry = p.entry, nil
	return nil
}

// follow returns the steps that the entry, a link, stands for.
func (p *place) follow(last bool) (_ []string, err error) {
	p.byAskersLink = p.byAskersLink || os.Geteuid() == 0 && p.author() != 0
	link := p.entry
	defer link.close()
	p.entry = nil

	// The text of a link such as /proc/PID/root does not say where it leads.
	var disk unix.Statfs_t
	if !last && unix.Fstatfs(p.folder.fd(), &disk) == nil && disk.Type == unix.PROC_SUPER_MAGIC {
		if p.entry, err = hold(p.folder.fd(), p.name, 0); err != nil {
			return nil, err
		}
		return nil, p.enter()
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(link.fd(), "", target)
	if err != nil {
		return nil, failed("readlink", err)
	}
	return steps(string(target[:n])), nil
}

// isOwnDescriptor reports whether the place is /proc/self/fd/N, where /dev/stdout leads.
func (p *place) isOwnDescriptor() bool {
	descriptors, err := os.Stat("/proc/self/fd")
	return err == nil && os.SameFile(descriptors, p.folder.info)
}
