package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"
)

// access is one way in which a contended cache line is used.
type access struct {
	Bytes   string `json:"bytes"`   // of the line, such as "8-15"
	Kind    string `json:"access"`  // "read" or "write"
	Sharing string `json:"sharing"` // "false" or "true"
	Field   string `json:"field"`   // or the data, if the field is not known
	Code    string `json:"code"`    // the function and its source line
}

// accessHeadings name the fields of an access in a table.
var accessHeadings = access{"bytes", "access", "sharing", "field", "code"}

func accessOf(sample *profile.Sample) access {
	if len(sample.Label[LabelCacheLine]) == 0 {
		return access{}
	}
	// The cuts keep an access within the length at which a frame's name is cut.
	value := func(label string) string { return fmt.Sprintf("%.200s", labelValue(sample, label)) }
	a := access{value(LabelLineBytes), value(LabelAccess), value(LabelSharing), value(LabelField), unknownValue}
	if a.Field == noValue {
		a.Field = value(LabelData)
	}
	if len(sample.Location) > 0 && len(sample.Location[0].Line) > 0 {
		a.Code = fmt.Sprintf("%.1300s", lineName(sample.Location[0].Line[0]))
	}
	return a
}

func (a access) cells() []string { return []string{a.Bytes, a.Kind, a.Sharing, a.Field, a.Code} }

// firstByte orders the accesses of a line.
func (a access) firstByte() (first int) {
	_, _ = fmt.Sscanf(a.Bytes, "%d", &first) // One without a number comes first.
	return first
}

// contendedLines returns a row for each contended line, with its accesses in the order of their bytes.
func (r *ranking) contendedLines() (rows []row, leftOut int) {
	var lines []*place
	for _, node := range r.table.Children(r.table.Root(false)) {
		line := &place{path: r.table.Path(node), stacks: node.Stacks}
		for _, inner := range r.table.Children(node) {
			line.within = append(line.within, &place{path: r.table.Path(inner)[1:], stacks: inner.Stacks})
		}
		if line.path[0] != noValue {
			lines = append(lines, line)
		}
	}
	lines = r.rank(lines)
	rows, leftOut = r.rows(lines)
	for i := range rows {
		accesses, more := r.rows(r.rank(lines[i].within))
		for j := range accesses {
			accesses[j].access = new(r.accesses[accesses[j].Name])
			accesses[j].Name = strings.Join(accesses[j].cells(), " ")
		}
		slices.SortStableFunc(accesses, func(a, b row) int { return cmp.Compare(a.firstByte(), b.firstByte()) })
		rows[i].Accesses, rows[i].AccessesLeftOut = accesses, more
	}
	return rows, leftOut
}
