package report

import (
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

// claimsInWords gives each claim with its verdict, its size and its evidence, the measured ones first.
// The short form only names the others, and gives each reason once.
func claimsInWords(claims []results.Claim, f form) []render.Item {
	inWords := func(claim results.Claim) render.Item {
		text := join(" Here: ", sentence(claim.Statement), sentence(claim.Evidence))
		return render.Item{Label: claim.Outcome(), Tone: claimTone(claim), Text: join(": ", claim.ID, text)}
	}
	measured := filter(claims, func(claim results.Claim) bool { return claim.Verdict != results.Unmeasurable })
	others := filter(claims, func(claim results.Claim) bool { return claim.Verdict == results.Unmeasurable })
	if f == short {
		byReason := groupBy(others, func(claim results.Claim) string { return claim.Evidence })
		others = each(byReason, func(same []results.Claim) results.Claim {
			ids := each(same, func(claim results.Claim) string { return claim.ID })
			return results.Claim{ID: join(", ", ids...), Verdict: results.Unmeasurable, Evidence: same[0].Evidence}
		})
	}
	return each(slices.Concat(measured, others), inWords)
}

// claimTable has a line for each claim and a column for each run.
func claimTable(versions []runStudy) render.Table {
	claims := slices.Concat(each(versions, func(v runStudy) []results.Claim { return v.claims })...)
	t := render.Table{Corner: "claim", Names: distinct(claims, func(claim results.Claim) string { return claim.ID })}
	for _, v := range versions {
		cells := map[string]render.Cell{}
		for _, claim := range v.claims {
			cells[claim.ID] = render.Cell{Text: claim.Outcome(), Tone: claimTone(claim), Tip: claim.Evidence}
		}
		t.Bands = append(t.Bands, render.Band{Columns: []render.Column{{
			Title: runName(v.run), Prose: true, Cells: each(t.Names, func(id string) render.Cell { return cells[id] }),
		}}})
	}
	return t
}

// claimTone leaves a claim without colour if it holds, but falls short of the published size.
func claimTone(claim results.Claim) render.Tone {
	switch {
	case claim.Verdict == results.Fails:
		return render.Bad
	case claim.Verdict == results.Holds && claim.Size != results.Smaller:
		return render.Good
	}
	return ""
}

func sentence(s string) string {
	if s == "" || strings.HasSuffix(s, ".") {
		return s
	}
	return s + "."
}
