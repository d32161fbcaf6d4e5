package lab

import (
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/internal/outfile"
)

const scratchAdvice = "choose another with --scratch"

// scratchFile returns an empty file that has no name, so that it goes with the process however that ends.
func (in Input) scratchFile() (*os.File, error) {
	file, err := outfile.Scratch(in.Scratch)
	if err != nil {
		return nil, fmt.Errorf("cannot use the scratch folder %w; %s", err, scratchAdvice)
	}
	return file, nil
}

// checkScratch refuses files that won't fit, before they have filled the disk.
func (in Input) checkScratch(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	file, err := in.scratchFile()
	if err != nil {
		return err
	}
	defer file.Close()
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &disk); err != nil {
		return fmt.Errorf("finding the free space in %s: %w", in.Scratch, err)
	}
	// A file system without a limit reports no blocks at all.
	if free := disk.Bavail * uint64(disk.Frsize); disk.Blocks > 0 && free < uint64(bytes) {
		return in.explainFullDisk(fmt.Errorf("the study needs %s, and %s is free: %w", humanize.IBytes(uint64(bytes)), humanize.IBytes(free), unix.ENOSPC))
	}
	return nil
}

func (in Input) explainFullDisk(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("the scratch folder %s is too full: %w; %s, or use fewer --rows", in.Scratch, err, scratchAdvice)
	}
	return err
}
