package safefile

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strconv"
)

// An account is a user and a group.
type account struct{ uid, gid uint32 }

// invoker returns the user who started this process through sudo, if one did.
func invoker() (account, bool) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if gidErr != nil {
		gid = uint64(os.Getegid())
	}
	if os.Geteuid() != 0 || uidErr != nil || uid == 0 {
		return account{}, false
	}
	return account{uint32(uid), uint32(gid)}, true
}

func (o account) mayWrite(n *handle) bool {
	mode := n.info.Mode()
	return n.stat().Uid == o.uid || n.stat().Gid == o.gid && mode&0o020 != 0 || mode&0o002 != 0
}

// mayCreate reports whether the user could put a file in the location without root's help.
func (o account) mayCreate(p *location) bool {
	isSticky := p.entry != nil && p.folder.info.Mode()&fs.ModeSticky != 0
	mayReplace := !isSticky || p.entry.stat().Uid == o.uid || p.folder.stat().Uid == o.uid
	return o.mayWrite(p.folder) && mayReplace
}

const anybody = math.MaxUint32

// author returns the user who may have put the entry in its place, or anybody.
func (p *location) author() uint32 {
	entry, mode := p.entry.stat(), p.folder.info.Mode()
	switch {
	case entry.Nlink > 1: // A hard link keeps its owner, whoever makes it.
		return anybody
	case entry.Uid != 0:
		return entry.Uid
	case mode&0o002 != 0 && mode&fs.ModeSticky == 0:
		return anybody
	}
	return p.folder.stat().Uid // The folder's owner can rename what root made in it.
}

// isUntrusted reports whether this is root, and the entry may be the work of a user other than the invoker.
func (p *location) isUntrusted() bool {
	user, _ := invoker()
	return os.Geteuid() == 0 && p.author() != 0 && p.author() != user.uid
}

// Any program of the invoker's can make a link, so a link must not let it write with root's rights.
var errLinkNeedsRoot = errors.New("a symbolic link leads to where you could not write without sudo; " +
	"if you mean that place, name it without the link")

// systemFolder matches the places where a file that a user can rewrite might steer the system.
var systemFolder = regexp.MustCompile(`^/($|(bin|boot|dev|etc|lib\w*|root|run|sbin|usr|var)(/|$))`)

// temporaryFolder matches the exceptions to systemFolder.
var temporaryFolder = regexp.MustCompile(`^/(var/tmp|dev/shm)/`)

// newOwner returns who is to own what is made in the location, or nil for the user of this process.
func (p *location) newOwner() (*account, error) {
	user, ok := invoker()
	switch {
	case !ok:
		return nil, nil
	case user.mayCreate(p):
		return &user, nil
	case p.viaInvokersLink:
		return nil, errLinkNeedsRoot
	case p.entry != nil && p.entry.stat().Uid != user.uid:
		return nil, nil
	}
	folder, err := p.folder.path()
	if err != nil || systemFolder.MatchString(folder) && !temporaryFolder.MatchString(folder) {
		return nil, err
	}
	return &user, nil
}

// chown gives a file to its owner, unless that is nil.
func chown(file *os.File, owner *account) {
	if owner != nil {
		// On FAT, or NFS that squashes root, this fails, and the file is still worth having.
		_ = file.Chown(int(owner.uid), int(owner.gid))
	}
}
