package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// MakeFolder makes a folder and those above it that are missing. Undo removes
// the ones that it made, if they are still empty.
func MakeFolder(path string) (undo func(), err error) {
	var made []string
	undo = func() {
		for _, path := range slices.Backward(made) {
			RemoveEmptyFolder(path)
		}
	}
	names := components(path)
	for i := range names {
		part := strings.Join(names[:i+1], "/")
		isNew, err := ensureFolder(part)
		if err != nil {
			undo()
			return nil, fmt.Errorf("cannot make the output folder %s: %w; choose another with -o", path, cause(err))
		}
		if isNew {
			made = append(made, part)
		}
	}
	return undo, nil
}

// NewFolder makes a folder that did not exist, and returns its path: the given one or, if that is
// taken, the same with -2, -3 and so on.
func NewFolder(path string) (string, error) {
	for n, free := 2, path; ; n++ {
		if _, err := os.Lstat(free); err != nil {
			isNew, err := ensureFolder(free)
			if err != nil {
				return "", explain(free, err)
			}
			if isNew {
				return free, nil
			}
		}
		free = fmt.Sprintf("%s-%d", path, n)
	}
}

// RemoveEmptyFolder removes a folder, unless it has something in it or cannot be removed.
func RemoveEmptyFolder(path string) {
	if p, err := resolve(path); err == nil {
		_ = unix.Unlinkat(p.folder.fd(), p.name, unix.AT_REMOVEDIR)
		p.close()
	}
}

// OpenFolder opens a folder in which Write could make files, so that they can be moved about in it.
func OpenFolder(path string) (*os.Root, error) {
	p, err := resolveUnusedName(path)
	if err != nil {
		return nil, explain(path, err)
	}
	defer p.close()
	root, err := os.OpenRoot(pathOf(p.folder.fd()))
	return root, explain(path, err)
}

func ensureFolder(path string) (isNew bool, err error) {
	p, err := resolve(path)
	if err != nil {
		return false, err
	}
	defer p.close()
	if p.entry != nil {
		return false, p.enter()
	}
	owner, err := p.newOwner()
	if err != nil {
		return false, err
	}
	if err = makeFolder(p.folder, p.name, owner); errors.Is(err, os.ErrExist) {
		return false, nil // Another run was quicker.
	}
	return err == nil, err
}

func makeFolder(parent *handle, name string, owner *account) error {
	if err := unix.Mkdirat(parent.fd(), name, 0o755); err != nil || owner == nil {
		return failed("mkdir", err)
	}
	fd, err := unix.Openat(parent.fd(), name, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return failed("open", err)
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	// Between the mkdir and the open, another folder may have been moved here. Only an empty one is given away.
	if _, err := folder.Readdirnames(1); errors.Is(err, io.EOF) {
		chown(folder, owner)
	}
	return nil
}

// Scratch returns an empty file in a folder. It has no name, so the kernel removes it however the process ends.
func Scratch(folder string) (*os.File, error) {
	p, err := resolveUnusedName(folder)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, cause(err))
	}
	defer p.close()
	f, err := newPendingFile(p.folder, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", folder, cause(err))
	}
	return f.detach(), nil
}

// ScratchFolder makes a new folder in parent, that only this user can enter,
// and returns its absolute path, without links.
func ScratchFolder(parent, prefix string) (string, error) {
	p, err := resolveUnusedName(parent)
	if err != nil {
		return "", fmt.Errorf("%s: %w", parent, cause(err))
	}
	defer p.close()
	name := prefix + strings.ToLower(rand.Text()[:10])
	path, err := p.folder.path()
	if err == nil {
		err = unix.Mkdirat(p.folder.fd(), name, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", parent, cause(err))
	}
	return filepath.Join(path, name), nil
}

// resolveUnusedName returns an entry of a folder that does not exist, and that may be made.
func resolveUnusedName(folder string) (*location, error) {
	p, err := resolve(strings.Join(append(components(folder), temporaryName()), "/"))
	if err != nil {
		return nil, err
	}
	if _, err := p.newOwner(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}
