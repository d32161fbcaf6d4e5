package compare

import (
	"fmt"
	"slices"
)

// An ending is how a run of a command ended.
type ending struct {
	status int
	// leftover is the name of a process that it left running, if any.
	leftover string
}

func (e ending) isClean() bool { return e == ending{} }

func (e ending) isLike(other ending) bool {
	return e.status == other.status && (e.leftover == "") == (other.leftover == "")
}

func (e ending) String() string {
	exited := fmt.Sprintf("exited with status %d", e.status)
	left := fmt.Sprintf("left %q running in the background", e.leftover)
	switch {
	case e.leftover == "":
		return exited
	case e.status == 0:
		return left
	default:
		return exited + " and " + left
	}
}

// The statuses with which a shell says that it could not run a program.
const notExecutable, notFound = 126, 127

// whyNotComparable says why the time of arm i means nothing, or returns "". It is given the endings
// of one round, the baseline's first, and how the arm's first timed run ended.
//
// A command that fails, or leaves its work to a background process, may have done less than the
// others. So it is compared only with those that end as it does, run after run.
func whyNotComparable(round []ending, i int, first ending) string {
	own, baseline, others := round[i], round[0], round[1:]
	// A baseline that alone ends badly is the one at fault.
	baselineStands := baseline.isClean() || len(others) == 0 || slices.ContainsFunc(others, baseline.isLike)
	switch {
	case own.status == notExecutable || own.status == notFound:
		return fmt.Sprintf("it %v, which means that a program could not be run", own)
	case !own.isLike(first):
		return fmt.Sprintf("it %v in one run, but %v in another", first, own)
	case i == 0 && !baselineStands:
		return fmt.Sprintf("it %v, unlike the other commands", own)
	case own.isLike(baseline), own.isClean() && !baselineStands:
		return ""
	default:
		return fmt.Sprintf("it %v, but the baseline %v", own, baseline)
	}
}
