package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/cacheprof/cacheprof/probes/mem"
)

// A Redo is one replay of WAL, from the startup process's message "redo starts" to its "redo done".
// The sync of the data folder comes before those, and the end-of-recovery checkpoint after them.
type Redo struct {
	// First and Last are where the first and the last record start.
	First, Last LSN
	Elapsed     time.Duration
	// DiskBytes is what the startup process has read from a disk, and so did not find in the page cache.
	DiskBytes int64
	// Buffers is the startup process's mapping of shared buffers, at the end.
	Buffers mem.Mapping
}

// A Meter measures a process for as long as it is enabled.
type Meter interface {
	Enable() error
	Disable() error
}

// replayLogSettings give the log the form that the patterns below expect.
var replayLogSettings = []string{
	"log_line_prefix=[%p] ", "lc_messages=C", "log_min_messages=warning", "log_error_verbosity=default",
}

var (
	// The startup process logs this, and then that it will recover, before redoStarts.
	wasInterrupted = regexp.MustCompile(`(?m)^\[(\d+)\] LOG:  database system was interrupted`)
	redoStarts     = regexp.MustCompile(`(?m)^\[\d+\] LOG:  redo starts at ([0-9A-F]+)/([0-9A-F]+)`)
	redoDone       = regexp.MustCompile(`(?m)^\[\d+\] LOG:  redo done at ([0-9A-F]+)/([0-9A-F]+)`)
	isReady        = regexp.MustCompile(`(?m)^\[\d+\] LOG:  database system is ready`)

	errNoRedo = errors.New("the server did not log the start and the end of a replay")
)

// Replay is Start for a clone of a WAL's snapshot. It calls attach while the startup process is stopped just
// before the first record, and has the meter enabled until that process is stopped just after the last.
func (c *Cluster) Replay(
	ctx context.Context, config Config, attach func(pid int) (Meter, error),
) (*Server, Redo, error) {
	log, output, err := newLogPipe()
	if err != nil {
		return nil, Redo{}, err
	}
	config.Settings = slices.Concat(config.Settings, replayLogSettings)
	s, err := c.launch(ctx, config, output)
	output.Close()
	if err != nil {
		log.close()
		return nil, Redo{}, err
	}
	log.copy = s.log
	redo, err := followRedo(ctx, log, attach)
	log.release()
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		defer log.close()
		_, _ = io.Copy(s.log, log.pipe) // It ends with the server.
	}()

	switch {
	case errors.Is(err, io.EOF), errors.Is(err, os.ErrProcessDone):
		<-copied
		<-s.exited
		err = s.awaitReady() // It explains why the server has gone.
	case errors.Is(err, errNoRedo):
		err = fmt.Errorf("%w. Its log:\n%s", err, s.logTail())
	case err == nil:
		err = s.awaitReady()
	}
	if err != nil {
		s.Abort()
		return nil, redo, err
	}
	return s, redo, nil
}

func followRedo(ctx context.Context, log *logPipe, attach func(pid int) (Meter, error)) (redo Redo, err error) {
	pid, err := findStartupProcess(log)
	if err != nil {
		return redo, err
	}
	if err := log.control(pid); err != nil {
		return redo, err
	}
	var meter Meter // nil until redo starts
	for ctx.Err() == nil {
		text, err := log.stopAndRead()
		if err != nil {
			return redo, err
		}
		if match := redoStarts.FindStringSubmatch(text); match != nil {
			redo.First = parseLSN(match[1], match[2])
			if meter, err = attach(pid); err != nil {
				return redo, err
			}
		}
		match := redoDone.FindStringSubmatch(text)
		switch {
		case match != nil && meter != nil:
			redo.Last = parseLSN(match[1], match[2])
			err = redo.inspect(pid)
			return redo, err
		case match != nil, strings.Contains(text, "LOG:  redo is not required"):
			return redo, errNoRedo
		case meter == nil:
			err = log.resume()
		default:
			err = redo.measure(meter, log.resume)
		}
		if err != nil {
			return redo, err
		}
	}
	return redo, ctx.Err()
}

// measure adds a part of the replay. Any message in the log ends a part.
func (r *Redo) measure(meter Meter, run func() error) error {
	if err := meter.Enable(); err != nil {
		return err
	}
	start := time.Now()
	err := run()
	r.Elapsed += time.Since(start)
	return errors.Join(err, meter.Disable())
}

// inspect asks the kernel about the startup process.
func (r *Redo) inspect(pid int) (err error) {
	if r.Buffers, err = SharedMemory(pid); err != nil {
		return err
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	counts, err := process.IO()
	if errors.Is(err, os.ErrNotExist) { // The kernel was built without I/O accounting.
		return nil
	}
	r.DiskBytes = int64(counts.ReadBytes)
	return err
}

// findStartupProcess reads up to that process's first message. It can then write one more, but not "redo starts".
func findStartupProcess(log *logPipe) (pid int, err error) {
	for {
		text, err := log.read()
		if err != nil {
			return 0, err
		}
		if match := wasInterrupted.FindStringSubmatch(text); match != nil {
			return strconv.Atoi(match[1])
		}
		if isReady.MatchString(text) {
			return 0, errNoRedo
		}
	}
}

func parseLSN(high, low string) LSN {
	h, _ := strconv.ParseUint(high, 16, 32) // The patterns pass only digits.
	l, _ := strconv.ParseUint(low, 16, 32)
	return LSN(h<<32 | l)
}
