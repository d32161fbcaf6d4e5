package report

import (
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

func TestClaimsShowTheirSize(t *testing.T) {
	sized, unsized := labRun(false), labRun(true)
	sized.Claims[1].Size, sized.Claims[0].Size = results.Smaller, results.SizeUnclear
	for _, format := range []Format{Text, Email, Markdown, HTML} {
		for _, out := range []string{printed(t, format, sized), printed(t, format, sized, unsized)} {
			if !strings.Contains(out, "holds, smaller") || strings.Contains(out, "unmeasurable,") {
				t.Errorf("%s:\n%s", format, out)
			}
		}
		if out := printed(t, format, unsized); strings.Contains(out, "holds,") || !strings.Contains(out, "reorder-is-faster") {
			t.Errorf("%s, without sizes:\n%s", format, out)
		}
	}
}
