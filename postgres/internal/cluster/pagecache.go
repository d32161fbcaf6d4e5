package cluster

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/numa"
)

// FirstUserOID is the lowest OID, and the lowest file number, of what initdb did not make.
const FirstUserOID = 16384

// CanEvict reports whether the folder's files can be dropped from memory.
// Those of tmpfs and ramfs have no other home, and ZFS keeps a cache of its own.
func (s *Scratch) CanEvict() bool {
	const zfsMagic = 0x2fc12fc1
	var info unix.Statfs_t
	if unix.Statfs(s.dir, &info) != nil {
		return true
	}
	return info.Type != unix.TMPFS_MAGIC && info.Type != unix.RAMFS_MAGIC && info.Type != zfsMagic
}

// Evict writes the cluster's files to disk, and drops them, and no others, from the page cache.
func (c *Cluster) Evict() error {
	return c.walk(func(name string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() {
			return nil
		}
		return c.evict(name)
	})
}

func (c *Cluster) evict(name string) error {
	file, err := c.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// Only clean pages can be dropped. Unlike fsync, this doesn't wait for the disk's own cache.
	fd := int(file.Fd())
	if err = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT); err == nil {
		err = unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED)
	}
	if err != nil {
		return fmt.Errorf("evicting %s from the page cache: %w", file.Name(), err)
	}
	return nil
}

// Preload reads the cluster's files, except its WAL, into the page cache. Its server must have stopped.
// Pages that were not cached before are placed as the binding says.
func (c *Cluster) Preload(ctx context.Context, binding numa.Binding) error {
	return c.preload(ctx, binding, "-name pg_wal -prune -o -type f")
}

// PreloadWithWAL is Preload of all the files.
func (c *Cluster) PreloadWithWAL(ctx context.Context, binding numa.Binding) error {
	return c.preload(ctx, binding, "-type f")
}

// preload reads the files that an expression of find(1) selects.
func (c *Cluster) preload(ctx context.Context, binding numa.Binding, expression string) error {
	runtime.LockOSThread() // See Scratch.command.
	defer runtime.UnlockOSThread()
	script := `export PATH; exec find "$1" ` + expression + ` -exec cat {} +`
	cmd := c.scratch.command(ctx, syscall.SIGTERM, "/bin/sh", "-c", script, "cacheprof", c.Dir)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	if err := binding.Start(cmd); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("reading the data into the page cache: %w\n%s", err, &complaints)
	}
	return nil
}

// relationFile matches the name of any fork or segment of a relation, and captures its file number.
var relationFile = regexp.MustCompile(`^(?:base|` + tablespacesFolder + `)/.*/(\d+)[^/]*$`)

// CachedPages counts the pages of the user's tables and indexes, and how many of them are in the page cache.
func (c *Cluster) CachedPages() (cached, total int, err error) {
	err = c.walk(func(name string, entry fs.DirEntry) error {
		match := relationFile.FindStringSubmatch(name)
		if match == nil || !entry.Type().IsRegular() {
			return nil
		}
		if number, _ := strconv.Atoi(match[1]); number < FirstUserOID {
			return nil
		}
		pages, err := c.mincore(name)
		for _, flags := range pages {
			cached += int(flags & 1)
		}
		total += len(pages)
		return err
	})
	return cached, total, err
}

// mincore returns a byte for each page of a file. Its lowest bit is set if the page is cached.
func (c *Cluster) mincore(name string) ([]byte, error) {
	file, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	mapping, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	defer func() { _ = unix.Munmap(mapping) }()
	pages := make([]byte, (len(mapping)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		return nil, os.NewSyscallError("mincore", errno)
	}
	return pages, nil
}
