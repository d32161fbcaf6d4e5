package postgres

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// An output is what should be the same on every arm.
type output struct {
	plan []string
	rows int64
	// sum adds up a hash of each row, so their order makes no difference.
	sum uint64
}

var rowSeed = maphash.MakeSeed()

func (o *output) addRow(values [][]byte) {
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
	o.rows, o.sum = o.rows+1, o.sum+hash.Sum64()
}

func (o *output) addPlanLine(values [][]byte) { o.plan = append(o.plan, "    "+string(values[0])) }

// differences words how an arm's output departs from the baseline's.
func (o output) differences(base output, name, baseName string) (all []string) {
	if o.rows != base.rows {
		all = append(all, fmt.Sprintf("%s and %s return different rows: %d against %d", name, baseName, o.rows, base.rows))
	} else if o.sum != base.sum {
		all = append(all, fmt.Sprintf("%s and %s return different rows: as many, with other values", name, baseName))
	}
	if !slices.Equal(o.plan, base.plan) {
		all = append(all, fmt.Sprintf("%s and %s use different plans.\n  %[1]s:\n%[3]s\n  %[2]s:\n%[4]s",
			name, baseName, strings.Join(o.plan, "\n"), strings.Join(base.plan, "\n")))
	}
	return all
}
