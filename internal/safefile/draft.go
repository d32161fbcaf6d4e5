package safefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A draft is a file that is not yet in its place. It has no name, where the
// file system allows, so that it goes with the process however that ends.
type draft struct {
	*os.File
	folder    *node
	name      string
	temporary string // its name for now, if it has one
	keepOld   bool   // commit first renames the file that has the name
}

func newDraft(folder *node, mode uint32) (_ *draft, err error) {
	d := &draft{}
	if d.folder, err = hold(folder.fd(), ".", 0); err != nil {
		return nil, err
	}
	const flags = unix.O_RDWR | unix.O_CLOEXEC
	fd, err := unix.Openat(folder.fd(), ".", flags|unix.O_TMPFILE, mode)
	if errors.Is(err, unix.EOPNOTSUPP) { // NFS, for one
		d.temporary = temporaryName()
		fd, err = unix.Openat(folder.fd(), d.temporary, flags|unix.O_CREAT|unix.O_EXCL, mode)
	}
	if err != nil {
		d.folder.close()
		return nil, failed("open", err)
	}
	d.File = os.NewFile(uintptr(fd), "a scratch file")
	return d, nil
}

func temporaryName() string { return ".cacheprof-" + rand.Text() }

func (p *place) openDraft(keepOld bool) (destination, error) {
	heir, err := p.heir()
	if err != nil {
		return nil, err
	}
	// An empty file, such as mktemp makes, is not worth replacing the one that was kept last.
	keepOld = keepOld && p.entry.is(0) && p.entry.info.Size() > 0
	if keepOld {
		if err := p.checkOldName(); err != nil {
			return nil, err
		}
	}
	mode := uint32(0o644)
	if p.entry.is(0) && !p.isPlanted() {
		mode &= p.entry.stat().Mode | 0o600 // A private file stays private.
	}
	d, err := newDraft(p.folder, mode)
	if err != nil {
		return nil, err
	}
	d.name, d.keepOld = p.name, keepOld
	give(d.File, heir)
	return d, nil
}

// checkOldName reports whether the entry may be renamed to keep it.
func (p *place) checkOldName() (err error) {
	old := *p
	old.name += oldSuffix
	old.entry, err = hold(old.folder.fd(), old.name, unix.O_NOFOLLOW)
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
	_, err = old.heir()
	return err
}

func (d *draft) commit() error {
	if err := d.Sync(); err != nil {
		return err
	}
	folder := d.folder.fd()
	if d.keepOld {
		err := unix.Renameat(folder, d.name, folder, d.name+oldSuffix)
		if err != nil && !errors.Is(err, unix.ENOENT) { // Another run may have just done it.
			return failed("rename", err)
		}
	}
	if d.temporary == "" {
		link := func(name string) error {
			return unix.Linkat(unix.AT_FDCWD, pathOf(int(d.Fd())), folder, name, unix.AT_SYMLINK_FOLLOW)
		}
		if err := link(d.name); !errors.Is(err, unix.EEXIST) {
			return failed("link", err)
		}
		// Only a rename replaces.
		d.temporary = temporaryName()
		if err := link(d.temporary); err != nil {
			return failed("link", err)
		}
	}
	return failed("rename", unix.Renameat(folder, d.temporary, folder, d.name))
}

// detach leaves the file open, under no name but the one that commit gave it.
func (d *draft) detach() *os.File {
	if d.temporary != "" {
		_ = unix.Unlinkat(d.folder.fd(), d.temporary, 0) // After a commit it has gone.
	}
	d.folder.close()
	return d.File
}

func (d *draft) Close() error { return d.detach().Close() }
