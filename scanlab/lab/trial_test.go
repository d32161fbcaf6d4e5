package lab

import (
	"testing"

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
