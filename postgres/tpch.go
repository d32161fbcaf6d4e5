package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat"

	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// tpchStudy has no tables or queries of its own. They are TPC's, so the user brings them in a kit.
var tpchStudy = study{id: "tpch", title: "Queries derived from TPC-H"}

const tpchQueries = 22

// publishedTPCH holds the milliseconds that each query took without and with a prefetch of the next tuple.
var publishedTPCH = [tpchQueries][2]float64{
	{25999.5, 25793.6}, {1171.0, 1152.0}, {6180.5, 5456.5}, {1167.1, 1107.0}, {4968.3, 4604.8}, {3696.6, 3306.4},
	{5501.4, 4905.6}, {1394.8, 1345.2}, {10861.2, 11159.8}, {4354.3, 4356.4}, {382.5, 386.3}, {3888.6, 3838.0},
	{6905.0, 6622.5}, {3886.1, 3429.8}, {8009.7, 6927.8}, {2406.2, 2363.9}, {14.6, 14.9}, {11735.6, 11453.9},
	{44.9, 44.7}, {262.8, 246.6}, {3014.1, 3027.6}, {176.4, 179.3},
}

// A tpchWorkload times a kit's queries, or the user's own, on the kit's data.
type tpchWorkload struct {
	*queryWorkload
	files map[string][]string // by table
	// views are made with the tables. A query that made its own would write, and need a fresh server for each run.
	views []*script.Script
	// numbers are those of the kit's queries.
	numbers []int
	rows    map[string]int64 // by table
}

func newTPCHWorkload(c *Comparison) (workload, error) {
	switch {
	case c.study.id != tpchStudy.id:
		return nil, errors.New("--kit needs --study tpch")
	case c.Kit == "":
		return nil, errors.New("--study tpch needs --kit FOLDER, with the output of dbgen or tpchgen-cli, and of qgen")
	case c.Rows != 0:
		return nil, errors.New("--rows does not apply to --study tpch, whose size is that of the kit's data")
	case len(c.Pgbench.Mixes) > 0 || len(c.Recovery) > 0:
		return nil, errors.New("--study tpch times queries, and cannot be combined with --pgbench or --recovery")
	}
	return &tpchWorkload{queryWorkload: &queryWorkload{Comparison: c}}, nil
}

func (w *tpchWorkload) readFiles() error {
	k, err := openKit(w.Kit)
	if err != nil {
		return err
	}
	w.files = map[string][]string{}
	for _, t := range kitTables {
		if w.files[t.name], err = k.dataFiles(t.name); err != nil {
			return err
		}
	}
	if len(w.Queries) > 0 {
		return w.readQueries(func(path string) (*script.Script, error) {
			q, err := readQgenQuery(path)
			if err != nil {
				return nil, err
			}
			w.views = append(w.views, q.views)
			return q.timed, nil
		})
	}

	queries, err := k.queries()
	if err != nil {
		return err
	}
	var missing []string
	for number := 1; number <= tpchQueries; number++ {
		q, found := queries[number]
		if !found {
			missing = append(missing, strconv.Itoa(number))
			continue
		}
		if err := q.checkIsNumber(number); err != nil {
			return err
		}
		w.numbers = append(w.numbers, number)
		w.views = append(w.views, q.views)
		w.queries = append(w.queries, query{Script: q.timed, name: kitQueryName(number)})
	}
	if missing != nil {
		w.session.Warn(fmt.Sprintf("the kit has %d of the %d queries; it lacks %s",
			len(queries), tpchQueries, strings.Join(missing, ", ")))
	}
	return nil
}

func kitQueryName(number int) string { return "q" + strconv.Itoa(number) }

func (w *tpchWorkload) load(_ context.Context, server *cluster.Server) error {
	w.rows = map[string]int64{}
	return withConn(server, func(conn *cluster.Conn) error {
		for _, t := range kitTables {
			if err := w.loadTable(conn, t); err != nil {
				return err
			}
		}
		for _, views := range w.views {
			if err := conn.Run(views); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *tpchWorkload) loadTable(conn *cluster.Conn, t kitTable) error {
	if err := conn.Exec(t.createSQL()); err != nil {
		return err
	}
	for _, path := range w.files[t.name] {
		rows, err := t.copyFile(conn, path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		w.rows[t.name] += rows
	}
	if w.rows[t.name] == 0 {
		w.session.Warn("the kit's table " + t.name + " has no rows, so the queries on it have nothing to do")
	}
	if err := conn.Exec(t.finishSQL()...); err != nil {
		return fmt.Errorf("the kit's table %s: %w", t.name, err)
	}
	return nil
}

func (w *tpchWorkload) conclude(study *results.Study) {
	var sizes []string
	for _, t := range kitTables {
		sizes = append(sizes, t.name+" "+humanize.Comma(w.rows[t.name]))
	}
	study.Notes = append(study.Notes, "Rows: "+strings.Join(sizes, ", ")+". "+
		"The tables have primary and foreign keys with indexes, and are frozen and analysed.")
	w.queryWorkload.conclude(study)

	finding := "These results are derived from TPC-H, and are not comparable to published TPC-H results."
	if len(w.numbers) > 0 && len(w.arms) > 1 {
		w.addPublished(w.session.Run.Rows)
		study.Published = `the pgsql-hackers thread "Prefetch the next tuple's memory during seqscans", ` +
			"at scale factor 5, without and with its patch. Its " + allQueries + " is computed from its times."
		finding += " The published changes are those of a patch that prefetches the next tuple, at scale factor 5."
	}
	study.Findings = append(study.Findings, finding)
}

// addPublished gives the first arm the thread's times without its patch, and the second arm those with it.
func (w *tpchWorkload) addPublished(rows []results.Row) {
	for side, a := range w.arms[:2] {
		times := map[string]float64{}
		var all []float64
		for _, number := range w.numbers {
			times[kitQueryName(number)] = publishedTPCH[number-1][side]
			all = append(all, publishedTPCH[number-1][side])
		}
		times[allQueries] = math.Round(10*stat.GeometricMean(all, nil)) / 10
		for i, row := range rows {
			if row.Arm == a.name && !row.Skipped {
				rows[i].Published = map[string]results.Figure{results.Time: {Value: times[row.Params[queryParam]], Unit: "ms"}}
			}
		}
	}
}
