package extsort

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const recordBytes = filePerTuple / 2

func newSort(t *testing.T, path string, rows, runRows int) *Sort {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	s, err := New(rows, testbed.Memory(t, int64(runRows)*MemoryPerTuple), file)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func finish(s *Sort, prefetch bool) error {
	for range s.Steps() {
		if _, err := s.Step(prefetch); err != nil {
			return err
		}
	}
	return nil
}

// sorted returns a finished sort, and the records in its file.
func sorted(t *testing.T, rows, runRows int, prefetch bool) (s *Sort, runs, output [][]byte) {
	t.Helper()
	s = newSort(t, filepath.Join(t.TempDir(), "sort"), rows, runRows)
	if err := errors.Join(finish(s, prefetch), s.Check()); err != nil {
		t.Fatalf("%d rows in runs of %d: %v", rows, runRows, err)
	}
	written, err := os.ReadFile(s.file.Name())
	if err != nil || len(written) != rows*filePerTuple {
		t.Fatalf("%d rows left %d bytes (%v)", rows, len(written), err)
	}
	records := slices.Collect(slices.Chunk(written, recordBytes))
	return s, records[:rows], records[rows:]
}

// key follows the length, the tuple's header and the varlena's.
func key(record []byte) []byte { return record[4+8+1:][:10] }

func byKey(a, b []byte) int { return bytes.Compare(key(a), key(b)) }

func TestSortAgreesWithGo(t *testing.T) {
	for _, c := range []struct{ rows, runRows int }{
		{1, 100}, {100, 100}, {101, 100}, {30_000, 1000}, {2 * stepTuples, stepTuples}, {50_000, stepTuples + 1},
	} {
		for _, prefetch := range []bool{false, true} {
			_, runs, output := sorted(t, c.rows, c.runRows, prefetch)
			for run := range slices.Chunk(runs, c.runRows) {
				if !slices.IsSortedFunc(run, byKey) {
					t.Fatalf("%+v: a run is out of order", c)
				}
			}
			slices.SortFunc(runs, byKey)
			if !slices.EqualFunc(runs, output, bytes.Equal) {
				t.Errorf("%+v, prefetch %v: the output is not the runs in order", c, prefetch)
			}
		}
	}
}

func TestKeysAreLikeGensorts(t *testing.T) {
	_, _, output := sorted(t, 5000, 1000, false)
	for position := range 10 {
		seen := map[byte]bool{}
		for _, record := range output {
			seen[key(record)[position]] = true
		}
		if len(seen) != 95 || !seen[' '] || !seen['~'] {
			t.Errorf("character %d takes %d values", position, len(seen))
		}
	}
}

func TestCheckNoticesDamage(t *testing.T) {
	const rows = 1000
	for want, damage := range map[string]func(output [][]byte){
		"the sort's output is out of order":                     func(o [][]byte) { o[7], o[8] = o[8], o[7] },
		"the sort's output has another checksum than its input": func(o [][]byte) { o[7] = o[8] },
	} {
		s, _, output := sorted(t, rows, 300, false)
		damage(output)
		if _, err := s.file.WriteAt(bytes.Join(output, nil), rows*recordBytes); err != nil {
			t.Fatal(err)
		}
		if err := s.Check(); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFullDiskStopsTheSort(t *testing.T) {
	if err := finish(newSort(t, "/dev/full", 5000, 1000), true); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v", err)
	}
}

func TestTooManyRunsAreRefused(t *testing.T) {
	if _, err := New(1_000_000, testbed.Memory(t, 100*MemoryPerTuple), nil); err == nil {
		t.Error("ten thousand runs fit in the memory of a hundred tuples")
	}
}
