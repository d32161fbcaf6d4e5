package elffile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

var errRewritten = errors.New("it was rewritten during the recording")

// source is the bytes of a file.
type source struct {
	io.ReaderAt
	io.Closer
	size uint64
}

func fileSource(f *os.File) (*source, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return &source{unchangedFile{f, info}, f, uint64(info.Size())}, nil
}

func memorySource(data []byte) *source {
	return &source{bytes.NewReader(data), io.NopCloser(nil), uint64(len(data))}
}

// unchangedFile reads a file as it was when it was opened, or not at all. The
// descriptor outlives deletion and replacement, but cp rewrites a file in
// place, and names from the new contents would be wrong. Mapping the file
// would turn that into SIGBUS.
type unchangedFile struct {
	file   *os.File
	opened os.FileInfo
}

func (u unchangedFile) ReadAt(p []byte, offset int64) (int, error) {
	// Some of the kernel's files have no size, and yet a read waits for them.
	n, err := io.NewSectionReader(u.file, 0, u.opened.Size()).ReadAt(p, offset)
	if now, err := u.file.Stat(); err != nil || now.Size() != u.opened.Size() || !now.ModTime().Equal(u.opened.ModTime()) {
		return 0, errRewritten
	}
	return n, err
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
