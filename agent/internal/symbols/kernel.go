package symbols

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/cacheprof/cacheprof/agent/internal/elffile"
)

// Kernel returns the names of the kernel's functions at addrs.
func Kernel(addrs []uint64) (map[uint64]string, error) {
	f, err := os.Open("/proc/kallsyms")
	if err != nil {
		return nil, fmt.Errorf("naming the kernel's functions: %w", err)
	}
	defer f.Close()
	return readKallsyms(f, addrs)
}

// KernelBuildID returns the running kernel's build ID in hex, or "".
func KernelBuildID() string {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	return elffile.NoteBuildID(notes)
}

// readKallsyms keeps, of some 100,000 symbols in no promised order, only the
// last one before each address.
func readKallsyms(r io.Reader, addrs []uint64) (map[uint64]string, error) {
	type symbol struct {
		addr uint64
		name []byte
	}
	addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
	before := make([]symbol, len(addrs))
	visible := false
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		// "ffffffffc0a01000 t name\t[module]"
		hex, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		kind, rest, _ := bytes.Cut(rest, []byte(" "))
		name, _, _ := bytes.Cut(rest, []byte("\t"))
		addr, err := strconv.ParseUint(string(hex), 16, 64)
		if err != nil || addr == 0 || !bytes.ContainsAny(kind, "tTwW") {
			continue
		}
		visible = true
		if i, _ := slices.BinarySearch(addrs, addr); i < len(addrs) && addr >= before[i].addr {
			before[i] = symbol{addr, append(before[i].name[:0], name...)}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("naming the kernel's functions: %w", err)
	}
	if !visible {
		return nil, errors.New("/proc/kallsyms hides the kernel's addresses; to name them, run: sysctl kernel.kptr_restrict=1")
	}
	names := make(map[uint64]string, len(addrs))
	var last symbol
	for i, addr := range addrs {
		if before[i].addr != 0 {
			last = before[i]
		}
		// Code that isn't listed, such as a hidden BPF program, lies far from any symbol.
		const maxFunctionSize = 1 << 20
		if last.addr != 0 && addr-last.addr < maxFunctionSize {
			names[addr] = readable(string(last.name))
		}
	}
	return names, nil
}
