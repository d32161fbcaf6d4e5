// Package elffile reads the binaries that a target has mapped.
//
// Their bytes are not trusted: sizes are bounded before anything is allocated,
// and a part that can't be read is treated as absent, so that damage costs
// only what depends on it. Each table loads when it is first asked for.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/cfi"
	"github.com/cacheprof/cacheprof/agent/internal/gotab"
)

const (
	// MaxSectionSize bounds any one table, after decompression.
	MaxSectionSize = 512 << 20
	// maxExpansion bounds the ratio of compression, which is 3 to 10 for real DWARF.
	maxExpansion = 100
	// maxNameBytes bounds the number of sections times the size of their table
	// of names, since debug/elf copies each name and a name can be that long.
	maxNameBytes = 64 << 20
	maxSegments  = 256
	maxNoteSize  = 4096
)

// File is a 64-bit little-endian executable, shared library or debug file.
type File struct {
	Path    string // as the target sees it
	BuildID string // in hex; empty if there is none
	Machine elf.Machine
	Entry   uint64

	source *source
	elf    *elf.File
	root   *os.File // the target's root folder; nil for ours

	debugSought bool
	debug       *File
	frames      func() []*cfi.Table
	goTable     func() *gotab.Table
	symbols     func() []Symbol
}

// Open reads the headers of f, which it owns from then on, even if it fails.
// The target knows the file as path, under the folder root. Root is only used
// to find debug files, may be nil, and stays the caller's.
func Open(f *os.File, path string, root *os.File) (*File, error) {
	src, err := fileSource(f)
	if err != nil {
		f.Close()
		return nil, err
	}
	file, err := parse(src, path)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if root != nil {
		fd, err := unix.FcntlInt(root.Fd(), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			f.Close()
			return nil, fmt.Errorf("keeping the root folder of %s open: %w", path, err)
		}
		file.root = os.NewFile(uintptr(fd), root.Name())
	}
	return file, nil
}

// Close releases the file and its debug file.
func (f *File) Close() error {
	if f.debug != nil {
		f.debug.Close()
	}
	if f.root != nil {
		f.root.Close()
	}
	return f.source.Close()
}

func parse(src *source, path string) (*File, error) {
	var header elf.Header64
	if err := src.decode(0, &header); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(header.Ident[:], []byte(elf.ELFMAG+"\x02\x01")) {
		return nil, errors.New("not a 64-bit little-endian ELF file")
	}
	if header.Phnum > maxSegments {
		return nil, fmt.Errorf("%d segments, and the limit is %d", header.Phnum, maxSegments)
	}
	var parsed *elf.File
	if sectionsAreModest(src, header) {
		parsed, _ = elf.NewFile(src)
	}
	if parsed == nil {
		// A program runs without its sections, and can be unwound without them.
		var err error
		if parsed, err = elf.NewFile(withoutSections{src}); err != nil {
			return nil, err
		}
	}
	f := &File{Path: path, Machine: parsed.Machine, Entry: parsed.Entry, source: src, elf: parsed}
	f.BuildID = f.readBuildID()
	f.frames = sync.OnceValue(f.readFrames)
	f.goTable = sync.OnceValue(f.readGoTable)
	f.symbols = sync.OnceValue(f.readSymbols)
	return f, nil
}

func sectionsAreModest(src *source, header elf.Header64) bool {
	var names elf.Section64
	err := src.decode(header.Shoff+uint64(header.Shstrndx)*uint64(header.Shentsize), &names)
	return err == nil && header.Shnum > 0 && int(header.Shentsize) == binary.Size(names) &&
		elf.SectionFlag(names.Flags)&elf.SHF_COMPRESSED == 0 && names.Size <= maxNameBytes/uint64(header.Shnum)
}

// withoutSections reads as a file whose header lists no sections.
type withoutSections struct{ io.ReaderAt }

func (r withoutSections) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if offset == 0 && n >= binary.Size(elf.Header64{}) {
		clear(p[40:48]) // Shoff
		clear(p[58:64]) // Shentsize, Shnum, Shstrndx
	}
	return n, err
}

func (f *File) readBuildID() string {
	// Go's linker leaves this section out of the note segments.
	if s := f.elf.Section(".note.gnu.build-id"); s != nil {
		return NoteBuildID(f.source.bytes(s.Offset, min(s.FileSize, maxNoteSize)))
	}
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_NOTE {
			if id := NoteBuildID(f.source.bytes(p.Off, min(p.Filesz, maxNoteSize))); id != "" {
				return id
			}
		}
	}
	return ""
}

// NoteBuildID returns, in hex, the GNU build ID among a series of ELF notes.
func NoteBuildID(notes []byte) string {
	const headerSize, typeBuildID = 12, 3
	for len(notes) >= headerSize {
		word := func(i int) int { return int(binary.LittleEndian.Uint32(notes[4*i:])) }
		nameEnd := headerSize + word(0)
		start := align4(nameEnd)
		end := start + word(1)
		if end > len(notes) {
			break
		}
		if word(2) == typeBuildID && string(notes[headerSize:nameEnd]) == "GNU\x00" {
			return hex.EncodeToString(notes[start:end])
		}
		notes = notes[min(align4(end), len(notes)):]
	}
	return ""
}

func align4(n int) int { return (n + 3) &^ 3 }

// Address converts the offset of code in the file to its address as linked.
func (f *File) Address(offset uint64) (uint64, bool) {
	for _, p := range f.elf.Progs {
		if p.Type == elf.PT_LOAD && p.Flags&elf.PF_X != 0 && offset-p.Off < p.Filesz {
			return p.Vaddr + offset - p.Off, true
		}
	}
	return 0, false
}

// Offset converts an address as linked to an offset in the file.
func (f *File) Offset(addr uint64) (uint64, bool) {
	offset, left := f.locate(addr)
	return offset, left > 0
}

// locate returns the offset of addr, and how much of its segment follows.
func (f *File) locate(addr uint64) (offset, left uint64) {
	for _, p := range f.elf.Progs {
		if into := addr - p.Vaddr; p.Type == elf.PT_LOAD && into < p.Filesz {
			return p.Off + into, p.Filesz - into
		}
	}
	return 0, 0
}

// Bytes returns the size bytes that are loaded at addr, or nil.
func (f *File) Bytes(addr, size uint64) []byte {
	offset, left := f.locate(addr)
	if size > left {
		return nil
	}
	return f.source.bytes(offset, size)
}

// SectionSize returns the size of a section's contents, 0 if it has none.
func (f *File) SectionSize(name string) uint64 {
	s := f.elf.Section(name)
	if s == nil || s.Type == elf.SHT_NOBITS {
		return 0
	}
	return s.Size
}

// Section returns a section's contents, decompressed, or nil. Several calls
// may run at once.
func (f *File) Section(name string) []byte { return f.contents(f.elf.Section(name)) }

func (f *File) contents(s *elf.Section) []byte {
	if s == nil || s.Type == elf.SHT_NOBITS {
		return nil
	}
	if s.Flags&elf.SHF_COMPRESSED == 0 {
		return f.source.bytes(s.Offset, s.FileSize)
	}
	if s.Size > min(MaxSectionSize, maxExpansion*min(s.FileSize, f.source.size)) {
		return nil
	}
	data := make([]byte, s.Size)
	if _, err := io.ReadFull(s.Open(), data); err != nil {
		return nil
	}
	return data
}
