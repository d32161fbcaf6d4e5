package cluster

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A logPipe carries a server's log, and runs one of its processes from message to message.
//
// The pipe holds a single message, so a process cannot get further than that ahead of the reader. After control,
// the kernel stops the process within each write to the pipe. However late the reader is, it misses nothing.
type logPipe struct {
	pipe *os.File
	// copy gets all that is read.
	copy    io.Writer
	process *os.Process
}

// newLogPipe also returns the end that the server writes to.
func newLogPipe() (*logPipe, *os.File, error) {
	var ends [2]int
	// With O_DIRECT, each write takes a page of the pipe for itself.
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_DIRECT); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	p := &logPipe{pipe: os.NewFile(uintptr(ends[0]), "log")}
	output := os.NewFile(uintptr(ends[1]), "log")
	if err := p.fcntl(unix.F_SETPIPE_SZ, os.Getpagesize()); err != nil {
		return nil, nil, errors.Join(err, p.pipe.Close(), output.Close())
	}
	return p, output, nil
}

func (p *logPipe) fcntl(command, argument int) error {
	_, err := unix.FcntlInt(p.pipe.Fd(), command, argument)
	return os.NewSyscallError("fcntl", err)
}

// read waits for one message. It returns io.EOF once all of the server's processes have ended.
func (p *logPipe) read() (string, error) {
	message := make([]byte, os.Getpagesize())
	n, err := p.pipe.Read(message)
	if err == nil {
		_, err = p.copy.Write(message[:n])
	}
	return string(message[:n]), err
}

// control has the kernel send a process SIGSTOP, in place of SIGIO, whenever the pipe is written to.
func (p *logPipe) control(pid int) (err error) {
	if p.process, err = os.FindProcess(pid); err != nil {
		return err
	}
	return errors.Join(
		p.fcntl(unix.F_SETOWN, pid), p.fcntl(unix.F_SETSIG, int(unix.SIGSTOP)), p.fcntl(unix.F_SETFL, unix.O_ASYNC))
}

// stopAndRead returns the unread messages, once the process has stopped, or os.ErrProcessDone if it has ended.
func (p *logPipe) stopAndRead() (text string, err error) {
	// The process is still running if a message came before control, or just before resume.
	if err := p.process.Signal(unix.SIGSTOP); err != nil {
		return "", err
	}
	if err := awaitStop(p.process.Pid); err != nil {
		return "", err
	}
	for {
		if ready, err := p.poll(0); !ready {
			return text, err
		}
		message, err := p.read()
		if err != nil {
			return "", err
		}
		text += message
	}
}

// resume lets the process run, and returns when there is a message or the process has stopped.
func (p *logPipe) resume() error {
	if err := p.process.Signal(unix.SIGCONT); err != nil {
		return err
	}
	for {
		const milliseconds = 50
		if ready, err := p.poll(milliseconds); ready || err != nil {
			return err
		}
		// The signal for another process's message may come after that message was read.
		if stopped, err := isStopped(p.process.Pid); stopped || err != nil {
			return err
		}
	}
}

// poll reports whether read would return at once.
func (p *logPipe) poll(milliseconds int) (bool, error) {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(p.pipe.Fd()), Events: unix.POLLIN}}, milliseconds)
		if !errors.Is(err, unix.EINTR) {
			return n > 0, os.NewSyscallError("poll", err)
		}
	}
}

// release undoes control.
func (p *logPipe) release() {
	if p.process != nil {
		_ = p.fcntl(unix.F_SETFL, 0)       // Clearing flags cannot fail.
		_ = p.process.Signal(unix.SIGCONT) // It may have ended.
		_ = p.process.Release()
	}
}

func (p *logPipe) close() { p.pipe.Close() }

// awaitStop polls, because only a parent can wait for a process to stop.
func awaitStop(pid int) error {
	for {
		if stopped, err := isStopped(pid); stopped || err != nil {
			return err
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// isStopped returns os.ErrProcessDone if the process has ended.
func isStopped(pid int) (bool, error) {
	var stat procfs.ProcStat
	process, err := procfs.NewProc(pid)
	if err == nil {
		stat, err = process.Stat()
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) || stat.State == "Z" {
		return false, os.ErrProcessDone
	}
	return stat.State == "T", err
}
