package profiles

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestTop(t *testing.T) {
	const events = "cycles instructions LLC-loads LLC-load-misses"
	before := testbed.Profile(events, testbed.Stacks{
		"main;scan;deform": {6000, 3000, 400, 320},
		"main;scan;hash":   {1000, 2000, 100, 5},
		"main;plan;hash":   {2000, 4000, 100, 5},
		"main;rare":        {1000, 1000, 3, 3},
	})
	before.Comments = []string{"command: ./server"}
	after := testbed.Profile(events, testbed.Stacks{
		"main;scan;deform": {2000, 3000, 400, 40},
		"main;scan;hash":   {1500, 2000, 100, 5},
		"main;plan;hash":   {2000, 4000, 100, 5},
		"main;rare":        {1020, 1000, 0, 0},
	})
	recursive := testbed.Profile("cpu/nanoseconds", testbed.Stacks{"main;walk;walk;walk": {3e6}, "main;walk;visit": {1e6}})

	for name, c := range map[string]struct {
		profile *profile.Profile
		options TopOptions
		want    string
	}{
		"ratios": {before, TopOptions{}, `
      cycles  instructions   LLC-loads  LLC-load-misses  llc-miss-ratio   ipc  function
  10k 100.0%    10k 100.0%  603 100.0%       333 100.0%           55.2%  1.00  [total]
   6k  60.0%     3k  30.0%  400  66.3%       320  96.1%           80.0%  0.50  deform
   3k  30.0%     6k  60.0%  200  33.2%        10   3.0%            5.0%  2.00  hash
   1k  10.0%     1k  10.0%    3   0.5%         3   0.9%         100.0%?  1.00  rare

llc-miss-ratio: LLC-load-misses / LLC-loads
ipc: instructions / cycles
? marks a ratio of under 20 samples.

# command: ./server
`},
		"base": {after, TopOptions{Base: before}, `
         cycles  instructions  LLC-loads  LLC-load-misses     llc-miss-ratio             ipc  function
  -3.48k   -35%      0         -3 -0.5%?      -283   -85%    55.2% ->   8.3%  1.00 ->   1.53  [total]
     -4k   -67%      0          0             -280   -88%    80.0% ->  10.0%  0.50 ->   1.50  deform
    +500   +17%      0          0                0            5.0% ->   5.0%  2.00 ->   1.71  hash
     +20 +2.0%?      0         -3 -100%?        -3 -100%?  100.0%? ->      -  1.00 ->   0.98  rare

         cycles  instructions  LLC-loads  LLC-load-misses     llc-miss-ratio             ipc  call path, with its callees
  -3.48k   -35%      0         -3 -0.5%?      -283   -85%    55.2% ->   8.3%  1.00 ->   1.53  [total]
     -4k   -67%      0          0             -280   -88%    80.0% ->  10.0%  0.50 ->   1.50  main > scan > deform
    +500   +50%      0          0                0            5.0% ->   5.0%  2.00 ->   1.33  main > scan > hash
     +20 +2.0%?      0         -3 -100%?        -3 -100%?  100.0%? ->      -  1.00 ->   0.98  main > rare

llc-miss-ratio: LLC-load-misses / LLC-loads
ipc: instructions / cycles
? marks a change within sampling noise, or a ratio of under 20 samples.
Two runs also differ by chance: 'cacheprof compare --profile' gives intervals.
`},
		"recursion": {recursive, TopOptions{Callees: true, Limit: 2}, `
          cpu  function, with its callees
  4 ms 100.0%  [total]
  4 ms 100.0%  main
  4 ms 100.0%  walk
  and 1 more
`},
		"signs and escapes": {testbed.Profile("space/bytes", testbed.Stacks{"freed\t\x1b[2J": {-3072}, "grown": {1024}}), TopOptions{}, `
          space  function
  -2 KiB  50.0%  [total]
  -3 KiB  75.0%  freed\t\x1b[2J
   1 KiB  25.0%  grown
`},
		"empty": {testbed.Profile("cycles", nil), TopOptions{}, `
The profile has no samples.
`},
	} {
		var got strings.Builder
		if err := Top(&got, c.profile, c.options); err != nil || "\n"+got.String() != c.want {
			t.Errorf("%s: got %v and\n%s\nwant%s", name, err, &got, c.want)
		}
	}
}

// waiting is a profile with every label of memory-wait. A sample is 1 ms, and the lines are the functions' numbers.
func waiting() *profile.Profile {
	const line = " cache_line=stats+0x40 data=stats mem_node=0 cpu_node=0 "
	p := labelled("cpu-clock/milliseconds memory-wait/milliseconds", testbed.Stacks{
		"main;add cpu_node=0": {100, 0},
		"main;count" + line + "access=write sharing=false line_bytes=8-15 field=stats.hits": {100, 100},
		"main;limit" + line + "access=read sharing=false line_bytes=16-23":                  {150, 150},
		"main;probe access=read data=small mem_node=1 cpu_node=0":                           {200, 0},
		"main;probe access=read data=table mem_node=0 cpu_node=0":                           {150, 100},
		"main;probe access=read data=table mem_node=1 cpu_node=0":                           {300, 300},
	})
	for _, location := range p.Location {
		location.Line[0].Line = int64(location.ID)
		location.Line[0].Function.Filename = "/src/server.c"
	}
	SetFacts(p, MemoryWait, Facts{Spread: map[string]int64{"table": 256 << 20, "small": 4096}})
	return p
}

