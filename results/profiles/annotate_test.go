package profiles

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

// annotate lists a function of a binary in which probe has 4-byte instructions from offset 0x100.
// The second is inlined from hash, and those after the third have no samples.
func annotate(function string, instructions int, sourceErr error, options AnnotateOptions) string {
	p := labelled("cpu-clock memory-wait page-faults", testbed.Stacks{
		"main;probe at=1": {100, 0, 0},
		"main;probe at=2 data=stats field=stats.hits sharing=false": {200, 200, 0},
		"main;probe at=2 data=table":                                {300, 200, 0},
		"main;scan":                                                 {400, 0, 7},
	})
	p.Mapping[0].Start, p.Mapping[0].Offset = 0x5000, 0x100
	probe, hash := &profile.Function{Name: "probe", Filename: "/src/db.c"}, &profile.Function{Name: "hash", Filename: "/src/hash.h"}
	code := &Code{Path: "/bin/server", Source: func(string) ([]string, error) {
		return []string{"probe() {", "\ti = hash();", "\treturn t[i];\x1b", "}"}, sourceErr
	}}
	for i := range uint64(instructions) {
		lines := []profile.Line{{Function: probe, Line: int64(min(i+1, 4))}}
		if i == 1 {
			lines = append([]profile.Line{{Function: hash, Line: 3}}, lines...)
		}
		code.Instructions = append(code.Instructions, Instruction{0x100 + 4*i, 4, 0x400100 + 4*i, fmt.Sprint("op", i), lines})
	}
	for i, at := range []int{1, 2, 2} {
		leaf := p.Sample[i].Location[0]
		leaf.Address, leaf.Line = 0x5000+4*uint64(at), code.Instructions[at].Lines
	}

	options.Disassemble = func(*profile.Mapping, []uint64) (*Code, error) { return code, nil }
	var text strings.Builder
	if err := Annotate(&text, p, function, options); err != nil {
		return err.Error()
	}
	return "\n" + text.String()
}

func TestAnnotate(t *testing.T) {
	const want = `
   cpu-clock  memory-wait  probe in /src/db.c
  600  60.0%   400 100.0%  [total]
                               1  probe() {
  100  10.0%     0             2      i = hash();
  500  50.0%   400 100.0%      3      return t[i];\x1b
                               4  }

   cpu-clock  memory-wait  probe in /bin/server
  600  60.0%   400 100.0%  [total]
                           400100  op0  db.c:1
  100  10.0%     0         400104  op1  hash.h:3 (hash)
  500  50.0%   400 100.0%  400108  op2  db.c:3           table, stats.hits (false sharing)
                           40010c  op3  db.c:4

memory-wait (inferred): the part of cpu-clock at accesses that the core's own caches can't have served
Shares are of the whole profile.
Time at an access stands on that access. Other time stands just after the instruction that took it.
`
	if got := annotate("probe", 4, nil, AnnotateOptions{}); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestAnnotateLeavesOut(t *testing.T) {
	onlyTable := AnnotateOptions{Selection: Selection{Where: map[string][]string{"data": {"table"}}}}
	for name, c := range map[string]struct{ got, has, lacks string }{
		"the caller of inlined code": {annotate("hash", 4, nil, AnnotateOptions{}), "100  10.0%", "op2"},
		"a missing source":           {annotate("probe", 4, errors.New("gone"), AnnotateOptions{}), "op3", "t[i]"},
		"and says why":               {annotate("probe", 4, errors.New("gone"), AnnotateOptions{}), "No source: gone.", "probe in /src"},
		"distant rows":               {annotate("probe", 200, nil, AnnotateOptions{}), "... 192 without samples", "op8"},
		"nothing with --all":         {annotate("probe", 200, nil, AnnotateOptions{All: true}), "op199", "..."},
		"other data":                 {annotate("probe", 4, nil, onlyTable), "300  30.0%", "stats"},
		"a caller":                   {annotate("main", 4, nil, AnnotateOptions{}), "fell in its callees", "op0"},
		"a part of a name":           {annotate("Prob", 4, nil, AnnotateOptions{}), `similar names are "probe"`, "scan"},
		"samples outside the code":   {annotate("scan", 4, nil, AnnotateOptions{}), "no instruction at the sampled offset", "op0"},
	} {
		if !strings.Contains(c.got, c.has) || strings.Contains(c.got, c.lacks) {
			t.Errorf("%s: got %s\nwant %q and not %q", name, c.got, c.has, c.lacks)
		}
	}
}
