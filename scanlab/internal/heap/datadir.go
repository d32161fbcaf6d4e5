package heap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// A locator is the numbers by which the server knows a table's file.
type locator struct{ tablespace, database, file uint32 }

const (
	defaultTablespace = 1663
	globalTablespace  = 1664
)

// A dataDir is the data directory around a table's file.
type dataDir struct {
	root  string
	table locator
	control
}

var (
	// tablePath matches the root, followed by what pg_relation_filepath returns.
	tablePath = regexp.MustCompile(`^(.*/)(?:global|(?:base|pg_tblspc/(\d+)/PG_[^/]+)/(\d+))/(t\d+_)?(\d+)$`)
	// tablespacePath matches a file in a tablespace's own folder, from which no link leads back.
	tablespacePath = regexp.MustCompile(`/PG_\d+_\d+/\d+/\d+$`)
)

// findDataDir returns nil for a file that is in none. It refuses a table whose file can't be known to be current.
func findDataDir(path string) (*dataDir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{absolute, resolved} {
		m := tablePath.FindStringSubmatch(name)
		if m == nil || !exists(m[1]+"global/pg_control") {
			continue
		}
		if m[4] != "" {
			return nil, errors.New("the table is temporary, so its pages may be only in its session's memory")
		}
		d := &dataDir{root: m[1], table: parseLocator(m[2], m[3], m[5])}
		if d.control, err = readControl(d.root + "global/pg_control"); err != nil {
			return nil, err
		}
		return d, d.checkState(name)
	}
	if tablespacePath.MatchString(resolved) {
		return nil, errors.New("the file is in a tablespace; " +
			"name it through the data directory's pg_tblspc, as pg_relation_filepath('TABLE') does")
	}
	return nil, nil
}

func parseOID(digits string) uint32 {
	oid, _ := strconv.ParseUint(digits, 10, 32) // A number that is no OID matches nothing.
	return uint32(oid)
}

// parseLocator takes the numbers in a path. Only the last is always there.
func parseLocator(tablespace, database, file string) locator {
	switch {
	case database == "":
		return locator{globalTablespace, 0, parseOID(file)}
	case tablespace == "":
		return locator{defaultTablespace, parseOID(database), parseOID(file)}
	}
	return locator{parseOID(tablespace), parseOID(database), parseOID(file)}
}

func (d *dataDir) checkState(path string) error {
	// After a promotion, the log goes on in the next timeline before pg_control says so.
	promoted := exists(fmt.Sprintf("%spg_wal/%08X.history", d.root, d.timeline+1))
	switch {
	case d.state == shutDown:
		return nil
	case d.state != inProduction || promoted || exists(d.root+"backup_label"):
		return errors.New("the cluster is a standby, a backup or in recovery, so its files may lag behind its log; " +
			"read those of a primary after a CHECKPOINT")
	case exists(path + "_init"):
		return errors.New("the table is unlogged, so only a clean shutdown is sure to write its pages; " +
			"stop the server, or run ALTER TABLE ... SET LOGGED")
	}
	return d.checkLog(d.table)
}

// control is what we need of pg_control.
type control struct {
	state          uint32
	catalogVersion uint32
	// redo is the place in the write-ahead log before which all changes are in the files.
	redo                        uint64
	timeline                    uint32
	logPageSize, logSegmentSize uint64
	checksums                   checksumState
}

// Values of control.state.
const (
	shutDown     = 1
	inProduction = 6
)

func readControl(path string) (control, error) {
	data := make([]byte, 512)
	if err := readAt(path, data, 0); err != nil {
		return control{}, err
	}
	// The later fields move from version to version. They are found by their
	// neighbours: the chunk sizes of TOAST and large objects, which follow from the page size.
	chunkSizes := bytes.LastIndex(data, le.AppendUint32(le.AppendUint32(nil, 1996), PageSize/4))
	if le.Uint32(data[8:]) >= 1200 && chunkSizes >= 64 && chunkSizes <= len(data)-16 {
		c := control{
			catalogVersion: le.Uint32(data[12:]),
			state:          le.Uint32(data[16:]),
			redo:           le.Uint64(data[40:]),
			timeline:       le.Uint32(data[48:]),
			logPageSize:    uint64(le.Uint32(data[chunkSizes-16:])),
			logSegmentSize: uint64(le.Uint32(data[chunkSizes-12:])),
			checksums:      map[uint32]checksumState{0: checksumsOff, 1: checksumsOn}[le.Uint32(data[chunkSizes+12:])],
		}
		soundPages := bits.OnesCount64(c.logPageSize) == 1 && c.logPageSize >= 1<<10 && c.logPageSize <= 64<<10
		if soundPages && bits.OnesCount64(c.logSegmentSize) == 1 && c.logSegmentSize >= 1<<20 {
			return c, nil
		}
	}
	return control{}, fmt.Errorf("%s is not that of PostgreSQL 12 or later with 8 KiB pages; "+
		"stop the server, and read a copy of the table's files", path)
}

// checkLog refuses if the write-ahead log mentions one of the files after the checkpoint in pg_control.
// A record that changes a page spells out its locator, so a search finds it without decoding any record.
func (d *dataDir) checkLog(files ...locator) error {
	if d.state == shutDown {
		return nil
	}
	const locatorSize = 12
	var patterns [][]byte
	for _, l := range files {
		pattern, _ := binary.Append(nil, le, l) // It fails only for a type of no fixed size.
		patterns = append(patterns, pattern)
	}
	var window []byte
	page := make([]byte, d.logPageSize)
	for start := d.redo - d.redo%d.logPageSize; ; start += d.logPageSize {
		records, err := d.readLogPage(page, start)
		switch {
		case err != nil:
			return err
		case records == nil && start <= d.redo:
			return errors.New("pg_wal no longer has the log since the checkpoint, which shows whether the table has changed; " +
				"run CHECKPOINT and try again")
		case records == nil && start%d.logSegmentSize == 0:
			return nil
		case records == nil:
			// After a switch, the log leaves the rest of a segment empty and goes on in the next.
			start += d.logSegmentSize - start%d.logSegmentSize - d.logPageSize
		}
		// A locator may straddle two pages.
		window = append(window[max(len(window)-locatorSize, 0):], records...)
		for _, pattern := range patterns {
			if bytes.Contains(window, pattern) {
				return errors.New("the server has changed the table, or the list of child tables, since its last checkpoint; " +
					"run VACUUM on the table, then CHECKPOINT")
			}
		}
	}
}

// readLogPage returns the records from redo onward in the page at start, or nil if it is unwritten.
func (d *dataDir) readLogPage(page []byte, start uint64) ([]byte, error) {
	path := fmt.Sprintf("%spg_wal/%08X%08X%08X", d.root, d.timeline, start>>32, start%(1<<32)/d.logSegmentSize)
	err := readAt(path, page, int64(start%d.logSegmentSize))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	// A page holds its own address. One that has not been written yet has zeros, or an older address.
	if err != nil || le.Uint64(page[8:]) != start {
		return nil, err
	}
	header := uint64(24)
	if start%d.logSegmentSize == 0 {
		header = 40
	}
	return page[max(start+header, d.redo)-start:], nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
