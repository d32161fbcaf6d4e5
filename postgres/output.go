package postgres

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cacheprof/cacheprof/internal/render"
)

// An output is what one run of a query gave, and should be the same on every arm.
type output struct {
	answer
	plan []string
	// major is the version of the server that printed the plan.
	major int
}

// An answer sums up the rows that a query returned and changed. It is a cluster.Receiver.
type answer struct {
	returned, changed int64
	// sum adds up a hash of each returned row, so their order makes no difference.
	sum uint64
}

var rowSeed = maphash.MakeSeed()

func (a *answer) Row(values [][]byte) {
	var hash maphash.Hash
	hash.SetSeed(rowSeed)
	for _, value := range values {
		length := len(value)
		if value == nil {
			length = -1
		}
		maphash.WriteComparable(&hash, length)
		_, _ = hash.Write(value)
	}
	a.returned++
	a.sum += hash.Sum64()
}

func (a *answer) Complete(tag pgconn.CommandTag) {
	if tag.Insert() || tag.Update() || tag.Delete() || strings.HasPrefix(tag.String(), "MERGE") {
		a.changed += tag.RowsAffected()
	}
}

// difference says how an answer departs from the baseline's, or is empty.
func (a answer) difference(base answer, baseName string) string {
	switch {
	case a.returned != base.returned:
		return fmt.Sprintf("returns different rows than %s: %d against %d", baseName, a.returned, base.returned)
	case a.sum != base.sum:
		return fmt.Sprintf("returns different rows than %s: as many, with other values", baseName)
	case a.changed != base.changed:
		return fmt.Sprintf("changes different rows than %s: %d against %d", baseName, a.changed, base.changed)
	}
	return ""
}

// planDifference shows both plans if they differ, and is empty otherwise.
func (o *output) planDifference(base *output, name, baseName string) string {
	// Versions word the same conditions differently, so only their nodes can be compared.
	sameNodes := slices.Equal(planNodes(o.plan), planNodes(base.plan))
	if slices.Equal(o.plan, base.plan) || o.major != base.major && sameNodes {
		return ""
	}
	indent := func(plan []string) string { return render.MaskSecrets("    " + strings.Join(plan, "\n    ")) }
	return fmt.Sprintf("%s and %s use different plans.\n  %[1]s:\n%[3]s\n  %[2]s:\n%[4]s",
		name, baseName, indent(o.plan), indent(base.plan))
}

// planNodes leaves out the lines that give a node's details.
func planNodes(plan []string) []string {
	return slices.DeleteFunc(slices.Clone(plan), func(line string) bool {
		return strings.HasPrefix(line, " ") && !strings.HasPrefix(strings.TrimSpace(line), "->")
	})
}
