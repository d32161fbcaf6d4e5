package lab

import (
	"fmt"

	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/scanlab"
)

var collectStudy = study{
	Study: results.Study{
		ID:    "collect",
		Title: "Taking the serializable conflict check out of the page loop, step by step",
		Notes: []string{"Every tuple is skipped, as by OFFSET. The arm without a check would be incorrect in a server: it is only a bound."},
		Published: `Andres Freund, "Improve heapgetpage() performance, overhead from serializable" on pgsql-hackers, July 2023: ` +
			"PostgreSQL, 10 million rows.",
	},
	trials: collectTrials,
	claims: []claim{
		{"hoisting-gains", "Testing once a page whether the check is needed is faster, by 15%.",
			falls(change(results.Time, row("hoisted"), row("call-per-tuple")))},
		{"specialising-gains-more", "A loop specialised on its two flags is faster again, by 4%.",
			falls(change(results.Time, row("specialised"), row("hoisted")))},
	},
	findings: func(r rows) []string {
		verdict, evidence := rises(change(results.Time, row("variable-flags"), row("specialised")))(r)
		answer := map[results.Verdict]string{results.Holds: "Yes", results.Fails: "No", results.Unclear: "Unclear"}[verdict]
		if answer == "" {
			return nil
		}
		return []string{fmt.Sprintf("Does passing the two flags as variables, under the same four branches, lose the gain? %s: %s. "+
			"Passing them in a single call leaves a single loop, which is the hoisted arm.", answer, evidence)}
	},
}

// collectSteps holds the published seconds.
var collectSteps = []struct {
	variant   scanlab.Variant
	published float64
}{
	{"call-per-tuple", 0.397977}, {"no-check", 0.336695}, {"hoisted", 0.339742}, {"specialised", 0.326546},
	{"variable-flags", 0}, {"likely", 0.322249}, {"no-old-snapshot", 0.312987},
}

func collectTrials(in Input) []trial {
	var arms []scanArm
	for _, step := range collectSteps {
		a := newScanArm(step.variant, in.table("accounts"), map[string]string{"table": "accounts"}, "select count(*) from accounts")
		a.Skip = true
		arms = append(arms, a.took(step.published))
	}
	return []trial{scanTrial(arms...)}
}
