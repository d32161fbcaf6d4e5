package heap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// catalog is what the system catalogs say of a table, as of the last checkpoint.
// A row counts unless its hint bits show it to be dead, which errs towards refusing.
type catalog struct {
	hasChildren, hasDroppedColumns bool
	// hasNondeterministic is about the database's collations, whether or not the table uses them.
	hasNondeterministic bool
	// encoding is empty if the database was not found.
	encoding string
	// inherits is where pg_inherits is, to notice a child table that is newer than the checkpoint.
	inherits []locator
}

// The OIDs of catalogs.
const (
	pgAttribute = 1249
	pgClass     = 1259
	pgDatabase  = 1262
	pgInherits  = 2611
	pgCollation = 3456
)

// Offsets of columns in the catalogs' rows, which have not moved since PostgreSQL 12.
const (
	rowOID              = 0 // also attrelid
	inhparent           = 4
	atttypid            = 68
	databaseEncoding    = 72
	collisdeterministic = 77
	relfilenode         = 88
)

// A catalogReader reads the catalogs in one folder. After an error it does nothing.
type catalogReader struct {
	folder string
	// files has the file numbers of each catalog. It has several where pg_class's hint bits leave that open.
	files map[uint32][]uint32
	err   error
}

func (d *dataDir) readCatalog() (c catalog, err error) {
	if d.table.tablespace == globalTablespace {
		return c, nil
	}
	// The catalogs are in the database's default tablespace, which need not be the table's.
	folder, tablespace := fmt.Sprint("base/", d.table.database), uint32(defaultTablespace)
	pattern := fmt.Sprintf("pg_tblspc/*/PG_*_%d/%d/pg_filenode.map", d.catalogVersion, d.table.database)
	if maps, _ := fs.Glob(os.DirFS(d.root), pattern); len(maps) > 0 {
		folder = path.Dir(maps[0])
		tablespace = parseOID(strings.Split(folder, "/")[1])
	}
	local := newCatalogReader(d.root + folder)

	var table []uint32 // its OID
	local.eachRow(pgClass, relfilenode+4, func(row []byte) {
		oid, file := le.Uint32(row[rowOID:]), le.Uint32(row[relfilenode:])
		if file == d.table.file {
			table = append(table, oid)
		}
		if oid == pgInherits || oid == pgCollation {
			local.files[oid] = append(local.files[oid], file)
		}
	})
	local.eachRow(pgInherits, inhparent+4, func(row []byte) {
		if slices.Contains(table, le.Uint32(row[inhparent:])) {
			c.hasChildren = true
		}
	})
	local.eachRow(pgAttribute, atttypid+4, func(row []byte) {
		if slices.Contains(table, le.Uint32(row[rowOID:])) && le.Uint32(row[atttypid:]) == 0 {
			c.hasDroppedColumns = true
		}
	})
	local.eachRow(pgCollation, collisdeterministic+1, func(row []byte) {
		if row[collisdeterministic] == 0 {
			c.hasNondeterministic = true
		}
	})
	for _, file := range local.files[pgInherits] {
		c.inherits = append(c.inherits, locator{tablespace, d.table.database, file})
	}

	global := newCatalogReader(d.root + "global")
	global.eachRow(pgDatabase, databaseEncoding+4, func(row []byte) {
		if le.Uint32(row[rowOID:]) == d.table.database {
			c.encoding = encodingName(le.Uint32(row[databaseEncoding:]))
		}
	})
	return c, errors.Join(local.err, global.err)
}

// encodingName names the encodings in which the server compares a client's UTF-8 unchanged.
func encodingName(number uint32) string {
	switch number {
	case 0:
		return "SQL_ASCII"
	case 6:
		return "UTF8"
	}
	return "another"
}

// newCatalogReader starts from pg_filenode.map, which has the file numbers of the catalogs that pg_class lacks.
func newCatalogReader(folder string) *catalogReader {
	r := &catalogReader{folder: folder, files: map[uint32][]uint32{}}
	data := make([]byte, 512)
	r.err = readAt(folder+"/pg_filenode.map", data, 0)
	const header, pairSize = 8, 8
	for pair := range slices.Chunk(data[header:], pairSize) {
		r.files[le.Uint32(pair)] = []uint32{le.Uint32(pair[4:])}
	}
	return r
}

// eachRow visits the data of a catalog's rows that may be live, if it has at least that length.
func (r *catalogReader) eachRow(oid uint32, length int, visit func(row []byte)) {
	visitPage := func(page Page, block int) error {
		if err := page.checkHeader(); err != nil {
			return fmt.Errorf("page %d: %w", block, err)
		}
		var used occupancy
		for item := 1; item <= page.Items(); item++ {
			t, err := page.tuple(item, &used)
			if err != nil {
				return fmt.Errorf("page %d, item %d: %w", block, item, err)
			}
			if t != nil && t.visibility() != Invisible && len(t.data()) >= length {
				visit(t.data())
			}
		}
		return nil
	}
	buffer := make([]byte, 32*PageSize)
	for _, number := range r.files[oid] {
		name := fmt.Sprint(r.folder, "/", number)
		if r.err != nil || len(r.files[oid]) > 1 && !exists(name) {
			continue
		}
		var files *Files
		files, r.err = findSegments(name)
		for first := 0; r.err == nil && first < files.Pages; first += len(buffer) / PageSize {
			r.err = files.eachPage(buffer, first, visitPage)
		}
	}
}
