// Package control lets a script switch measuring on and off, in the way of perf's --control.
package control

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrSyntax means that a channel is not described as [Open] expects.
var ErrSyntax = errors.New("write fifo:CONTROL[,ACK] or fd:CONTROL[,ACK]")

// A Channel carries commands, one a line, and perhaps an acknowledgement of each.
type Channel struct {
	commands, acks *os.File
}

// Open opens fifo:CONTROL[,ACK] or fd:CONTROL[,ACK].
func Open(spec string) (*Channel, error) {
	kind, names, _ := strings.Cut(spec, ":")
	open := map[string]func(string) (*os.File, error){"fifo": openFIFO, "fd": openDescriptor}[kind]
	commands, acks, wantsAcks := strings.Cut(names, ",")
	if open == nil || commands == "" || wantsAcks && (acks == "" || acks == commands) {
		return nil, ErrSyntax
	}

	c := new(Channel)
	var err error
	if c.commands, err = open(commands); err == nil && wantsAcks {
		c.acks, err = open(acks)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// openFIFO opens for reading and writing. The open then does not wait for the script, and reads see
// no end of file when the script closes its end.
func openFIFO(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != fs.ModeNamedPipe {
		return nil, fmt.Errorf("%s is not a named pipe; make one with mkfifo", path)
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// openDescriptor leaves the original open, for a command to inherit.
func openDescriptor(number string) (*os.File, error) {
	fd, err := strconv.Atoi(number)
	if err != nil {
		return nil, ErrSyntax
	}
	// Only an inherited descriptor will do. Those that this process has opened are close-on-exec.
	if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		return nil, fmt.Errorf("descriptor %d is not open; in bash, open it with: exec %[1]d<>FIFO", fd)
	}
	duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(duplicate), "descriptor "+number), nil
}

// A Switch turns measuring on and off.
type Switch interface {
	Enable() error
	Disable() error
}

// Serve obeys enable, disable, stop and ping until the channel ends. Errors go to report.
// A command that fails is acknowledged too, so that no script waits for ever.
func (c *Channel) Serve(s Switch, stop func(), report func(error)) {
	for lines := bufio.NewScanner(c.commands); lines.Scan(); {
		// Programs written for perf send the zero that ends a C string.
		command := strings.ToLower(strings.Trim(lines.Text(), " \t\r\x00\ufeff"))
		var err error
		switch command {
		case "":
			continue
		case "enable":
			err = s.Enable()
		case "disable", "stop":
			err = s.Disable()
		case "ping":
		default:
			err = fmt.Errorf("unknown command %q; send enable, disable, stop or ping", command)
		}
		if err != nil {
			report(err)
		}
		if c.acks != nil {
			if _, err := c.acks.WriteString("ack\n"); err != nil {
				report(err)
			}
		}
		if command == "stop" {
			stop()
		}
	}
}

// Close closes the channel.
func (c *Channel) Close() {
	c.commands.Close()
	c.acks.Close()
}
