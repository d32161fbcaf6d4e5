package profiles

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed/folded"
)

func TestTopMatchesPathsAcrossBuilds(t *testing.T) {
	for baseBuild, listsAddresses := range map[string]bool{"same": true, "other": false} {
		p := folded.Profile("cycles", folded.Stacks{"main;middle;leaf": {710}, "main;sort": {900}, "main;sort;server+0x20": {500}})
		base := folded.Profile("cycles", folded.Stacks{"main;mid;leaf": {1000}, "main;sort": {900}, "main;sort;server+0x10": {500}})
		p.Mapping[0].BuildID, base.Mapping[0].BuildID = "same", baseBuild
		var page strings.Builder
		if err := Top(&page, p, TopOptions{Base: base}); err != nil {
			t.Fatal(err)
		}
		for phrase, want := range map[string]bool{
			"-290 -29% main > middle > leaf": true, "mid to middle": true, "main > mid >": false, "new server+0x20": listsAddresses,
		} {
			if strings.Contains(strings.Join(strings.Fields(page.String()), " "), phrase) != want {
				t.Errorf("against the %s build, want %q: %v, in\n%s", baseBuild, phrase, want, &page)
			}
		}
	}
}
