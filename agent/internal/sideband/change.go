package sideband

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Kind says what has happened.
type Kind int

// The kinds of change.
const (
	Map  Kind = iota + 1 // PID has mapped code
	Exec                 // PID has replaced its address space
	Fork                 // Parent has made the thread TID of PID, which may be a new process
	Exit                 // the thread TID of PID has ended
	Lost                 // changes were dropped
)

// A Change is one thing that a process has done.
type Change struct {
	Kind Kind
	// Time is in nanoseconds of CLOCK_MONOTONIC.
	Time             uint64
	PID, TID, Parent int
	Mapping
}

// A Mapping is a range of executable memory.
type Mapping struct {
	Start, End, Offset uint64
	Device, Inode      uint64
	// Path is as the process sees it.
	Path string
}

const headerSize = 8

// decode reads a record as include/uapi/linux/perf_event.h lays it out, with only a time after it.
func decode(record []byte) (Change, bool) {
	u32 := func(at int) uint32 { return binary.NativeEndian.Uint32(record[at:]) }
	u64 := func(at int) uint64 { return binary.NativeEndian.Uint64(record[at:]) }
	const pathOffset, timeSize = 72, 8
	if len(record) < headerSize+8+timeSize || u32(0) == unix.PERF_RECORD_MMAP2 && len(record) < pathOffset+timeSize {
		return Change{}, false
	}
	change := Change{Time: u64(len(record) - timeSize), PID: int(u32(8))}

	switch u32(0) {
	case unix.PERF_RECORD_MMAP2:
		path, _, _ := bytes.Cut(record[pathOffset:], []byte{0})
		change.Kind = Map
		change.Mapping = Mapping{
			Start: u64(16), End: u64(16) + u64(24), Offset: u64(32),
			Device: unix.Mkdev(u32(40), u32(44)), Inode: u64(48), Path: string(path),
		}
	case unix.PERF_RECORD_COMM:
		if binary.NativeEndian.Uint16(record[4:])&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			change.Kind = Exec
		}
	case unix.PERF_RECORD_FORK:
		change.Kind, change.Parent, change.TID = Fork, int(u32(12)), int(u32(16))
	case unix.PERF_RECORD_EXIT:
		change.Kind, change.TID = Exit, int(u32(16))
	case unix.PERF_RECORD_LOST:
		change.Kind, change.PID = Lost, 0
	}
	return change, change.Kind != 0
}