// firstTable returns what Top prints before its first empty line.
func firstTable(t *testing.T, p *profile.Profile, options TopOptions) string {
	t.Helper()
	var text strings.Builder
	if err := Top(&text, p, options); err != nil {
		return err.Error()
	}
	table, _, _ := strings.Cut(text.String(), "\n\n")
	return "\n" + strings.TrimSuffix(table, "\n")
}

func TestTopBy(t *testing.T) {
	p := waiting()
	padded := waiting()
	for _, sample := range padded.Sample {
		delete(sample.Label, LabelCacheLine)
	}
	refused := small()
	SetFacts(refused, MemoryWait, Facts{Unavailable: "interrupts land elsewhere"})
	rebuilt := waiting()
	rebuilt.Mapping[0].BuildID = "feedface"
	asleep := labelled("cpu-clock off-cpu", testbed.Stacks{
		"main;scan": {90, 0}, "main;lock state=blocked": {0, 30}, "main;scan state=runnable": {0, 10},
	})
	for name, c := range map[string]struct {
		profile *profile.Profile
		options TopOptions
		want    string
	}{
		"data": {p, TopOptions{By: "data"}, `
      cpu-clock    memory-wait  memory-bound  remote-share   spread  node-0  node-1  data
     1 s 100.0%  650 ms 100.0%         65.0%         55.6%        -   53.8%   46.2%  [total]
  450 ms  45.0%  400 ms  61.5%         88.9%         66.7%  256 MiB   25.0%   75.0%  table
  250 ms  25.0%  250 ms  38.5%        100.0%          0.0%        -  100.0%    0.0%  stats
  200 ms  20.0%       0                 0.0%        100.0%    4 KiB    0.0%  100.0%  small
  100 ms  10.0%       0                 0.0%             -        -       -       -  [none]`},
		"cache lines": {p, TopOptions{By: "cache_line"}, `
    memory-wait  line, bytes  access  sharing  field       code
  650 ms 100.0%  [total]
  250 ms  38.5%  stats+0x40
  100 ms  15.4%        8-15   write   false    stats.hits  count server.c:3
  150 ms  23.1%        16-23  read    false    stats       limit server.c:4`},
		"cache lines that were padded": {padded, TopOptions{By: "cache_line", Base: p}, `
     memory-wait  line, bytes  access  sharing  field       code
        0         [total]
  -250 ms  -100%  stats+0x40
  -100 ms  -100%        8-15   write   false    stats.hits  count server.c:3
  -150 ms  -100%        16-23  read    false    stats       limit server.c:4`},
		"selected lines": {p, TopOptions{By: "line", Selection: Selection{Where: map[string][]string{"data": {"table"}}}}, `
      cpu-clock    memory-wait  memory-bound  remote-share  line
  450 ms  45.0%  400 ms  61.5%         88.9%         66.7%  [selected]
  300 ms  30.0%  300 ms  46.2%        100.0%        100.0%  probe server.c:7
  150 ms  15.0%  100 ms  15.4%         66.7%          0.0%  probe server.c:6`},
		"state": {asleep, TopOptions{By: "state"}, `
  cpu-clock    off-cpu  state
  90 100.0%  40 100.0%  [total]
   0         30  75.0%  blocked
   0         10  25.0%  runnable
  90 100.0%   0         [none]`},
		"no contended line": {padded, TopOptions{By: "cache_line"}, "\nNo contended cache line was found."},
		"lines were not looked at": {asleep, TopOptions{By: "cache_line"},
			"contended lines are found with memory-wait, and this profile lacks it; record with the default events, or with -e memory-wait"},
		"lines of another build": {rebuilt, TopOptions{By: "line", Base: p},
			"the base is of another build, whose lines may have other numbers; compare by function"},
		"memory-wait was unavailable": {refused, TopOptions{By: "cache_line"},
			"contended lines are found with memory-wait, and it was unavailable: interrupts land elsewhere"},
		"unknown label": {asleep, TopOptions{By: "status"},
			`no sample has the label "status"; the labels are "state"; --by also takes function and line`},
	} {
		if got := firstTable(t, c.profile, c.options); got != c.want {
			t.Errorf("%s: got %s\nwant %s", name, got, c.want)
		}
	}
	if p.String() != waiting().String() {
		t.Error("Top changed the profile")
	}
}

// The percentages are those that go tool pprof -top prints for these profiles.
func TestTopOfADifference(t *testing.T) {
	p := labelled("space", testbed.Stacks{"a run=1": {-300}, "a run=2": {500}, "b run=1": {-100}, "b run=2": {100}})
	if got, want := firstTable(t, p, TopOptions{}), "\n       space  function\n  200  20.0%  [total]\n  200  20.0%  a"; got != want {
		t.Errorf("-base: got %s\nwant %s", got, want)
	}
	p.Sample[0].Label["pprof::base"], p.Sample[2].Label["pprof::base"] = []string{"true"}, []string{"true"}
	if got := firstTable(t, p, TopOptions{}); !strings.HasSuffix(got, "200  50.0%  a") {
		t.Errorf("-diff_base: got %s", got)
	}
}
