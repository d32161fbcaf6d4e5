package elffile

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// maxRetained bounds the bytes that Retain copies from one file.
const maxRetained = 8 << 20

var errRewritten = errors.New("the file was rewritten while it was in use")

// source reads a file as it was when it was opened, or not at all. The
// descriptor outlives deletion and replacement, but cp rewrites a file in
// place, and names from the new contents would be wrong. Mapping the file
// would turn that into SIGBUS.
type source struct {
	file     *os.File // nil if all is retained
	size     uint64
	modified time.Time
	retained []extent
}

type extent struct {
	offset uint64
	data   []byte
}

func fileSource(f *os.File) (*source, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return &source{file: f, size: uint64(info.Size()), modified: info.ModTime()}, nil
}

func memorySource(data []byte) *source {
	return &source{size: uint64(len(data)), retained: []extent{{0, data}}}
}

func (s *source) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	if uint64(offset) >= s.size {
		return 0, io.EOF
	}
	if left := s.size - uint64(offset); uint64(len(p)) > left {
		n, err := s.ReadAt(p[:left], offset)
		if err == nil {
			err = io.EOF
		}
		return n, err
	}
	for _, e := range s.retained {
		if into := uint64(offset) - e.offset; into < uint64(len(e.data)) && len(p) <= len(e.data[into:]) {
			return copy(p, e.data[into:]), nil
		}
	}
	n, err := s.file.ReadAt(p, offset)
	if err != nil {
		return 0, err
	}
	if now, err := s.file.Stat(); err != nil || uint64(now.Size()) != s.size || !now.ModTime().Equal(s.modified) {
		return 0, errRewritten
	}
	return n, nil
}

// bytes returns size bytes from offset, or nil.
func (s *source) bytes(offset, size uint64) []byte {
	if size > MaxSectionSize || offset > s.size || size > s.size-offset {
		return nil
	}
	data := make([]byte, size)
	if _, err := s.ReadAt(data, int64(offset)); err != nil {
		return nil
	}
	return data
}

func (s *source) decode(offset uint64, v any) error {
	return binary.Read(io.NewSectionReader(s, int64(min(offset, s.size)), int64(s.size)), binary.LittleEndian, v)
}

// Retain secures what naming will need later, in case the file is rewritten or
// the target's mounts go away before then. Call it when the file is first
// seen in a sample: most mapped files never are.
func (f *File) Retain() {
	f.retainNames()
	if debug := f.Debug(); debug != nil {
		debug.retainNames()
	}
}

func (f *File) retainNames() {
	if len(f.source.retained) > 0 {
		return
	}
	room := uint64(maxRetained)
	retain := func(sections ...*elf.Section) {
		for _, s := range sections {
			if s != nil && s.FileSize <= room {
				room -= s.FileSize
				f.source.retained = append(f.source.retained, extent{s.Offset, f.source.bytes(s.Offset, s.FileSize)})
			}
		}
	}
	retain(f.symbolSections())
	for _, s := range f.elf.Sections {
		if strings.HasPrefix(s.Name, ".debug_") && !strings.HasPrefix(s.Name, ".debug_loc") {
			retain(s)
		}
	}
}

// OpenIn opens a regular file for reading, resolving path and its symbolic
// links as if root were "/". A nil root is our own. Anything else at that
// path, such as a FIFO or a device, is refused without being opened.
func OpenIn(root *os.File, path string) (*os.File, error) {
	folder, how := unix.AT_FDCWD, unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if root != nil {
		folder, how.Resolve = int(root.Fd()), unix.RESOLVE_IN_ROOT
	}
	handle, err := unix.Openat2(folder, path, &how)
	// A rename or mount anywhere on the host can spoil the resolution of "..".
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 8; try++ {
		handle, err = unix.Openat2(folder, path, &how)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(handle)
	var stat unix.Stat_t
	if err := unix.Fstat(handle, &stat); err != nil {
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	// Without O_NONBLOCK, the holder of a lease on the file could make us wait.
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", handle), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
