//go:build stress

package stress

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

const scanArguments = `--columns 'a int8 not null, b bigint, c int8' 'select count(*), sum(c) from large'`

// commands has each command doing a short job on the files of commandInputs. A workload
// that is to be ended would spin for ten minutes, and so shows if it is left behind.
var commands = []struct{ name, arguments string }{
	{"lab", "lab numa --rows 200000 --rounds 2 --variant baseline,tuned -o out/lab"},
	{"lab-file", "lab readahead --rows 2000 --rounds 2 --variant block --profile=false -o out/lab"},
	{"scan", "scan table " + scanArguments},
	{"stat", "stat --json -o out/stat.json --duration 300ms -- ./strain spin 600000"},
	{"record", "record --count ./strain:counted -o out/p.pb.gz --duration 300ms -- sh -c './strain spin 600000; :'"},
	{"top", "top big.pb.gz"},
	{"flame", "flame big.pb.gz -o out/flame.html"},
	{"compare", "compare --profile -r 2 --setup 'touch tmp/set-up' --cleanup 'rm -f tmp/set-up' --prepare true -o out/compare './strain spin 20' './strain spin 30'"},
	{"pg", "pg --setup setup.sql --query query.sql --rounds 2 --runs 2 -o out/pg"},
	{"report", "report saved --format html -o out/report.html"},
	{"doctor", "doctor"},
	{"selftest", "selftest"},
}

func commandInputs(t *testing.T) []string {
	s := newSite(t, strain(t))
	s.writeTable("table", 64<<20)
	s.shell(`echo 'create table t as select a from generate_series(1, 100000) a' >setup.sql; echo 'select sum(a) from t' >query.sql`)
	s.command("compare --profile -r 3 -o saved './strain spin 20' './strain spin 30'").finish().succeeded()
	return []string{s.path("strain"), s.path("table"), s.path("setup.sql"), s.path("query.sql"), s.path("saved"), randomProfile(t, "big.pb.gz", 10_000)}
}

// writeTable repeats a real table's pages.
func (s *site) writeTable(name string, bytes int) {
	pages, err := os.ReadFile(filepath.Join("..", "..", "scanlab", "testdata", "large.heap"))
	must(s, err)
	file, err := os.Create(s.path(name))
	must(s, err)
	defer file.Close()
	for range bytes / len(pages) {
		_, err := file.Write(pages)
		must(s, err)
	}
}

// randomProfile has stacks 10 to 40 deep, that branch as a program's do, over a tenth as many functions.
func randomProfile(t *testing.T, name string, size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	stacks := testbed.Stacks{}
	for len(stacks) < size {
		frames, function := []string{"main"}, 0
		for range 10 + random.IntN(30) {
			function = (function*7 + 1 + int(random.ExpFloat64())) % (size / 10)
			frames = append(frames, fmt.Sprint("function", function))
		}
		stacks[strings.Join(frames, ";")] = []int64{1e6 * (1 + random.Int64N(100)), random.Int64N(1000)}
	}
	return testbed.SaveProfile(t, name, testbed.Profile("cpu-clock/nanoseconds page-faults", stacks))
}
