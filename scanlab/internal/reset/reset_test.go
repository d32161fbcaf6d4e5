package reset

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/cacheprof/cacheprof/scanlab/internal/heap"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func newTables(t *testing.T, accounts int) *Tables {
	t.Helper()
	tables, err := Build(accounts, testbed.Memory(t, Bytes(accounts)))
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

// execute runs a query in slices, in a random order.
func execute(tables *Tables, query Query, variant string) *Execution {
	const slice = 7
	e := tables.Start(query, variants[variant])
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(ceilDiv(tables.Pages(), slice)) {
		e.Run(i*slice, min((i+1)*slice, tables.Pages()))
	}
	return e
}

func TestJoinResetsAsOftenAsPublished(t *testing.T) {
	published := map[string]int64{
		"match_group": 499_995, "scan_relation": 500_007, "fill_groups": 500_000, "retrieve_groups": 5,
		"hash_join_key": 500_005, "scan_bucket": 500_000, "hash_join": 500_001, "project_pair": 500_000,
	}
	// The join and the aggregate each use their region once, and the scans never do.
	needed := map[string]int64{"always": 3_500_013, "flag": 2, "no-blocks": 3_500_013 - 500_007, "methods": 2, "keeper": 2}
	tables := newTables(t, 500_000)
	for variant := range variants {
		e := execute(tables, Join, variant)
		resets, clearings := e.Resets()
		if err := e.Check(); err != nil || !maps.Equal(resets, published) || clearings != needed[variant] {
			t.Errorf("variant %s: %d clearings in the resets %v (%v)", variant, clearings, resets, err)
		}
	}
}

func TestAnswers(t *testing.T) {
	for _, accounts := range []int{1, accountsPerPage, accountsPerPage + 1, accountsPerBranch + 1} {
		tables := newTables(t, accounts)
		for variant := range variants {
			for _, query := range []Query{Join, Select} {
				if err := execute(tables, query, variant).Check(); err != nil {
					t.Errorf("%d accounts, variant %s: %v", accounts, variant, err)
				}
			}
		}
	}
}

func TestCheckNoticesOneWrongBalance(t *testing.T) {
	tables := newTables(t, 1000)
	aid, bid, abalance := account(0)
	heap.Page(tables.accountPages).Renumber(0, 1, []int64{aid, bid, abalance + 1}, 4)
	for _, query := range []Query{Join, Select} {
		if execute(tables, query, "always").Check() == nil {
			t.Errorf("query %d passed", query)
		}
	}
}

func TestLoadAccountsTakesOnlyTheSameRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "accounts")
	source := newTables(t, 1000)
	load := func(rows int) error {
		if err := os.WriteFile(path, source.accountPages, 0o600); err != nil {
			t.Fatal(err)
		}
		return newTables(t, rows).LoadAccounts(path)
	}
	if same, fewer := load(1000), load(999); same != nil || fewer == nil {
		t.Errorf("the same rows gave %v, and one more gave %v", same, fewer)
	}
	heap.Page(source.accountPages).Renumber(0, 1, []int64{1, 99}, 4)
	if load(1000) == nil {
		t.Error("an account of another branch was accepted")
	}
}
