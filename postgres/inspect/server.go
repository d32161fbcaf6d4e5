// Package inspect tells what the processes of a running PostgreSQL server are doing, from their memory.
//
// It needs no connection and no debug information, only the symbols that every build exports for
// extensions. The memory is another user's, so nothing in it is trusted. Where a layout is not the
// expected one, a label is left out and a warning says so.
package inspect

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cacheprof/cacheprof/agent/labeler"
)

// The labels of a server's samples.
const (
	LabelQuery       = "query"
	LabelBackendType = "backend_type"
	LabelWaitEvent   = "wait_event"
)

// The major versions whose numbers can be turned into names.
const oldestVersion, newestVersion = 13, 18

// A server is the labeler of a postmaster and its children.
type server struct {
	variables   []labeler.Variable // by the constants below
	waitEvents  waitEvents
	types       []string // by BackendType
	allocations allocations
	statements  *statements
	warnings    []string
}

// These index a server's variables. One that a server lacks has the address 0, and so no value.
const (
	queryVariable = iota
	waitVariable
	typeVariable
	workerTypeVariable
	variableCount
)

// workerTypeOffset is that of bgw_type in a BackgroundWorker.
const workerTypeOffset = 96

// Find is a [labeler.Finder]. It returns nil unless the process belongs to a server that has started.
func Find(pid int) labeler.Labeler {
	path, _ := os.Readlink(procFile(pid, "exe"))
	if name := filepath.Base(path); !strings.Contains(name, "postgres") && !strings.Contains(name, "postmaster") {
		return nil
	}
	mem, err := os.Open(procFile(pid, "mem"))
	if err != nil {
		return nil
	}
	defer mem.Close()
	p, err := readProgram(pid, memory{mem})
	if err != nil {
		return nil
	}
	return newServer(p)
}

func newServer(p *program) *server {
	s := &server{variables: make([]labeler.Variable, variableCount), statements: newStatements()}
	s.variables[queryVariable] = labeler.Variable{Address: p.address("debug_query_string"), Indirect: true, Text: true}

	var err error
	if s.allocations, err = readAllocations(p); err != nil {
		s.warn(p, "its shared memory has no names", err)
	}
	if p.major < oldestVersion || p.major > newestVersion {
		s.warn(p, "its samples have no backend_type or wait_event",
			fmt.Errorf("only versions %d to %d are known", oldestVersion, newestVersion))
		return s
	}

	if s.variables[waitVariable], err = findWaitVariable(p); err != nil {
		s.warn(p, "its samples have no wait_event", err)
	} else if s.waitEvents, err = readWaitEvents(p); err != nil {
		s.warn(p, "some wait events have only their type", err)
	}

	if s.types, err = readBackendTypes(p); err != nil {
		s.warn(p, "its samples have no backend_type", err)
	}
	s.variables[typeVariable] = labeler.Variable{Address: p.address("MyBackendType")}
	s.variables[workerTypeVariable] = labeler.Variable{
		Address: p.address("MyBgworkerEntry"), Indirect: true, Offset: workerTypeOffset, Text: true,
	}
	return s
}

func (s *server) warn(p *program, lack string, cause error) {
	s.warnings = append(s.warnings, fmt.Sprintf("PostgreSQL %s: %s, because %v", p.version, lack, cause))
}

func (s *server) Variables() []labeler.Variable { return s.variables }

func (s *server) Labels(values [][]byte, weight time.Duration) labeler.Labels {
	return labeler.Labels{
		{Key: LabelQuery, Value: s.statements.label(values[queryVariable], weight)},
		{Key: LabelBackendType, Value: s.backendType(word(values[typeVariable]), values[workerTypeVariable])},
		{Key: LabelWaitEvent, Value: s.waitEvents.label(word(values[waitVariable]))},
	}
}

// backendType is empty for the postmaster, and for a child that has not yet taken up its work.
func (s *server) backendType(number uint32, workerType []byte) string {
	if number == 0 || int64(number) >= int64(len(s.types)) {
		return ""
	}
	if s.types[number] == "background worker" && isName(string(workerType)) {
		return string(workerType)
	}
	return s.types[number]
}

// word returns 0 for a variable that could not be read, which is also PostgreSQL's number for none.
func word(value []byte) uint32 {
	if len(value) != 4 {
		return 0
	}
	return binary.NativeEndian.Uint32(value)
}

func (s *server) Data(address uint64) (name string, start, size uint64) {
	a := s.allocations.find(address)
	if a.name == anonymous { // Its parts share the name, so only an offset in the segment tells them apart.
		a.start, a.end = s.allocations[0].start, s.allocations[len(s.allocations)-1].end
	}
	return a.name, a.start, a.end - a.start
}

func (s *server) Flush() []string {
	s.statements = newStatements()
	return s.warnings
}
