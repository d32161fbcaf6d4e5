package readahead

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// writeOut writes the pages and syncs them, since only then can the kernel drop them.
func writeOut(file *os.File, pages []byte) error {
	// The kernel sizes its folios by the write, and a server's writes are small.
	for chunk := range slices.Chunk(pages, 128<<10) {
		if _, err := file.Write(chunk); err != nil {
			return err
		}
	}
	return file.Sync()
}

// checkCold fails if the file system of an empty file cannot be made to read from the disk.
func checkCold(file *os.File) error {
	if err := errors.Join(writeOut(file, make([]byte, 1<<20)), evict(file)); err != nil {
		return err
	}
	// Some file systems have a cache of their own, which mincore doesn't see.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Rusage
	beforeErr := unix.Getrusage(unix.RUSAGE_THREAD, &before)
	readErr := readAll(file)
	afterErr := unix.Getrusage(unix.RUSAGE_THREAD, &after)
	if err := errors.Join(beforeErr, readErr, afterErr); err != nil {
		return err
	}
	if after.Inblock == before.Inblock {
		return errors.New("the kernel counted no disk reads for a file that had left the page cache")
	}
	return nil
}

func evict(file *os.File) error {
	return retryUntil(file, false, func() error { return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) })
}

func prewarm(file *os.File) error {
	return retryUntil(file, true, func() error { return readAll(file) })
}

func readAll(file *os.File) error {
	_, err := io.Copy(io.Discard, io.NewSectionReader(file, 0, math.MaxInt64))
	return err
}

// retryUntil calls move until all of the file is cached, or none of it. One call
// may not do, because the kernel skips a page that is busy.
func retryUntil(file *os.File, wantCached bool, move func() error) error {
	const attempts = 5
	for attempt := 0; ; attempt++ {
		cached, pages, err := residency(file)
		switch {
		case err != nil:
			return fmt.Errorf("asking what the page cache holds: %w", err)
		case wantCached && cached == pages, !wantCached && cached == 0:
			return nil
		case attempt == attempts && wantCached:
			return fmt.Errorf("the page cache keeps only %d of the file's %d pages; free some memory, or use a smaller table",
				cached, pages)
		case attempt == attempts:
			return fmt.Errorf("%d of the file's %d pages won't leave the page cache, as happens on tmpfs", cached, pages)
		}
		if err := move(); err != nil {
			return err
		}
	}
}

// residency counts a file's base pages, and those of them in the page cache.
func residency(file *os.File) (cached, pages int, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, 0, err
	}
	resident := make([]byte, (len(mapped)+os.Getpagesize()-1)/os.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&resident[0])))
	if err = unix.Munmap(mapped); errno != 0 {
		err = errno
	}
	for _, flags := range resident {
		cached += int(flags & 1)
	}
	return cached, len(resident), err
}
