package report

import (
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

var verdictTones = map[results.Verdict]render.Tone{results.Holds: render.Good, results.Fails: render.Bad}

// claimsInWords gives each claim with its verdict and its evidence.
func claimsInWords(claims []results.Claim) []render.Item {
	return each(claims, func(claim results.Claim) render.Item {
		return render.Item{
			Label: string(claim.Verdict), Tone: verdictTones[claim.Verdict],
			Text: join(": ", claim.ID, join(" Here: ", sentence(claim.Statement), sentence(claim.Evidence))),
		}
	})
}

func sentence(s string) string {
	if s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}
