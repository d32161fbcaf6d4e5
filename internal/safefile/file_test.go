package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func create(t *testing.T, contents []byte, size int64) (*File, string) {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, contents, 0o644))
	must(t, os.Truncate(path, size))
	file, err := Open(nil, path)
	must(t, err)
	t.Cleanup(file.Close)
	return file, path
}

func TestHolesEarnNoAllowance(t *testing.T) {
	file, _ := create(t, []byte("text"), 1<<40)
	if file.Range(0, 1<<20, 1<<20) == nil || file.Refusal() != nil {
		t.Fatalf("a modest table was refused: %v", file.Refusal())
	}
	granted := 0
	for range 100 {
		if file.Range(0, 10<<20, 0) != nil {
			granted++
		}
	}
	if granted != 3 || !errors.Is(file.Refusal(), errTooLarge) {
		t.Errorf("%d tables of 10 MiB were granted, then %v", granted, file.Refusal())
	}
	if string(file.Bytes(0, 4)) != "text" {
		t.Error("a small read was refused")
	}
}

func TestExpansionFollowsTheSize(t *testing.T) {
	file := FromBytes(make([]byte, 4<<20))
	if file.Range(0, 1<<20, 400<<20) != nil || file.Range(0, 4<<20, 60<<20) == nil || file.Range(1, 4<<20, 0) != nil {
		t.Error("4 MiB may expand 15 times but not 100, and has no further byte")
	}
}

func TestRewrittenFileIsReadFromItsSnapshotOrNotAtAll(t *testing.T) {
	plain, path := create(t, []byte("old"), 3)
	kept, err := Open(nil, path)
	must(t, err)
	defer kept.Close()
	must(t, kept.Snapshot())
	must(t, os.WriteFile(path, []byte("newer"), 0o644))

	if got := plain.Bytes(0, 3); got != nil || !errors.Is(plain.Refusal(), errRewritten) {
		t.Errorf("read %q, %v", got, plain.Refusal())
	}
	if got := kept.Bytes(0, 3); string(got) != "old" || !kept.Rewritten() {
		t.Errorf("the snapshot has %q", got)
	}
}
