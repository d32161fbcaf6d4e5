package safefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestOnlyPlainFilesWithinTheFolderOpen(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "in")
	if err := errors.Join(
		os.Mkdir(dir, 0o755),
		os.WriteFile(outside+"/secret", nil, 0o644),
		os.WriteFile(dir+"/plain", nil, 0o644),
		os.Symlink("plain", dir+"/near"),
		os.Symlink("../secret", dir+"/far"),
		syscall.Mkfifo(dir+"/pipe", 0o644),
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
