package safefile

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strconv"
)

// An Owner is a user and a group.
type Owner struct{ UID, GID uint32 }

// Asker returns the user who started this process through sudo, if one did.
func Asker() (Owner, bool) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if gidErr != nil {
		gid = uint64(os.Getegid())
	}
	if os.Geteuid() != 0 || uidErr != nil || uid == 0 {
		return Owner{}, false
	}
	return Owner{uint32(uid), uint32(gid)}, true
}

func (o Owner) mayWrite(n *node) bool {
	mode := n.info.Mode()
	return n.stat().Uid == o.UID || n.stat().Gid == o.GID && mode&0o020 != 0 || mode&0o002 != 0
}

// mayFill reports whether the user could put a file in the place without root's help.
func (o Owner) mayFill(p *place) bool {
	guarded := p.entry != nil && p.folder.info.Mode()&fs.ModeSticky != 0
	return o.mayWrite(p.folder) && (!guarded || p.entry.stat().Uid == o.UID || p.folder.stat().Uid == o.UID)
}

const anybody = math.MaxUint32

// author returns who may have put the entry in its place.
func (p *place) author() uint32 {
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

// isPlanted reports whether this is root, and the entry may be the work of a user other than the asker.
func (p *place) isPlanted() bool {
	asker, _ := Asker()
	return os.Geteuid() == 0 && p.author() != 0 && p.author() != asker.UID
}

// Any program of the asker's can make a link, and so that must not lend it root's powers.
var errBeyondAsker = errors.New("a symbolic link leads to where you could not write without sudo; if you mean that place, name it without the link")

// systemFolder matches the places where a file that a user can rewrite might steer the system.
var systemFolder = regexp.MustCompile(`^/($|(bin|boot|dev|etc|lib\w*|root|run|sbin|usr|var)(/|$))`)

var temporaryFolder = regexp.MustCompile(`^/(var/tmp|dev/shm)/`)

// heir returns who is to own what is made in the place, or nil for the user of this process.
func (p *place) heir() (*Owner, error) {
	asker, ok := Asker()
	switch {
	case !ok:
		return nil, nil
	case asker.mayFill(p):
		return &asker, nil
	case p.byAskersLink:
		return nil, errBeyondAsker
	case p.entry != nil && p.entry.stat().Uid != asker.UID:
		return nil, nil
	}
	folder, err := p.folder.path()
	if err != nil || systemFolder.MatchString(folder) && !temporaryFolder.MatchString(folder) {
		return nil, err
	}
	return &asker, nil
}

// give hands a file over, if there is an owner and the file system has owners.
func give(file *os.File, owner *Owner) {
	if owner != nil {
		_ = file.Chown(int(owner.UID), int(owner.GID)) // On FAT, or NFS that squashes root, the result is still worth having.
	}
}
