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
		Notes: []string{"Every tuple is skipped, as by OFFSET."},
		Published: `Andres Freund, "Improve heapgetpage() performance, overhead from serializable" ` +
			"on pgsql-hackers, July 2023: PostgreSQL, 10 million rows.",
		Arms: map[string]results.Arm{
			"call-per-tuple": {Description: "calls the conflict check for every tuple"},
			"no-check": {
				Role:        results.Control,
				Description: "has no check, so it bounds what moving the check can gain; a server would be incorrect",
			},
			"hoisted":         {Description: "asks once a page whether the check is needed"},
			"specialised":     {Description: "has four loops, with all-visible and serializable as constants"},
			"variable-flags":  {Description: "has the same four branches, but passes the flags as variables"},
			"likely":          {Description: "is specialised, with the usual case marked likely"},
			"no-old-snapshot": {Description: "is likely, without the test for an old snapshot"},
		},
	},
	trials: collectTrials,
	claims: []claim{
		{"hoisting-gains", "Testing once a page whether the check is needed is faster, by 15%.",
			falls(timeOf(hoisted, row("call-per-tuple"))).by(15)},
		{"specialising-gains-more", "A loop specialised on its two flags is faster again, by 4%.",
			falls(timeOf(specialised, hoisted)).by(4)},
	},
	findings: collectFindings,
}

var hoisted, specialised, variableFlags = row("hoisted"), row("specialised"), row("variable-flags")

// collectFindings answers the question that the thread left open: does variable-flags lose
// what specialised gains on hoisted? It does if its time is nearer to that of hoisted.
func collectFindings(r rows) []string {
	times, err := r.samples(results.Time, hoisted, specialised, variableFlags)
	if err != nil {
		return nil
	}
	before, after, variable := times[0], times[1], times[2]
	halfway := make([]float64, len(before))
	for round := range halfway {
		halfway[round] = (before[round] + after[round]) / 2
	}

	answer := "Unclear"
	switch nearer := results.Compare(variable, halfway).Verdict; {
	case falls(timeOf(specialised, hoisted)).judge(r).verdict != results.Holds:
		answer = "There is no clear gain to lose"
	case nearer == results.Lower:
		answer = "No, it keeps more than half"
	case nearer == results.Higher:
		answer = "Yes, it loses more than half"
	}
	return []string{fmt.Sprintf("Does passing the two flags as variables, under the same four branches, lose the gain? "+
		"%s. Against hoisted, specialised is %v and variable-flags is %v. "+
		"Passing them in a single call leaves a single loop, which is the hoisted arm.",
		answer, results.Compare(after, before), results.Compare(variable, before))}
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
		params := map[string]string{"table": "accounts"}
		a := newScanArm(step.variant, in.table("accounts"), params, "select count(*) from accounts")
		a.Skip = true
		arms = append(arms, a.withPublished(step.published))
	}
	return []trial{scanTrial(arms...)}
}
