package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
)

// maxKitDepth reaches data/lineitem/lineitem.1.tbl.
const maxKitDepth = 3

// A kit is a folder of the generators' output. It may be dbgen's own folder, with much else in it.
type kit struct {
	folder string
	// levels lists the files by their depth, each level in natural order. What lies higher up wins.
	levels [][]string
}

func openKit(folder string) (*kit, error) {
	if _, err := os.ReadDir(folder); err != nil {
		return nil, fmt.Errorf("--kit: %w", err)
	}
	k := &kit{folder: folder}
	for depth := range maxKitDepth {
		names, err := fs.Glob(os.DirFS(folder), strings.Repeat("[^.]*/", depth)+"[^.]*")
		if err != nil {
			return nil, err
		}
		var files []string
		for _, name := range slices.SortedFunc(slices.Values(names), render.CompareNatural) {
			path := filepath.Join(folder, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
		k.levels = append(k.levels, files)
	}
	return k, nil
}

// dataFiles returns a table's one file, or its chunks: TABLE.tbl.N from dbgen, or TABLE.N.tbl from tpchgen-cli.
func (k *kit) dataFiles(table string) ([]string, error) {
	dataFile := regexp.MustCompile(`(?i)^` + table + `(?:\.(\d+))?\.(?:tbl|csv)(?:\.(\d+))?$`)
	// chunk is 0 for a whole table.
	chunk := func(path string) int {
		match := dataFile.FindStringSubmatch(filepath.Base(path))
		number, _ := strconv.Atoi(match[1] + match[2])
		return number
	}
	for _, level := range k.levels {
		files := slices.DeleteFunc(slices.Clone(level), func(path string) bool {
			return !dataFile.MatchString(filepath.Base(path))
		})
		if len(files) == 0 {
			continue
		}
		slices.SortStableFunc(files, func(a, b string) int { return chunk(a) - chunk(b) })
		for i, path := range files {
			switch {
			case i > 0 && (chunk(files[i-1]) == 0 || chunk(files[i-1]) == chunk(path)):
				return nil, fmt.Errorf("both %s and %s hold table %s; keep one in the kit", files[i-1], path, table)
			case chunk(path) > i+1:
				return nil, fmt.Errorf("the kit has %s but not chunk %d of table %s; generate every chunk", path, i+1, table)
			}
		}
		return files, nil
	}
	return nil, fmt.Errorf("%s has no %s.tbl or %[2]s.csv; generate the data into it with dbgen or tpchgen-cli",
		k.folder, table)
}

// numberedQuery matches names such as 7.sql, q07.sql and query_7.sql.
var numberedQuery = regexp.MustCompile(`(?i)^(?:tpch)?[-_]?(?:q|query)?[-_]?0*([1-9]|1\d|2[0-2])\.sql$`)

// queries returns the kit's queries by number: from a file for each, or else from one file of all.
func (k *kit) queries() (map[int]*qgenQuery, error) {
	for _, level := range k.levels {
		if queries, err := numberedQueries(level); err != nil || len(queries) > 0 {
			return queries, err
		}
	}
	var rejected []error
	for _, level := range k.levels {
		var queries map[int]*qgenQuery
		for _, path := range level {
			if !strings.EqualFold(filepath.Ext(path), ".sql") {
				continue
			}
			found, err := readQgenStream(path)
			switch {
			case errors.Is(err, errTemplate):
			case err != nil:
				rejected = append(rejected, err)
			case queries != nil:
				return nil, fmt.Errorf("both %s and %s hold the queries; keep one in the kit", queries[1].timed.Name, path)
			default:
				queries = found
			}
		}
		if queries != nil {
			return queries, nil
		}
	}
	const maxReasons = 3
	none := fmt.Errorf("%s has no queries, or only their templates; "+
		"save qgen's output in it as one .sql file, or as 1.sql to %d.sql", k.folder, tpchQueries)
	return nil, errors.Join(none, errors.Join(rejected[:min(len(rejected), maxReasons)]...))
}

// numberedQueries reads those of some files that are named after a query's number, unless they are templates.
func numberedQueries(paths []string) (map[int]*qgenQuery, error) {
	queries := map[int]*qgenQuery{}
	for _, path := range paths {
		match := numberedQuery.FindStringSubmatch(filepath.Base(path))
		if match == nil {
			continue
		}
		number, _ := strconv.Atoi(match[1])
		q, err := readQgenQuery(path)
		switch {
		case errors.Is(err, errTemplate):
		case err != nil:
			return nil, err
		case queries[number] != nil:
			return nil, fmt.Errorf("both %s and %s hold query %d; keep one in the kit", queries[number].timed.Name, path, number)
		default:
			queries[number] = q
		}
	}
	return queries, nil
}
