package outfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func text(s string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, writeErr := io.WriteString(w, s)
		return errors.Join(writeErr, err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	if err := errors.Join(Check(path), Write(path, text("old", nil))); err != nil {
		t.Fatal(err)
	}
	if err := Write(path, text("new", io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the writer's error", err)
	}
	wantContent(t, path, "old")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("temporary files remain: %v", entries)
	}
}

func TestSymlinkIsNotFollowed(t *testing.T) {
	victim, link := filepath.Join(t.TempDir(), "victim"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(Write(victim, text("kept", nil)), os.Symlink(victim, link), Write(link, text("new", nil))); err != nil {
		t.Fatal(err)
	}
	wantContent(t, victim, "kept")
	wantContent(t, link, "new")
}

func TestCheckNamesWhatCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	fifo := filepath.Join(dir, "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{dir, fifo, filepath.Join(dir, "missing", "out")} {
		if err := Check(path); err == nil || !strings.Contains(err.Error(), "cannot write "+path+":") {
			t.Errorf("Check(%s) = %v", path, err)
		}
	}
}
