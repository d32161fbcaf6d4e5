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
	// dir is nil, and catalog empty, for a copy outside a data directory.
	dir     *dataDir
	catalog catalog
}

var (
	otherForkName    = regexp.MustCompile(`\d_(fsm|vm|init)(\.\d+)?$`)
	laterSegmentName = regexp.MustCompile(`^(.+)\.[1-9]\d*$`)
)

// FindFiles measures the file at path and the segments that continue it. If they are in a
// data directory, it refuses them unless they hold what the server would read.
func FindFiles(path string) (*Files, error) {
	if err := checkName(path); err != nil {
		return nil, err
	}
	if _, err := fileSize(path); err != nil {
		return nil, err
	}
	// The checkpoint is read before the sizes, so that the log has any growth that they miss.
	dir, err := findDataDir(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	files, err := findSegments(path)
	if err != nil || dir == nil {
		return files, err
	}
	files.dir = dir
	if files.catalog, err = dir.readCatalog(); err != nil {
		return nil, fmt.Errorf("%s: reading its database's catalog: %w; a copy of the file is read without that", path, err)
	}
	return files, nil
}

func findSegments(path string) (*Files, error) {
	files := &Files{}
	previousIsFull := true
	for n := 0; ; n++ {
		name := segmentName(path, n)
		size, err := fileSize(name)
		if n > 0 && errors.Is(err, fs.ErrNotExist) {
			if size, _ := fileSize(segmentName(path, n+1)); size > 0 {
				return nil, fmt.Errorf("%s is missing, though %s is there; the table breaks off at page %d",
					name, segmentName(path, n+1), files.Pages)
			}
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		// Truncating a table leaves its later segments behind, empty.
		if size > 0 && !previousIsFull {
			return nil, fmt.Errorf("%s ends at page %d, short of 1 GB, though %s follows it; copy the table's files again",
				segmentName(path, n-1), files.Pages, name)
		}
		if size%PageSize != 0 {
			return nil, fmt.Errorf("%s: page %d has only %d of its %d bytes; "+
				"the file was cut short, or is not a PostgreSQL table",
				name, files.Pages+int(size/PageSize), size%PageSize, PageSize)
		}
		previousIsFull = size > 0 && size%segmentSize == 0
		files.segments = append(files.segments, segment{name, int(size / PageSize)})
		files.Pages += int(size / PageSize)
	}
}

// checkName refuses a table's other files, which their contents don't always give away.
func checkName(path string) error {
	if otherForkName.MatchString(path) {
		return fmt.Errorf("%s is a free space map, a visibility map or an init fork; "+
			"give the table's main file, without _fsm, _vm or _init", path)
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
// With the last page, it makes sure that no server has changed the table since FindFiles.
func (f *Files) Read(buffer []byte, first int, checker *Checker) error {
	checker.files = f
	checksums := checksumsUnknown
	if f.dir != nil {
		checksums = f.dir.checksums
	}
	err := f.eachPage(buffer, first, func(page Page, block int) error {
		if err := checker.Check(page, block); err != nil {
			return err
		}
		return page.verifyChecksum(block, checksums)
	})
	isLast := first+len(buffer)/PageSize >= f.Pages
	if f.dir != nil && (isLast || err != nil) {
		// A change may be the cause of what looks like damage, so it is named first.
		if changed := f.dir.checkLog(append([]locator{f.dir.table}, f.catalog.inherits...)...); changed != nil {
			return fmt.Errorf("%s: %w", f.segments[0].path, changed)
		}
	}
	return err
}

// eachPage fills buffer with the pages from block first on, as far as there are any, and visits each.
func (f *Files) eachPage(buffer []byte, first int, visit func(page Page, block int) error) error {
	block := first
	segmentStart := 0
	for _, s := range f.segments {
		if pages := min(segmentStart+s.pages-block, len(buffer)/PageSize); pages > 0 {
			if err := readAt(s.path, buffer[:pages*PageSize], int64(block-segmentStart)*PageSize); err != nil {
				return err
			}
			for range pages {
				if err := visit(buffer[:PageSize], block); err != nil {
					return fmt.Errorf("%s: %w", s.path, err)
				}
				buffer = buffer[PageSize:]
				block++
			}
		}
		segmentStart += s.pages
	}
	return nil
}

// readAt fills buffer from a file. If that is a FIFO, it fails and does not wait.
func readAt(path string, buffer []byte, offset int64) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.ReadAt(buffer, offset)
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s is cut short, or shrank while it was being read", path)
	}
	return err
}
