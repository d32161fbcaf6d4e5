package elffile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path"
)

const (
	debugFolder = "/usr/lib/debug"
	// maxChecksummed bounds a debug file that has to be read whole to be recognised.
	maxChecksummed = 2 << 30
)

// Debug returns the separate debug file, or nil. It looks where GDB does: by
// build ID, and then by the name in .gnu_debuglink. The result belongs to f.
func (f *File) Debug() *File {
	if !f.debugSought && f.SectionSize(".debug_info") == 0 {
		f.debug = f.findDebug()
	}
	f.debugSought = true
	return f.debug
}

func (f *File) findDebug() *File {
	link := f.Section(".gnu_debuglink")
	name, _, _ := bytes.Cut(link, []byte{0})
	var paths []string
	if len(name) > 0 && len(link) >= len(name)+4 {
		folder := path.Dir(f.Path)
		for _, in := range []string{folder, path.Join(folder, ".debug"), path.Join(debugFolder, folder)} {
			paths = append(paths, path.Join(in, string(name)))
		}
	}
	return f.search(f.BuildID, paths, func(candidate *File) bool {
		if candidate.SectionSize(".debug_info")+candidate.SectionSize(".symtab") == 0 {
			return false
		}
		if f.BuildID != "" {
			return candidate.BuildID == f.BuildID
		}
		return candidate.hasChecksum(binary.LittleEndian.Uint32(link[len(link)-4:]))
	})
}

// OpenSupplement opens the file into which dwz moved the DWARF that several
// debug files share, or returns nil.
func (f *File) OpenSupplement() *File {
	name, id, ok := bytes.Cut(f.Section(".gnu_debugaltlink"), []byte{0})
	if !ok {
		return nil
	}
	where, buildID := string(name), hex.EncodeToString(id)
	if !path.IsAbs(where) {
		where = path.Join(path.Dir(f.Path), where)
	}
	return f.search(buildID, []string{where}, func(candidate *File) bool { return candidate.BuildID == buildID })
}

// search returns the first file that matches, by build ID or at one of the
// paths, under the target's root and then under ours.
func (f *File) search(buildID string, paths []string, matches func(*File) bool) *File {
	if len(buildID) > 2 {
		paths = append([]string{path.Join(debugFolder, ".build-id", buildID[:2], buildID[2:]+".debug")}, paths...)
	}
	roots := []*os.File{f.root}
	if f.root != nil {
		roots = append(roots, nil)
	}
	for _, root := range roots {
		for _, where := range paths {
			opened, err := OpenIn(root, where)
			if err != nil {
				continue
			}
			candidate, err := Open(opened, where, root)
			if err != nil {
				continue
			}
			if matches(candidate) {
				candidate.debugSought = true
				return candidate
			}
			candidate.Close()
		}
	}
	return nil
}

func (f *File) hasChecksum(want uint32) bool {
	if f.source.size > maxChecksummed {
		return false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(f.source, 0, int64(f.source.size)))
	return err == nil && sum.Sum32() == want
}
