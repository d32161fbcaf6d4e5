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

// regular is the type of a regular file, which has no bit in a mode.
const regular fs.FileMode = 0

// A handle is an O_PATH descriptor. It names a file without opening it, so that nobody can put
// another in its place between a check and a use.
type handle struct {
	file *os.File
	info fs.FileInfo
}

func openHandle(folder int, name string, flags int) (*handle, error) {
	fd, err := unix.Openat(folder, name, unix.O_PATH|unix.O_CLOEXEC|flags, 0)
	if err != nil {
		return nil, failed("open", err)
	}
	n := &handle{file: os.NewFile(uintptr(fd), name)}
	if n.info, err = n.file.Stat(); err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

func (n *handle) fd() int                  { return int(n.file.Fd()) }
func (n *handle) stat() *syscall.Stat_t    { return n.info.Sys().(*syscall.Stat_t) }
func (n *handle) is(kind fs.FileMode) bool { return n != nil && n.info.Mode().Type() == kind }

func (n *handle) close() {
	if n != nil {
		n.file.Close()
	}
}

// path is where the handle is now, without links.
func (n *handle) path() (string, error) { return os.Readlink(pathOf(n.fd())) }

func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// A location is a name in a folder, at the end of a path.
type location struct {
	folder *handle
	name   string
	// entry is what has the name now, or nil. It is a link only if that is not to be followed.
	entry *handle
	// viaInvokersLink says that the way here led through a link of the user who ran sudo.
	viaInvokersLink bool
}

// resolve walks a path as the kernel would, except that it does not follow untrusted links.
func resolve(path string) (*location, error) {
	p := &location{}
	if err := p.walk(path); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *location) close() {
	p.folder.close()
	p.entry.close()
}

func (p *location) walk(path string) (err error) {
	start := "."
	if filepath.IsAbs(path) {
		start = "/" // The current folder may be one that this user cannot enter.
	}
	if p.folder, err = openHandle(unix.AT_FDCWD, start, 0); err != nil {
		return err
	}
	for rest, links := components(path), 0; len(rest) > 0; {
		p.name, rest = rest[0], rest[1:]
		last := len(rest) == 0
		if p.entry, err = openHandle(p.folder.fd(), p.name, unix.O_NOFOLLOW); err != nil {
			if last && os.IsNotExist(err) {
				return nil
			}
			return err
		}
		switch follow := p.entry.is(fs.ModeSymlink) && !p.isUntrusted(); {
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

// components splits a path. The first of an absolute path is "/".
func components(path string) []string {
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
func (p *location) enter() error {
	if p.entry.is(fs.ModeSymlink) {
		folder, _ := p.folder.path() // Without it, the message still names the link.
		return fmt.Errorf("%s is a symbolic link that another user may have made, which root does not follow",
			filepath.Join(folder, p.name))
	}
	if !p.entry.is(fs.ModeDir) {
		return failed("open", unix.ENOTDIR)
	}
	p.folder.close()
	p.folder, p.entry = p.entry, nil
	return nil
}

// follow returns the components that the entry, a link, stands for.
func (p *location) follow(last bool) (_ []string, err error) {
	p.viaInvokersLink = p.viaInvokersLink || os.Geteuid() == 0 && p.author() != 0
	link := p.entry
	defer link.close()
	p.entry = nil

	// The text of a link such as /proc/PID/root does not say where it leads.
	var disk unix.Statfs_t
	if !last && unix.Fstatfs(p.folder.fd(), &disk) == nil && disk.Type == unix.PROC_SUPER_MAGIC {
		if p.entry, err = openHandle(p.folder.fd(), p.name, 0); err != nil {
			return nil, err
		}
		return nil, p.enter()
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(link.fd(), "", target)
	if err != nil {
		return nil, failed("readlink", err)
	}
	return components(string(target[:n])), nil
}

// isOwnDescriptor reports whether the location is /proc/self/fd/N, where /dev/stdout leads.
func (p *location) isOwnDescriptor() bool {
	descriptors, err := os.Stat("/proc/self/fd")
	return err == nil && os.SameFile(descriptors, p.folder.info)
}
