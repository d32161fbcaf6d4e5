package heap

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// writeSegments makes sparse files of these sizes, each that has room ending in a sample page.
func writeSegments(t *testing.T, sizes map[string]int64) (dir string) {
	dir = t.TempDir()
	for name, size := range sizes {
		file, err := os.Create(filepath.Join(dir, name))
		if err == nil {
			err = file.Truncate(size)
		}
		if err == nil && size >= PageSize {
			_, err = file.WriteAt(samplePage(t), size-PageSize)
		}
		if err != nil {
			t.Fatal(err)
		}
		file.Close()
	}
	return dir
}

func TestReadCrossesSegments(t *testing.T) {
	const full = segmentSize / PageSize
	dir := writeSegments(t, map[string]int64{"16384": segmentSize, "16384.1": segmentSize, "16384.2": 2 * PageSize, "16384.3": 0})
	files, err := FindFiles(filepath.Join(dir, "16384"))
	if err != nil || files.Pages != 2*full+2 {
		t.Fatalf("got %+v, %v", files, err)
	}
	checker := NewChecker(columns(t, sampleDDL))
	if err := files.Read(make([]byte, 8*PageSize), 2*full-2, checker); err != nil || checker.Visible != 6 {
		t.Errorf("got %+v, %v", checker.Contents, err)
	}
	wantError(t, files.Read(make([]byte, 8*PageSize), 2*full, NewChecker(nil)), "16384.2: page 262145, item 1")

	if err := os.Truncate(filepath.Join(dir, "16384.2"), 0); err != nil {
		t.Fatal(err)
	}
	wantError(t, files.Read(make([]byte, PageSize), 2*full, checker), "shrank")
}

func TestAFIFOIsNeverWaitedFor(t *testing.T) {
	path := filepath.Join(writeSegments(t, map[string]int64{"t": segmentSize}), "t")
	files, err := FindFiles(path)
	if err := errors.Join(err, syscall.Mkfifo(path+".1", 0o600)); err != nil {
		t.Fatal(err)
	}
	_, err = FindFiles(path)
	wantError(t, err, "t.1 is not a regular file")

	if err := os.Rename(path+".1", path); err != nil {
		t.Fatal(err)
	}
	wantError(t, files.Read(make([]byte, PageSize), 0, NewChecker(nil)), "illegal seek")
}

func TestFindFilesRefuses(t *testing.T) {
	for _, c := range []struct {
		sizes      map[string]int64
		name, want string
	}{
		{nil, "t", "no such file"},
		{nil, ".", "not a regular file"},
		{map[string]int64{"t": PageSize + 100}, "t", "page 1 has only 100 of its 8192 bytes"},
		{map[string]int64{"t": PageSize, "t.1": PageSize}, "t", "short of 1 GB"},
		{map[string]int64{"t": segmentSize, "t.2": PageSize}, "t", "t.1 is missing"},
		{map[string]int64{"t": segmentSize, "t.1": PageSize}, "t.1", "only a later segment"},
		{map[string]int64{"16384_vm": PageSize}, "16384_vm", "visibility map"},
	} {
		_, err := FindFiles(filepath.Join(writeSegments(t, c.sizes), c.name))
		wantError(t, err, c.want)
	}
}
