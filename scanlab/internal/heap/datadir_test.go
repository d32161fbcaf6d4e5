package heap

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// The tests of package scanlab read real data directories. These make the ones that a server seldom does.

const sampleRedo = 1<<32 + 1000

func sampleControl() []byte {
	data := make([]byte, 512)
	for offset, value := range map[int]uint32{
		8: 1300, 16: inProduction, 40: sampleRedo % (1 << 32), 44: sampleRedo >> 32, 48: 1,
		224: PageSize, 228: 16 << 20, 240: 1996, 244: 2048,
	} {
		le.PutUint32(data[offset:], value)
	}
	return data
}

// sampleLog is two written pages and an unwritten one.
func sampleLog() []byte {
	log := make([]byte, 3*PageSize)
	le.PutUint64(log[8:], 1<<32)
	le.PutUint64(log[PageSize+8:], 1<<32+PageSize)
	return log
}

// sampleMap puts pg_class in file 1.
var sampleMap = append(le.AppendUint32(le.AppendUint32(make([]byte, 8), pgClass), 1), make([]byte, 496)...)

// writeDataDir returns the path of an empty table.
func writeDataDir(t *testing.T, control, log, classes []byte) string {
	root := t.TempDir()
	for name, data := range map[string][]byte{
		"global/pg_control": control, "pg_wal/000000010000000100000000": log,
		"global/pg_filenode.map": sampleMap, "base/5/pg_filenode.map": sampleMap,
		"base/5/1": classes, "base/5/16384": nil,
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(root, "base/5/16384")
}

func TestLogIsSearchedFromRedoToItsEnd(t *testing.T) {
	mention, _ := binary.Append(nil, le, locator{defaultTablespace, 5, 16384})
	for offset, want := range map[int]bool{988: false, 1000: true, PageSize - 5: true, 2*PageSize + 100: false} {
		log := sampleLog()
		pageEnd := offset - offset%PageSize + PageSize
		if n := copy(log[offset:pageEnd], mention); n < len(mention) {
			copy(log[pageEnd+24:], mention[n:]) // after the next page's header
		}
		_, err := FindFiles(writeDataDir(t, sampleControl(), log, nil))
		if want {
			wantError(t, err, "since its last checkpoint")
		} else if err != nil {
			t.Errorf("at %d: %v", offset, err)
		}
	}
}

func TestUnreadableDataDirIsRefused(t *testing.T) {
	standby := sampleControl()
	standby[16] = 5
	for want, path := range map[string]string{
		"a standby":              writeDataDir(t, standby, sampleLog(), nil),
		"PostgreSQL 12 or later": writeDataDir(t, make([]byte, 512), sampleLog(), nil),
		"no longer has the log":  writeDataDir(t, sampleControl(), make([]byte, PageSize), nil),
		"its database's catalog": writeDataDir(t, sampleControl(), sampleLog(), []byte("junk")),
	} {
		_, err := FindFiles(path)
		wantError(t, err, want)
	}
}

func FuzzDataDir(f *testing.F) {
	classes := NewPage(true)
	classes.Add(append(Form(Header{Xmin: 2}, nil, nil), make([]byte, 100)...), 0)
	f.Add(sampleControl(), sampleLog(), []byte(classes))
	f.Fuzz(func(t *testing.T, control, log, classes []byte) {
		if files, err := FindFiles(writeDataDir(t, control, log, classes)); err == nil && files.dir == nil {
			t.Error("the data directory was taken for none")
		}
	})
}
