package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A pendingFile is being written, and is not yet in its place. It has no name, where the file
// system allows, so the kernel removes it however the process ends.
type pendingFile struct {
	*os.File
	folder    *handle
	name      string
	temporary string // its name for now, if it has one
	keepOld   bool   // commit first renames the file that has the name
}

func newPendingFile(folder *handle, mode uint32) (_ *pendingFile, err error) {
	f := &pendingFile{}
	if f.folder, err = openHandle(folder.fd(), ".", 0); err != nil {
		return nil, err
	}
	const flags = unix.O_RDWR | unix.O_CLOEXEC
	fd, err := unix.Openat(folder.fd(), ".", flags|unix.O_TMPFILE, mode)
	if errors.Is(err, unix.EOPNOTSUPP) { // NFS, for one
		f.temporary = temporaryName()
		fd, err = unix.Openat(folder.fd(), f.temporary, flags|unix.O_CREAT|unix.O_EXCL, mode)
	}
	if err != nil {
		f.folder.close()
		return nil, failed("open", err)
	}
	f.File = os.NewFile(uintptr(fd), "a scratch file")
	return f, nil
}

func temporaryName() string { return ".cacheprof-" + rand.Text() }

func (p *location) openPending(keepOld bool) (destination, error) {
	owner, err := p.newOwner()
	if err != nil {
		return nil, err
	}
	// An empty file, such as mktemp makes, is not worth replacing the one that was kept last.
	keepOld = keepOld && p.entry.is(regular) && p.entry.info.Size() > 0
	if keepOld {
		if err := p.checkOldName(); err != nil {
			return nil, err
		}
	}
	mode := uint32(0o644)
	if p.entry.is(regular) && !p.isUntrusted() {
		mode &= p.entry.stat().Mode | 0o600 // A private file stays private.
	}
	f, err := newPendingFile(p.folder, mode)
	if err != nil {
		return nil, err
	}
	f.name, f.keepOld = p.name, keepOld
	chown(f.File, owner)
	return f, nil
}

// checkOldName reports whether the entry may be renamed to keep it.
func (p *location) checkOldName() (err error) {
	old := *p
	old.name += oldSuffix
	old.entry, err = openHandle(old.folder.fd(), old.name, unix.O_NOFOLLOW)
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	if err != nil {
		return err
	}
	defer old.entry.close()
	if old.entry.is(os.ModeDir) {
		return fmt.Errorf("it cannot be kept as %s, which is a folder; choose another name with -o", old.name)
	}
	_, err = old.newOwner()
	return err
}

func (f *pendingFile) commit() error {
	if err := f.Sync(); err != nil {
		return err
	}
	folder := f.folder.fd()
	if f.keepOld {
		err := unix.Renameat(folder, f.name, folder, f.name+oldSuffix)
		if err != nil && !errors.Is(err, unix.ENOENT) { // Another run may have just done it.
			return failed("rename", err)
		}
	}
	if f.temporary == "" {
		link := func(name string) error {
			return unix.Linkat(unix.AT_FDCWD, pathOf(int(f.Fd())), folder, name, unix.AT_SYMLINK_FOLLOW)
		}
		if err := link(f.name); !errors.Is(err, unix.EEXIST) {
			return failed("link", err)
		}
		// Only a rename replaces.
		f.temporary = temporaryName()
		if err := link(f.temporary); err != nil {
			return failed("link", err)
		}
	}
	return failed("rename", unix.Renameat(folder, f.temporary, folder, f.name))
}

// detach leaves the file open, under no name but the one that commit gave it.
func (f *pendingFile) detach() *os.File {
	if f.temporary != "" {
		_ = unix.Unlinkat(f.folder.fd(), f.temporary, 0) // After a commit it has gone.
	}
	f.folder.close()
	return f.File
}

func (f *pendingFile) Close() error { return f.detach().Close() }
