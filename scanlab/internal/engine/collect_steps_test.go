package engine_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	"gonum.org/v1/gonum/graph/topo"

	"github.com/cacheprof/cacheprof/test/testbed"
)

var (
	branchTo   = regexp.MustCompile(`^\s*[jbct]\S*\s.*?(\.L\d+)$`)
	neverFalls = regexp.MustCompile(`^\s*(jmp|ret|b|blr)(\s|$)`)
)

// loops returns the assembly of each of a function's loops.
func loops(assembly, function string) (all []string) {
	_, body, _ := strings.Cut(assembly, "\n"+function+":")
	body, _, _ = strings.Cut(body, ".cfi_endproc")
	lines := strings.Split(body, "\n")

	flow := simple.NewDirectedGraph()
	for i, line := range lines {
		if !neverFalls.MatchString(line) {
			flow.SetEdge(flow.NewEdge(simple.Node(i), simple.Node(i+1)))
		}
		if branch := branchTo.FindStringSubmatch(line); branch != nil {
			flow.SetEdge(flow.NewEdge(simple.Node(i), simple.Node(slices.Index(lines, branch[1]+":"))))
		}
	}
	for _, loop := range slices.DeleteFunc(topo.TarjanSCC(flow), func(nodes []graph.Node) bool { return len(nodes) == 1 }) {
		var code strings.Builder
		for _, node := range loop {
			code.WriteString(lines[node.ID()] + "\n")
		}
		all = append(all, code.String())
	}
	return all
}

func TestSpecialisedLoopsLoseTheConflictCheck(t *testing.T) {
	for _, arch := range testbed.Arches {
		t.Run(string(arch), func(t *testing.T) {
			testbed.Need(t, arch.Tool("gcc"))
			// The flags are those of the package. A call by name shows that the callee is in another unit.
			source, _ := filepath.Abs("collect_steps.c")
			gcc := exec.Command(arch.Tool("gcc"), "-O2", "-fPIC", "-fno-omit-frame-pointer", "-S", "-o", "-", source)
			assembly := testbed.Capture(t, gcc).Succeeded(t).Stdout
			if strings.Contains(assembly, "\ncheck_conflict_out:") {
				t.Fatal("the conflict check is in the same translation unit")
			}
			for function, want := range map[string]struct{ checks, callFree bool }{
				"collect_call_per_tuple": {checks: true},
				"collect_hoisted":        {checks: true},
				"collect_specialised":    {checks: true, callFree: true},
				"collect_likely":         {checks: true, callFree: true},
			} {
				all := loops(assembly, function)
				checks := slices.ContainsFunc(all, func(code string) bool { return strings.Contains(code, "check_conflict_out") })
				callFree := slices.ContainsFunc(all, func(code string) bool { return !strings.Contains(code, "check_") })
				if checks != want.checks || callFree != want.callFree {
					t.Errorf("of the %d loops of %s, one checks: %t, and one calls nothing: %t; want %+v", len(all), function, checks, callFree, want)
				}
			}
			if code := loops(assembly, "collect_no_check"); len(code) == 0 || strings.Contains(strings.Join(code, ""), "conflict") {
				t.Errorf("the loops of collect_no_check are %q", code)
			}
		})
	}
}
