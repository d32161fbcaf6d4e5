package workload

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// Scratch is the folder for temporary files.
type Scratch string

const scratchAdvice = "choose another with --scratch"

// File returns an empty file that has no name, so that it goes with the process however that ends.
func (s Scratch) File() (*os.File, error) {
	file, err := safefile.Scratch(string(s))
	if err != nil {
		return nil, fmt.Errorf("cannot use the scratch folder %w; %s", err, scratchAdvice)
	}
	return file, nil
}

// CheckSpace fails if the folder has less than that many bytes free.
func (s Scratch) CheckSpace(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	file, err := s.File()
	if err != nil {
		return err
	}
	defer file.Close()
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &disk); err != nil {
		return fmt.Errorf("finding the free space in %s: %w", s, err)
	}
	// A file system without a limit reports no blocks at all.
	if free := disk.Bavail * uint64(disk.Frsize); disk.Blocks > 0 && free < uint64(bytes) {
		return s.ExplainFull(fmt.Errorf("the study needs %s, and %s is free: %w",
			humanize.IBytes(uint64(bytes)), humanize.IBytes(free), unix.ENOSPC))
	}
	return nil
}

// ExplainFull adds advice to the error of a full disk, and returns any other as it is.
func (s Scratch) ExplainFull(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the scratch folder %s is too full: %w; %s, or use fewer --rows", s, err, scratchAdvice)
	}
	return err
}
