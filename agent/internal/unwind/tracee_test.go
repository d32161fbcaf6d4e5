package unwind

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
	"github.com/cacheprof/cacheprof/agent/internal/symbols"
	"github.com/cacheprof/cacheprof/internal/safefile"
)

// tracee is a program that runs one instruction at a time.
type tracee struct {
	testing.TB
	pid      int
	memory   *os.File
	code     []*procfs.ProcMap
	files    map[string]*elffile.File
	stackTop uint64
}

// trace runs a program until it stops itself.
func trace(t testing.TB, program string) *tracee {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	cmd := exec.Command(program)
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	p := &tracee{TB: t, files: map[string]*elffile.File{}}
	p.must(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p.pid = cmd.Process.Pid
	p.wait()
	p.must(unix.PtraceCont(p.pid, 0))
	p.wait()

	var err error
	p.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", p.pid))
	p.must(err)
	t.Cleanup(func() { p.memory.Close() })
	proc, err := procfs.NewProc(p.pid)
	p.must(err)
	mappings, err := proc.ProcMaps()
	p.must(err)
	for _, m := range mappings {
		if m.Pathname == "[stack]" {
			p.stackTop = uint64(m.EndAddr)
		} else if m.Perms.Execute && (m.Pathname == "[vdso]" || strings.HasPrefix(m.Pathname, "/")) {
			p.code = append(p.code, m)
			p.files[m.Pathname] = p.open(m.Pathname)
		}
	}
	return p
}

func (p *tracee) must(err error) {
	if err != nil {
		p.Helper()
		p.Fatal(err)
	}
}

func (p *tracee) open(path string) *elffile.File {
	if path == "[vdso]" {
		file, err := elffile.VDSO()
		p.must(err)
		return file
	}
	f, err := safefile.Open(nil, path)
	p.must(err)
	p.Cleanup(f.Close)
	file, err := elffile.Open(f, path, nil)
	p.must(err)
	p.Cleanup(file.Close)
	return file
}

func (p *tracee) wait() (status unix.WaitStatus) {
	_, err := unix.Wait4(p.pid, &status, 0, nil)
	p.must(err)
	return status
}

// step runs one instruction, or delivers a signal.
func (p *tracee) step(signal unix.Signal) unix.WaitStatus {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SINGLESTEP, uintptr(p.pid), 0, uintptr(signal), 0, 0); errno != 0 {
		p.Fatal(errno)
	}
	return p.wait()
}

// sample returns what the BPF program would, and the same as a thread.
func (p *tracee) sample() (*Sample, *thread) {
	var regs unix.PtraceRegs
	p.must(unix.PtraceGetRegs(p.pid, &regs))
	s := &Sample{Regs: slices.Clone(unsafe.Slice((*uint64)(unsafe.Pointer(&regs)), RegisterWords))}
	t := &thread{interrupted: true}
	t.load(s.Regs)
	sp := t.regs[spRegister]
	s.Stack = make([]byte, min(p.stackTop-sp, 62<<10))
	_, err := p.memory.ReadAt(s.Stack, int64(sp))
	p.must(err)
	t.stack = segment{sp, s.Stack}
	return s, t
}

func (p *tracee) find(addr uint64) (Mapping, bool) {
	for _, m := range p.code {
		if uint64(m.StartAddr) <= addr && addr < uint64(m.EndAddr) {
			return Mapping{File: p.files[m.Pathname], Start: uint64(m.StartAddr), End: uint64(m.EndAddr), Offset: uint64(m.Offset)}, true
		}
	}
	return Mapping{}, false
}

func (p *tracee) describe(pcs []uint64) string {
	var names []string
	for _, pc := range pcs {
		name := fmt.Sprintf("%#x", pc)
		if m, ok := p.find(pc); ok {
			offset := pc - m.Start + m.Offset
			named, _ := symbols.New(m.File).Frames(p.Context(), []uint64{offset})
			frames := named[0]
			name = fmt.Sprintf("%s(%#x)", frames[len(frames)-1].Name, offset)
		}
		names = append(names, name)
	}
	return strings.Join(names, " < ")
}
