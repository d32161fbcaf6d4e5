// Package sysfs reads the small text files in which the kernel describes a machine.
//
// Many of them exist only on some kernels and architectures, so a file that
// cannot be read gives the zero value.
package sysfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
)

// Tree is a machine's root folder, with proc and sys below it. Tests bring their own.
type Tree struct{ fs.FS }

// Host is the running machine.
var Host = Tree{os.DirFS("/")}

// Text returns a file's content without surrounding space.
func (t Tree) Text(name string) string {
	data, _ := fs.ReadFile(t, name)
	return strings.TrimSpace(string(data))
}

// Int returns the number in a file, and whether there is one.
func (t Tree) Int(name string) (int64, bool) {
	n, err := strconv.ParseInt(t.Text(name), 10, 64)
	return n, err == nil
}

// List returns the numbers in a file such as "0-3,8".
func (t Tree) List(name string) []int {
	list, _ := ParseList(t.Text(name))
	return list
}

// Choice returns the bracketed word of a file such as "always [madvise] never".
func (t Tree) Choice(name string) string {
	_, rest, _ := strings.Cut(t.Text(name), "[")
	choice, _, _ := strings.Cut(rest, "]")
	return choice
}

// Fields returns the "key: value" lines of a file. Of equal keys, the first counts.
func (t Tree) Fields(name string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(t.Text(name)) {
		key, value, ok := strings.Cut(line, ":")
		key = strings.TrimSpace(key)
		if _, seen := fields[key]; ok && !seen {
			fields[key] = strings.TrimSpace(value)
		}
	}
	return fields
}

// Exists reports whether there is such a file or folder.
func (t Tree) Exists(name string) bool {
	_, err := fs.Stat(t, name)
	return err == nil
}

// Match returns the names that match a pattern, in order.
func (t Tree) Match(pattern string) []string {
	names, _ := fs.Glob(t, pattern)
	return names
}

// Bytes converts a size that the kernel gives in KiB, such as "512 kB" or "32768K".
func Bytes(size string) int64 {
	kib, _ := strconv.ParseInt(strings.Trim(size, " \t\nkKB"), 10, 64)
	return kib << 10
}

// listLimit is well above the 8,192 CPUs that Linux can be built for.
const listLimit = 1 << 16

// ParseList expands the kernel's list syntax, "0-3,8", keeping its order.
func ParseList(text string) ([]int, error) {
	var list []int
	for item := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%q is not a list of numbers such as 0-3,8", text)
		}
		if last >= listLimit || len(list)+last-first >= listLimit {
			return nil, fmt.Errorf("%q goes past the limit of %d", text, listLimit-1)
		}
		for n := first; n <= last; n++ {
			list = append(list, n)
		}
	}
	return list, nil
}

// FormatList is the inverse of ParseList.
func FormatList(list []int) string {
	var items []string
	for i := 0; i < len(list); i++ {
		item, first := strconv.Itoa(list[i]), i
		for i+1 < len(list) && list[i+1] == list[i]+1 {
			i++
		}
		if i > first {
			item += "-" + strconv.Itoa(list[i])
		}
		items = append(items, item)
	}
	return strings.Join(items, ",")
}

// The folders that describe NUMA nodes and transparent huge pages.
const (
	Nodes     = "sys/devices/system/node"
	HugePages = "sys/kernel/mm/transparent_hugepage"
)

// HugePageSize returns the size of a transparent huge page, or the usual one on a kernel without them.
func (t Tree) HugePageSize() int64 {
	size, _ := t.Int(HugePages + "/hpage_pmd_size")
	return cmp.Or(size, 2<<20)
}
