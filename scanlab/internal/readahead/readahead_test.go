package readahead

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
	"github.com/cacheprof/cacheprof/test/testbed"
)

// diskFile is in /var/tmp, which unlike /tmp has to outlast a reboot.
func diskFile(t *testing.T) *os.File {
	t.Helper()
	file, err := os.CreateTemp("/var/tmp", "readahead")
	must(t, err)
	must(t, os.Remove(file.Name()))
	t.Cleanup(func() { file.Close() })
	return file
}

func newTable(t *testing.T, rows int) *Table {
	t.Helper()
	wide, err := workload.Table{Name: "wide", Rows: rows}.Open()
	must(t, err)
	built, err := Build(diskFile(t), wide, testbed.Memory(t, Bytes(rows)))
	must(t, err)
	return built
}

func newScan(t *testing.T, table *Table, reader string) *Scan {
	t.Helper()
	scan, err := table.NewScan(reader)
	must(t, err)
	return scan
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachStateIsWhatItSays(t *testing.T) {
	const rows = 15 + 40*16
	table := newTable(t, rows)
	for _, state := range []experiment.Cache{experiment.Cold, experiment.Warm, experiment.Hot} {
		for reader := range readers {
			must(t, table.Prepare(state))
			cached, pages, err := residency(table.file)
			if err != nil || state == experiment.Cold && cached > 0 || state == experiment.Warm && cached < pages {
				t.Errorf("%s: %d of %d pages are cached (%v)", state, cached, pages, err)
			}

			// A stream reads 1, 2, 4 and 8 blocks, and from then on 16 at a time.
			want := Totals{Rows: rows, Misses: rows, Reads: 4 + 40}
			if state == experiment.Hot {
				want = Totals{Rows: rows, Hits: rows}
			} else if reader == "block" {
				want.Reads = rows
			}
			scan := newScan(t, table, reader)
			must(t, scan.Run(0, rows))
			if got := scan.Totals(); got != want {
				t.Errorf("%s, reader %s: got %+v, want %+v", state, reader, got, want)
			}
		}
	}
}

func TestDistanceFallsBackOnHits(t *testing.T) {
	table := newTable(t, 200)
	scan := newScan(t, table, "stream+fast")
	for _, want := range []int{16, 1} {
		must(t, scan.Run(0, 200))
		if got := int(scan.reader.distance); got != want {
			t.Errorf("the distance is %d, want %d", got, want)
		}
	}
}

// Random ranges over a pool that is too small mix hits, misses and evictions.
func TestEveryBlockGetsItsOwnPage(t *testing.T) {
	const rows, buffers = 120, 48
	table := newTable(t, rows)
	table.pool.table.blocks = buffers
	memory := unsafe.Slice((*byte)(table.pool.table.buffers), buffers*heap.PageSize)
	onDisk := make([]byte, heap.PageSize)
	random := rand.New(rand.NewPCG(1, 2))
	for reader := range readers {
		must(t, table.Prepare(experiment.Warm))
		scan, want := newScan(t, table, reader), int64(0)
		for range 200 {
			table.pool.use_ring = random.IntN(4) == 0
			first := random.IntN(rows)
			end := min(rows, first+random.IntN(40))
			must(t, scan.Run(first, end))
			want += int64(end - first)
			for buffer, descriptor := range unsafe.Slice(table.pool.table.descriptors, buffers) {
				_, err := table.file.ReadAt(onDisk, int64(descriptor.block)*heap.PageSize)
				must(t, err)
				if page := memory[buffer*heap.PageSize:][:heap.PageSize]; descriptor.pins != 0 || descriptor.state != 0 && string(page) != string(onDisk) {
					t.Fatalf("reader %s left buffer %d pinned, or without the page of %+v", reader, buffer, descriptor)
				}
			}
		}
		if got := scan.Totals(); got.Rows != want || got.Hits+got.Misses != want || got.Hits == 0 || got.Misses == 0 {
			t.Errorf("reader %s: got %+v for %d rows", reader, got, want)
		}
	}
}

func TestShortFileIsAnError(t *testing.T) {
	for reader := range readers {
		table := newTable(t, 50)
		must(t, table.file.Truncate(20*heap.PageSize+100))
		if err := newScan(t, table, reader).Run(0, 50); !errors.Is(err, syscall.ENODATA) {
			t.Errorf("reader %s: got %v", reader, err)
		}
	}
}

func TestOnlyAFileOnDiskCanBeCold(t *testing.T) {
	must(t, checkCold(diskFile(t)))

	descriptor, err := unix.MemfdCreate("table", 0)
	must(t, err)
	inMemory := os.NewFile(uintptr(descriptor), "table")
	defer inMemory.Close()
	if err := checkCold(inMemory); err == nil || !strings.Contains(err.Error(), "won't leave the page cache") {
		t.Errorf("got %v", err)
	}
}
