// Package safefile makes every file and folder that cacheprof writes, and opens the files that it
// reads but does not trust.
//
// A file appears whole or not at all. Root often writes where others can too, so each call resolves
// its path anew, one descriptor at a time, and follows no link that another user made: at the file
// itself such a link, or such a FIFO, is replaced, and at a folder it is an error. Under sudo, what
// is made belongs to the user who ran sudo, outside the system's own folders.
//
// An os.Root moves files once their folder is open, but cannot resolve the user's path: it follows a
// link by where it leads and not by who made it, and refuses absolute links such as /dev/stdout.
// Package renameio is not used because its temporary file has a name, and so outlives a killed process.
package safefile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A destination is an open output.
type destination interface {
	io.Writer
	// commit makes what was written appear. Close without it leaves nothing.
	commit() error
	Close() error
}

// Check reports whether Write could create path, so that a command can refuse
// an output before it spends time measuring. It leaves nothing behind.
func Check(path string) error { return check(path, false) }

// CheckKeepingOld is Check and CheckNotInput for WriteKeepingOld, which also replaces the file that it kept last.
func CheckKeepingOld(path string, inputs ...string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if err := cmp.Or(CheckNotInput(path, inputs...), CheckNotInput(target+oldSuffix, inputs...)); err != nil {
			return err
		}
	}
	return check(path, true)
}

func check(path string, keepOld bool) error {
	output, err := open(path, keepOld)
	if err != nil {
		return explain(path, err)
	}
	if s, ok := output.(stream); ok {
		return s.holdOpen()
	}
	return output.Close()
}

// CheckNotInput refuses an output that is one of a command's inputs, under whatever name.
// An input that does not exist, or is not a regular file, cannot be replaced and is ignored.
func CheckNotInput(output string, inputs ...string) error {
	replaced, err := os.Stat(output)
	if err != nil || !replaced.Mode().IsRegular() {
		return nil
	}
	for _, input := range inputs {
		if read, err := os.Stat(input); err == nil && os.SameFile(read, replaced) {
			return fmt.Errorf("cannot write %s: that would replace the input %s; choose another name with -o",
				output, input)
		}
	}
	return nil
}

const oldSuffix = ".old"

// WriteKeepingOld is Write, but a file that it replaces is renamed to path + ".old", as perf does
// with perf.data. That happens only once the new file is complete.
func WriteKeepingOld(path string, fill func(io.Writer) error) error { return write(path, fill, true) }

// Write replaces path with what fill writes. If fill fails, path is untouched.
// A pipe, a terminal or a device such as /dev/null is written in place.
func Write(path string, fill func(io.Writer) error) error { return write(path, fill, false) }

func write(path string, fill func(io.Writer) error, keepOld bool) error {
	output, err := open(path, keepOld)
	if err != nil {
		return explain(path, err)
	}
	defer output.Close()

	buffered := bufio.NewWriter(output)
	if err := fill(buffered); err != nil {
		return explain(path, err)
	}
	if err := buffered.Flush(); err != nil {
		return explain(path, err)
	}
	return explain(path, output.commit())
}

func open(path string, keepOld bool) (destination, error) {
	p, err := resolve(path)
	if err != nil {
		return nil, err
	}
	defer p.close()
	switch {
	case p.isOwnDescriptor():
		return inherited(p.name)
	case p.entry.is(fs.ModeDir):
		return nil, errors.New("it is a folder; name a file instead")
	case p.entry.is(fs.ModeDevice | fs.ModeCharDevice), p.entry.is(fs.ModeNamedPipe) && !p.isUntrusted():
		return p.openStream()
	case p.entry.is(fs.ModeDevice), p.entry.is(fs.ModeSocket) && !p.isUntrusted():
		return nil, errors.New("it is a disk or a socket; name a file instead")
	}
	return p.openPending(keepOld)
}

// explain names the user's path, and advises another if the system refused that one.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w; choose another place with -o", path, cause(err))
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// cause drops the name from a system call's error: it is one step of a path, or a temporary file's.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// failed marks the error of a system call, if any, as one.
func failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Err: err}
}
