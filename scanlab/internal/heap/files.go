package heap

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"syscall"
)

// segmentSize is where the server goes on to the next file.
const segmentSize = 1 << 30

type segment struct {
	path  string
	pages int
}

// Files is a table's main fork: FILE, FILE.1, FILE.2 and so on.
type Files struct {
	Pages    int
	segments []segment
}

var (
	otherForkName    = regexp.MustCompile(`\d_(fsm|vm)(\.\d+)?$`)
	laterSegmentName = regexp.MustCompile(`^(.+)\.[1-9]\d*$`)
)

// FindFiles measures the file at path and the segments that continue it.
func FindFiles(path string) (*Files, error) {
	if err := checkName(path); err != nil {
		return nil, err
	}
	files := &Files{}
	whole := true // whether the last segment was full
	for n := 0; ; n++ {
		name := segmentName(path, n)
		size, err := fileSize(name)
		if n > 0 && errors.Is(err, fs.ErrNotExist) {
			if size, _ := fileSize(segmentName(path, n+1)); size > 0 {
				return nil, fmt.Errorf("%s is missing, though %s is there; the table breaks off at page %d", name, segmentName(path, n+1), files.Pages)
			}
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		// Truncating a table leaves its later segments behind, empty.
		if size > 0 && !whole {
			return nil, fmt.Errorf("%s ends at page %d, short of 1 GB, though %s follows it; copy the table's files again",
				segmentName(path, n-1), files.Pages, name)
		}
		if size%PageSize != 0 {
			return nil, fmt.Errorf("%s: page %d has only %d of its %d bytes; the file was cut short, or is not a PostgreSQL table",
				name, files.Pages+int(size/PageSize), size%PageSize, PageSize)
		}
		whole = size > 0 && size%segmentSize == 0
		files.segments = append(files.segments, segment{name, int(size / PageSize)})
		files.Pages += int(size / PageSize)
	}
}

// checkName refuses a table's other files, which their contents don't always give away.
func checkName(path string) error {
	if otherForkName.MatchString(path) {
		return fmt.Errorf("%s: page 0 belongs to a free space map or a visibility map; give the table's main file, without _fsm or _vm", path)
	}
	if m := laterSegmentName.FindStringSubmatch(path); m != nil {
		if size, _ := fileSize(m[1]); size >= segmentSize {
			return fmt.Errorf("%s is only a later segment of a table; give %s, and all its segments are read", path, m[1])
		}
	}
	return nil
}

func segmentName(path string, n int) string {
	if n == 0 {
		return path
	}
	return fmt.Sprintf("%s.%d", path, n)
}

func fileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a regular file; pg_relation_filepath('TABLE') names a table's file", path)
	}
	return info.Size(), nil
}

// Read fills buffer with the pages from block first on, and has checker check each.
func (f *Files) Read(buffer []byte, first int, checker *Checker) error {
	start := 0 // the segment's first block
	for _, s := range f.segments {
		if pages := min(start+s.pages-first, len(buffer)/PageSize); pages > 0 {
			if err := s.read(buffer[:pages*PageSize], first-start); err != nil {
				return err
			}
			for range pages {
				if err := checker.Check(buffer[:PageSize], first); err != nil {
					return fmt.Errorf("%s: %w", s.path, err)
				}
				buffer, first = buffer[PageSize:], first+1
			}
		}
		start += s.pages
	}
	return nil
}

func (s segment) read(buffer []byte, page int) error {
	// If a FIFO has taken the file's place since it was measured, the read fails and nothing waits.
	file, err := os.OpenFile(s.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(buffer, int64(page)*PageSize)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being read; scan a copy", s.path)
	}
	return err
}
