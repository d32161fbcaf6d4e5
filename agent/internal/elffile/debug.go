package elffile

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

const debugFolder = "/usr/lib/debug"

// A linkedFile is a debug file that another file names. It is searched for only once.
type linkedFile struct {
	searched bool
	file     *File
}

func (c *linkedFile) get(find func() *File) *File {
	if !c.searched {
		c.searched = true
		c.file = find()
	}
	return c.file
}

func (c *linkedFile) close() {
	if c.file != nil {
		c.file.supplement.close()
		c.file.source.Close()
	}
}

// Debug returns the separate debug file, or nil. It looks where GDB does: by
// build ID, and then by the name in .gnu_debuglink. The result belongs to f.
func (f *File) Debug() *File { return f.debug.get(f.findDebug) }

// Supplement returns the file into which dwz moved the DWARF that several debug
// files share, or nil. It belongs to f.
func (f *File) Supplement() *File { return f.supplement.get(f.findSupplement) }

func (f *File) findDebug() *File {
	if f.SectionSize(".debug_info") > 0 {
		return nil
	}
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

func (f *File) findSupplement() *File {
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
			source, err := safefile.Open(root, where)
			if err != nil {
				continue
			}
			if candidate, err := parse(source, where); err == nil && matches(candidate) {
				candidate.debug.searched = true
				candidate.root = root
				return candidate
			}
			source.Close()
		}
	}
	return nil
}

func (f *File) hasChecksum(want uint32) bool {
	sum := crc32.NewIEEE()
	whole := f.source.Range(0, uint64(f.source.Size), 0)
	if whole == nil {
		return false
	}
	_, err := io.Copy(sum, whole)
	return err == nil && sum.Sum32() == want
}
