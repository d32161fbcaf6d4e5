package host

import (
	"errors"
	"fmt"
	"time"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// Check is one finding about the host.
type Check struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix"`
}

// Status is a check's verdict.
type Status string

// The statuses of a check.
const (
	OK   Status = "ok"
	Warn Status = "warn" // results will be poorer or noisier
	Fail Status = "fail" // something will not work, or gives wrong answers
	Skip Status = "skip" // could not be tried
)

// Checks says what this host can measure, and how to fix the rest. It changes nothing.
func Checks(record Recorder) []Check {
	tree := sysfs.Host
	return []Check{
		privileges(tree).as("privileges"),
		paranoid(tree).as("perf_event_paranoid"),
		lockdown(tree).as("lockdown"),
		kernel(tree).as("kernel"),
		bpf(record).as("bpf"),
		btf(tree).as("btf"),
		pmu(tree).as("pmu"),
		recipe().as("recipe"),
		watchdog(tree).as("nmi-watchdog"),
		fileLimit().as("file-limit"),
		memlock(tree).as("memlock"),
		nodes().as("topology"),
		hugePages(tree).as("huge-pages"),
		balancing(tree).as("numa-balancing"),
		governor(tree).as("governor"),
		turbo(tree).as("turbo"),
		smt(tree).as("smt"),
		load(300 * time.Millisecond).as("load"),
	}
}

// as gives a check its ID.
func (c Check) as(id string) Check {
	c.ID = id
	return c
}

func okf(format string, args ...any) Check {
	return Check{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(detail, fix string) Check { return Check{Status: Warn, Detail: detail, Fix: fix} }

// failure turns an error into a check, in the words that other commands use for it.
// It takes the fix from the error, or else from its argument.
func failure(status Status, err error, fix string) Check {
	if problem, ok := errors.AsType[*perfevent.Problem](err); ok && problem.Fix != "" {
		return Check{Status: status, Detail: problem.Cause, Fix: problem.Fix}
	}
	return Check{Status: status, Detail: err.Error(), Fix: fix}
}

// Document puts checks under the host's name, each with its fix.
func Document(checks []Check) *render.Document {
	var (
		table        render.Table
		ids, details = render.Column{Prose: true}, render.Column{Prose: true}
	)
	line := func(status Status, id, detail string) {
		table.Names = append(table.Names, string(status))
		ids.Cells = append(ids.Cells, render.Cell{Text: id})
		details.Cells = append(details.Cells, render.Cell{Text: detail})
	}
	for _, c := range checks {
		line(c.Status, c.ID, c.Detail)
		if c.Fix != "" {
			line("", "", "fix: "+c.Fix)
		}
	}
	table.Bands = []render.Band{{Columns: []render.Column{ids, details}}}

	info := Describe()
	d := &render.Document{}
	d.Textf("%s, %d CPUs, Linux %s on %s", info.CPU, info.CPUs, info.Kernel, info.Arch)
	d.Table(table)
	return d
}
