package profiles

import (
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/test/testbed/folded"
)

func TestTop(t *testing.T) {
	const events = "cycles instructions LLC-loads LLC-load-misses"
	before := folded.Profile(events, folded.Stacks{
		"main;scan;deform": {6000, 3000, 400, 320},
		"main;scan;hash":   {1000, 2000, 100, 5},
		"main;plan;hash":   {2000, 4000, 100, 5},
		"main;rare":        {1000, 1000, 3, 3},
	})
	before.Comments = []string{"command: ./server"}
	after := folded.Profile(events, folded.Stacks{
		"main;scan;deform": {2000, 3000, 400, 40},
		"main;scan;hash":   {1500, 2000, 100, 5},
		"main;plan;hash":   {2000, 4000, 100, 5},
		"main;rare":        {1020, 1000, 0, 0},
	})
	recursive := folded.Profile("cpu/nanoseconds", folded.Stacks{"main;walk;walk;walk": {3e6}, "main;walk;visit": {1e6}})

	for name, c := range map[string]struct {
		profile *profile.Profile
		options TopOptions
		want    string
	}{
		"ratios": {before, TopOptions{}, `
# command: ./server

      cycles  instructions   LLC-loads  LLC-load-misses  llc-miss-ratio   ipc  function
  10k 100.0%    10k 100.0%  603 100.0%       333 100.0%           55.2%  1.00  [total]
   6k  60.0%     3k  30.0%  400  66.3%       320  96.1%           80.0%  0.50  deform
   3k  30.0%     6k  60.0%  200  33.2%        10   3.0%            5.0%  2.00  hash
   1k  10.0%     1k  10.0%    3   0.5%         3   0.9%         100.0%?  1.00  rare

llc-miss-ratio: LLC-load-misses / LLC-loads
ipc: instructions / cycles
? marks a ratio of under 20 samples.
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
		"signs and escapes": {folded.Profile("space/bytes", folded.Stacks{"freed\t\x1b[2J": {-3072}, "grown": {1024}}), TopOptions{}, `
          space  function
  -2 KiB -50.0%  [total]
  -3 KiB -75.0%  freed\t\x1b[2J
   1 KiB  25.0%  grown
`},
		"empty": {folded.Profile("cycles", nil), TopOptions{}, `
The profile has no samples.
`},
	} {
		var got strings.Builder
		if err := Top(&got, c.profile, c.options); err != nil || "\n"+got.String() != c.want {
			t.Errorf("%s: got %v and\n%s\nwant%s", name, err, &got, c.want)
		}
	}
}
