package safefile

import (
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// readerTimeout is how long to wait for a FIFO's reader, who may have been started just after this process.
const readerTimeout = 2 * time.Second

// A stream is an output that cannot be replaced: a pipe, a device or an inherited descriptor.
type stream struct{ *os.File }

func (stream) commit() error { return nil }

// holdOpen closes the stream but keeps its reader from seeing the end until this process has ended.
func (s stream) holdOpen() error {
	_, err := unix.FcntlInt(s.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	return errors.Join(err, s.Close())
}

func (p *location) openStream() (destination, error) {
	if user, _ := invoker(); p.viaInvokersLink && !user.mayWrite(p.entry) {
		return nil, errLinkNeedsRoot
	}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(pathOf(p.entry.fd()), os.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		switch {
		case err == nil:
			return stream{file}, nil
		case !errors.Is(err, unix.ENXIO) || !p.entry.is(os.ModeNamedPipe):
			return nil, err
		case time.Since(start) > readerTimeout:
			return nil, errors.New("it is a FIFO that nothing reads; start the reader first, or name a file")
		}
	}
}

// inherited shares a descriptor. To open its file anew would lose the position that the shell gave it.
func inherited(number string) (destination, error) {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil, failed("open", unix.ENOENT)
	}
	// The descriptors that this process opened for itself are all closed on exec.
	own, ownErr := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	access, accessErr := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if errors.Join(ownErr, accessErr) != nil || own&unix.FD_CLOEXEC != 0 || access&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, errors.New("that descriptor is not open for writing; note that sudo closes all but the standard three")
	}
	if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return nil, failed("dup", err)
	}
	return stream{os.NewFile(uintptr(fd), number)}, nil
}
