package events

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// maxEvents is far more than any PMU can multiplex to good effect.
const maxEvents = 256

// Parse resolves lists such as "cycles:u,r0843,cpu/event=0x43,umask=8/" on this host.
// It fails only on a name that means nothing. An event that the host lacks is
// returned, and its [Event.Check] says why.
func Parse(lists ...string) ([]Event, error) { return thisMachine().parse(lists...) }

// Defaults returns the events that are counted when the user names none.
func Defaults() []Event {
	return thisMachine().named("task-clock", "cycles", "instructions", llcLoads, llcMisses)
}

// Portable returns the hardware events that mean the same on every CPU.
func Portable() []Event { return thisMachine().named(portable...) }

var portable = []string{
	"cycles", "instructions", llcLoads, llcMisses, localDRAM, remoteDRAM, "dTLB-load-misses", prefetches, swFills, hwFills,
}

func (m machine) named(names ...string) []Event {
	events := make([]Event, len(names))
	for i, name := range names {
		events[i] = m.resolve(name)
	}
	return events
}

func (m machine) parse(lists ...string) ([]Event, error) {
	var events []Event
	for _, list := range lists {
		specs := split(list)
		if len(specs) == 0 {
			return nil, errors.New("the list of events is empty")
		}
		if len(events)+len(specs) > maxEvents {
			return nil, fmt.Errorf("more than %d events", maxEvents)
		}
		for _, spec := range specs {
			e, err := m.parseOne(spec)
			if err != nil {
				return nil, fmt.Errorf("event %q: %w", spec, err)
			}
			i := slices.IndexFunc(events, func(other Event) bool { return other.Name == e.Name })
			if i < 0 {
				events = append(events, e)
			} else if !slices.Equal(events[i].codes, e.codes) {
				return nil, fmt.Errorf("two different events are named %q", e.Name)
			}
		}
	}
	return events, nil
}

// split cuts a list at the commas that are not between slashes.
func split(list string) []string {
	inside := false
	var specs []string
	for spec := range strings.FieldsFuncSeq(list, func(r rune) bool {
		inside = inside != (r == '/')
		return r == ',' && !inside
	}) {
		if spec = strings.TrimSpace(spec); spec != "" {
			specs = append(specs, spec)
		}
	}
	return specs
}

var (
	pmuSpelling = regexp.MustCompile(`^([\w-]+)/([^/]+)/:?(\w*)$`)
	nameTerm    = regexp.MustCompile(`(?i)(?:^|,)\s*name\s*=\s*['"]?([\w.:-]+)['"]?\s*`)
)

func (m machine) parseOne(spec string) (Event, error) {
	if strings.ContainsAny(spec, "{}") {
		return Event{}, errors.New("leave out the braces: the two sides of a ratio are grouped anyway")
	}
	if !strings.Contains(spec, "/") {
		name, modifiers, _ := strings.Cut(spec, ":")
		e, err := m.parseName(strings.ToLower(name))
		if err != nil || modifiers == "" {
			return e, err
		}
		e.Name += ":" + modifiers
		return e.modified(modifiers)
	}

	parts := pmuSpelling.FindStringSubmatch(spec)
	if parts == nil {
		return Event{}, errors.New("write it like cpu/event=0x43,umask=0x08/")
	}
	name, terms := spec, parts[2]
	if term := nameTerm.FindStringSubmatch(terms); term != nil {
		name, terms = term[1], strings.TrimPrefix(strings.Replace(terms, term[0], "", 1), ",")
	}
	e, err := m.onPMU(strings.ToLower(parts[1]), strings.ToLower(terms))
	if err != nil {
		return e, err
	}
	e.Name = name
	return e.modified(parts[3])
}

// parseName takes a name in lower case.
func (m machine) parseName(name string) (Event, error) {
	for _, known := range slices.Concat(portable, slices.Collect(maps.Keys(generic)), slices.Collect(maps.Keys(aliases))) {
		if strings.EqualFold(name, known) {
			e := m.resolve(cmp.Or(aliases[known], known))
			e.Name = known
			return e, nil
		}
	}
	terms := ""
	if digits, ok := strings.CutPrefix(name, "r"); ok {
		if config, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), 16, 64); err == nil {
			terms = fmt.Sprintf("config=%#x", config)
		}
	}
	if len(m.cores) > 0 && m.cores[0].alias(name) != "" {
		terms = name
	}
	if terms == "" {
		return Event{}, fmt.Errorf("no such event: use %s, another of perf's generic names such as page-faults, "+
			"rNNNN or cpu/term=value/", strings.Join(portable, ", "))
	}
	e, err := m.onPMU("cpu", terms)
	e.Name = name
	return e, err
}

// onPMU resolves pmu/terms/. The PMU "cpu" is every kind of core, whatever sysfs calls them.
func (m machine) onPMU(name, terms string) (Event, error) {
	e := Event{hardware: true, basis: "as given"}
	pmus := m.cores
	if name != "cpu" {
		p, ok := findPMU(m.tree, name)
		if i := slices.IndexFunc(m.cores, func(core pmu) bool { return core.name == name }); i >= 0 {
			p = m.cores[i]
		}
		switch pmus = []pmu{p}; {
		case !ok:
			return e.lacking(fmt.Errorf("this host has no PMU called %s: see /%s", name, sysfs.Devices)), nil
		case m.tree.Exists(p.path("cpumask")):
			return e.lacking(fmt.Errorf("%s counts for a whole socket, and cannot tell processes or CPUs apart", name)), nil
		}
		e.hardware = p.typ != unix.PERF_TYPE_SOFTWARE && p.typ != unix.PERF_TYPE_TRACEPOINT
	}
	return m.encode(e, pmus, func(pmu) encoding { return encoding{terms: terms} })
}

// modified applies perf's modifiers: u, k and h choose the privilege levels, and p asks for precise samples.
func (e Event) modified(modifiers string) (Event, error) {
	const all = unix.PerfBitExcludeUser | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
	levels := map[rune]uint64{'u': unix.PerfBitExcludeUser, 'k': unix.PerfBitExcludeKernel, 'h': unix.PerfBitExcludeHv}
	var (
		chosen  uint64
		precise int
	)
	for _, modifier := range modifiers {
		switch {
		case levels[modifier] != 0:
			chosen |= levels[modifier]
		case modifier == 'p':
			precise++
		case modifier == 'P':
			precise = 3
		default:
			return e, fmt.Errorf("unknown modifier %q: use u, k, h or p", modifier)
		}
	}
	for i := range e.codes {
		e.codes[i].Exclude = all &^ cmp.Or(chosen, all)
		if e.hardware {
			e.codes[i].Precise = max(e.codes[i].Precise, min(precise, 3))
		}
	}
	return e, nil
}
