package lab

import (
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/scanlab/internal/workload"
)

func TestAWrongAnswerFailsTheRound(t *testing.T) {
	arms := trial{arms: []arm{newArm("a", nil), newArm("b", nil)}}
	known := &trialRun{trial: arms, chosen: []int{1, 0}, plan: workload.Plan{Answer: func(arm int) string { return "01"[arm : arm+1] }}}
	if right, wrong := known.check(0, "1"), known.check(1, "1"); right != nil || wrong == nil {
		t.Errorf("against the plan's answers: got %v and %v", right, wrong)
	}
	unknown := &trialRun{trial: arms, chosen: []int{0, 1}}
	if first, same, other := unknown.check(0, "7"), unknown.check(1, "7"), unknown.check(1, "8"); first != nil || same != nil || other == nil {
		t.Errorf("against the first answer: got %v, %v and %v", first, same, other)
	}
}

func TestARenamedEventIsNeverTakenForItsName(t *testing.T) {
	for list, refused := range map[string]bool{
		"software/config=2,name=context-switches/": true, "software/config=2,name=x/": true,
		"software/config=2/u,cs,LLC-load-misses:u": false,
	} {
		parsed, err := events.Parse(list)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Trials("reset", Options{Plan: experiment.Plan{Events: parsed}}); (err != nil) != refused {
			t.Errorf("%s: got %v", list, err)
		}
	}
}
