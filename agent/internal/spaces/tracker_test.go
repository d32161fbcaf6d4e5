package spaces

import "testing"

func TestOnlyDescendantsOfKnownProcessesAreFollowed(t *testing.T) {
	const known, child, stranger = 10, 11, 20
	tracker := Tracker{options: Options{OnlyKnown: true}, followed: map[int]uint64{known: 1}}
	for i, step := range []struct {
		change
		want bool
	}{
		{change{kind: mapped, pid: stranger}, false},
		{change{kind: forked, pid: known, parent: known}, true},
		{change{kind: forked, pid: child, parent: known}, true},
		{change{kind: mapped, pid: child}, true},
		{change{kind: exited, pid: child}, true},
		{change{kind: forked, pid: child, parent: stranger}, false}, // its PID is used again
		{change{kind: mapped, pid: child}, false},
		{change{kind: dropped}, true},
	} {
		step.time = uint64(2 + i)
		if got := tracker.follows(step.change); got != step.want {
			t.Errorf("step %d, %+v: followed is %v", i, step.change, got)
		}
	}
}
