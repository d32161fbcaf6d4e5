package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const sudoUser, stranger = 4242, 4343

func text(s string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, writeErr := io.WriteString(w, s)
		return errors.Join(writeErr, err)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func wantEntries(t *testing.T, folder string, want int) {
	t.Helper()
	if entries, err := os.ReadDir(folder); err != nil || len(entries) != want {
		t.Errorf("%s holds %v (%v), want %d entries", folder, entries, err, want)
	}
}

func link(target, name string, owner int) error {
	return errors.Join(os.Symlink(target, name), os.Lchown(name, owner, owner))
}

func folder(name string, owner int, mode os.FileMode) error {
	return errors.Join(os.Mkdir(name, 0), os.Chown(name, owner, owner), os.Chmod(name, mode))
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, Check("out"), Write("out", text("old", nil)))
	if err := Write("out", text("new", io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the writer's error", err)
	}
	wantContent(t, "out", "old")
	wantEntries(t, ".", 1)
}

func TestReplacedFileIsKept(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, version := range []string{"first", "second", "", "third"} {
		must(t, CheckKeepingOld("out"), WriteKeepingOld("out", text(version, nil)))
	}
	if err := WriteKeepingOld("out", text("unfinished", io.ErrUnexpectedEOF)); err == nil {
		t.Error("the writer's error was lost")
	}
	wantContent(t, "out", "third")
	wantContent(t, "out.old", "second")
	wantEntries(t, ".", 2)

	must(t, os.Remove("out.old"), os.Mkdir("out.old", 0o755))
	if err := CheckKeepingOld("out"); err == nil || !strings.Contains(err.Error(), "out.old, which is a folder") {
		t.Errorf("got %v", err)
	}
}

func TestPrivateFileStaysPrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("out", nil, 0o600), Write("out", text("new", nil)))
	wantContent(t, "out", "new")
	wantEntries(t, ".", 1)
	if info, err := os.Stat("out"); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestCheckNamesWhatCannotBeWritten(t *testing.T) {
	testbed.NeedRoot(t)
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("file", nil, 0o600), os.Symlink("loop", "loop"), syscall.Mknod("disk", syscall.S_IFBLK, 0))
	for path, want := range map[string]string{
		".": "it is a folder", "/": "it is a folder", "": "no such file", "missing/out": "no such file", "missing/": "no such file",
		"file/out": "not a directory", "loop": "too many levels", "disk": "a disk", "/dev/fd/999": "not open for writing",
	} {
		if err := Check(path); err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path+":") || !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%q) = %v, want %q", path, err, want)
		}
	}
}

func TestWhichLinksAreFollowed(t *testing.T) {
	testbed.NeedRoot(t)
	t.Setenv("SUDO_UID", "4242")
	for _, c := range []struct {
		name                          string
		linkOwner, folderOwner, there int
		mode                          os.FileMode
		hardLinked, followed          bool
	}{
		{name: "root's", mode: 0o755, followed: true},
		{name: "root's in a sticky folder", mode: 0o777 | os.ModeSticky, followed: true},
		{name: "root's where anybody can rename it", mode: 0o777},
		{name: "root's in a stranger's folder", folderOwner: stranger, mode: 0o755},
		{name: "root's with a second name", mode: 0o777 | os.ModeSticky, hardLinked: true},
		{name: "a stranger's", linkOwner: stranger, there: stranger, mode: 0o777 | os.ModeSticky},
		{name: "the invoker's to their own folder", linkOwner: sudoUser, folderOwner: sudoUser, there: sudoUser, mode: 0o755, followed: true},
		{name: "the invoker's to root's folder", linkOwner: sudoUser, folderOwner: sudoUser, mode: 0o755},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			must(t, folder("here", c.folderOwner, c.mode), folder("there", c.there, 0o755), os.WriteFile("there/old", []byte("old"), 0o644),
				link("../there/old", "here/file", c.linkOwner), link("../there", "here/folder", c.linkOwner))
			if c.hardLinked {
				must(t, os.Link("here/file", "file"), os.Link("here/folder", "folder"))
			}
			_ = Write("here/file", text("new", nil)) // The link may be followed, replaced or refused.
			_, folderErr := MakeFolder("here/folder/a/b")
			_, scratchErr := ScratchFolder("here/folder", "scratch")
			errs := []error{folderErr, scratchErr, Write("here/folder/new", text("new", nil))}
			if c.followed {
				must(t, errs...)
				wantContent(t, "there/old", "new")
				wantEntries(t, "there", 4)
				return
			}
			for _, err := range errs {
				if err == nil || !strings.Contains(err.Error(), "symbolic link") {
					t.Errorf("got %v, want an error that names the link", err)
				}
			}
			wantContent(t, "there/old", "old")
			wantEntries(t, "there", 1)
		})
	}
}

func TestWhoOwnsANewFile(t *testing.T) {
	testbed.NeedRoot(t)
	t.Chdir(t.TempDir())
	t.Setenv("SUDO_UID", "4242")
	must(t, folder("home", sudoUser, 0o755), folder("tmp", 0, 0o777|os.ModeSticky), folder("srv", 0, 0o755),
		os.WriteFile("home/old", nil, 0o644), os.WriteFile("tmp/old", nil, 0o644), os.WriteFile("srv/old", nil, 0o644))
	// The owner is only asked for, and so nothing is written to the system's folders.
	for path, want := range map[string]bool{
		"home/new": true, "tmp/new": true, "srv/new": true, "home/old": true, "tmp/old": false, "srv/old": false,
		"/etc/new": false, "/usr/bin/new": false, "/bin/new": false, "/var/spool/new": false, "/new": false, "/var/tmp/new": true,
	} {
		p, err := resolve(path)
		must(t, err)
		if owner, err := p.newOwner(); err != nil || (owner != nil) != want {
			t.Errorf("%s goes to %v (%v); want the invoker: %t", path, owner, err, want)
		}
		p.close()
	}
}

func TestUndoRemovesOnlyNewEmptyFolders(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "old"), 0o755))
	undo, err := MakeFolder(dir + "/old/a//b/")
	must(t, err)
	file, err := Scratch(filepath.Join(dir, "old/a/b"))
	must(t, err)
	defer file.Close()
	undo()
	wantEntries(t, filepath.Join(dir, "old"), 0)
}
