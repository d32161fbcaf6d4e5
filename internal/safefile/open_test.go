package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestOnlyPlainFilesWithinTheFolderOpen(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "in")
	if err := errors.Join(
		os.Mkdir(dir, 0o755),
		os.WriteFile(outside+"/secret", []byte("text"), 0o644),
		os.WriteFile(dir+"/plain", []byte("text"), 0o644),
		os.Symlink("plain", dir+"/near"),
		os.Symlink("../secret", dir+"/far"),
		unix.Mkfifo(dir+"/pipe", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	for name, opens := range map[string]bool{
		"plain": true, "./plain": true, "near": true,
		"far": false, "../secret": false, outside + "/secret": false, "pipe": false, ".": false, "gone": false,
	} {
		file, err := Within(dir, name)
		if err == nil {
			file.Close()
		}
		if (err == nil) != opens || errors.Is(err, fs.ErrNotExist) != (name == "gone") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOpenRefusesAllButRegularFiles(t *testing.T) {
	testbed.NeedRoot(t) // to make a device
	outside := t.TempDir()
	root := filepath.Join(outside, "root")
	in := func(name string) string { return filepath.Join(root, name) }
	must(t, os.Mkdir(root, 0o755))
	must(t, os.WriteFile(filepath.Join(outside, "file"), []byte("text"), 0o644))
	must(t, os.Symlink("../file", in("link")))
	must(t, unix.Mkfifo(in("fifo"), 0o644))
	must(t, os.Symlink("/fifo", in("link-to-fifo")))
	// No driver has this number, and nothing listens, so opening either would give another error.
	must(t, unix.Mknod(in("device"), unix.S_IFCHR|0o644, int(unix.Mkdev(4095, 0))))
	must(t, unix.Mknod(in("socket"), unix.S_IFSOCK|0o644, 0))
	must(t, os.WriteFile(in("empty"), nil, 0o644))
	folder, err := os.Open(root)
	must(t, err)
	defer folder.Close()

	for path, want := range map[string]string{
		"/../file":      "no such file",
		"/link":         "no such file",
		"/fifo":         "not a regular file",
		"/link-to-fifo": "not a regular file",
		"/device":       "not a regular file",
		"/socket":       "not a regular file",
		"/":             "not a regular file",
		"/empty":        "empty",
	} {
		if _, err := Open(folder, path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got error %v, want %q", path, err, want)
		}
	}
}

func TestOpenRefusesTheKernelsFiles(t *testing.T) {
	for _, path := range []string{"/proc/self/status", "/sys/devices/system/cpu/online"} {
		if _, err := Open(nil, path); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: got error %v", path, err)
		}
	}
}
