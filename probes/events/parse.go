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

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// maxEvents is far more than any PMU can multiplex to good effect.
const maxEvents = 256

func (m machine) named(names ...string) []perfevent.Event {
	events := make([]perfevent.Event, len(names))
	for i, name := range names {
		events[i] = m.resolve(name)
	}
	return events
}

func (m machine) parse(lists ...string) ([]perfevent.Event, error) {
	var events []perfevent.Event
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
			i := slices.IndexFunc(events, func(other perfevent.Event) bool { return other.Name == e.Name })
			if i < 0 {
				events = append(events, e)
			} else if !slices.Equal(events[i].Codes, e.Codes) {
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

func (m machine) parseOne(spec string) (perfevent.Event, error) {
	if strings.ContainsAny(spec, "{}") {
		return perfevent.Event{}, errors.New("leave out the braces: the two sides of a ratio are grouped anyway")
	}
	if !strings.Contains(spec, "/") {
		name, modifiers, _ := strings.Cut(spec, ":")
		e, err := m.parseName(strings.ToLower(name))
		if err != nil || modifiers == "" {
			return e, err
		}
		if e.Kind == perfevent.MemoryWait {
			return e, errors.New("it takes no modifier, and is always of user code")
		}
		e.Name += ":" + modifiers
		return modified(e, modifiers)
	}

	parts := pmuSpelling.FindStringSubmatch(spec)
	if parts == nil {
		return perfevent.Event{}, errors.New("write it like cpu/event=0x43,umask=0x08/")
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
	return modified(e, parts[3])
}

// parseName takes a name in lower case.
func (m machine) parseName(name string) (perfevent.Event, error) {
	if name == perfevent.MemoryWait {
		e := m.resolve("cpu-clock")
		e.Name, e.Kind, e.Basis = name, name, "inferred from the samples of cpu-clock"
		return e, nil
	}
	names := slices.Concat(portableNames(), slices.Collect(maps.Keys(generic)), slices.Collect(maps.Keys(aliases)))
	for _, known := range names {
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
		return perfevent.Event{}, fmt.Errorf("no such event: use %s, memory-wait, "+
			"another of perf's generic names such as page-faults, rNNNN or cpu/term=value/", strings.Join(portableNames(), ", "))
	}
	e, err := m.onPMU("cpu", terms)
	e.Name = name
	return e, err
}

// onPMU resolves pmu/terms/. The PMU "cpu" is every kind of core, whatever sysfs calls them.
func (m machine) onPMU(name, terms string) (perfevent.Event, error) {
	e := perfevent.Event{Hardware: true, Basis: "as given"}
	pmus := m.cores
	if name != "cpu" {
		p, ok := findPMU(m.tree, name)
		if i := slices.IndexFunc(m.cores, func(core pmu) bool { return core.name == name }); i >= 0 {
			p = m.cores[i]
		}
		pmus = []pmu{p}
		switch {
		case !ok:
			return e.Lacking(fmt.Errorf("this host has no PMU called %s: see /%s", name, sysfs.Devices)), nil
		case m.tree.Exists(p.path("cpumask")):
			return e.Lacking(fmt.Errorf("%s counts for a whole socket, and cannot tell processes or CPUs apart", name)), nil
		}
		e.Hardware = p.typ != unix.PERF_TYPE_SOFTWARE && p.typ != unix.PERF_TYPE_TRACEPOINT
	}
	return m.encode(e, pmus, func(pmu) encoding { return encoding{terms: terms} })
}

// modified applies perf's modifiers: u, k and h choose the privilege levels, and p asks for precise samples.
func modified(e perfevent.Event, modifiers string) (perfevent.Event, error) {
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
	// Cycles and instructions are not about memory, and what a PMU gives as their address is junk.
	if precise > 0 && e.Hardware && e.Kind != "cycles" && e.Kind != "instructions" {
		e.Address = true
	}
	for i := range e.Codes {
		e.Codes[i].Exclude = all &^ cmp.Or(chosen, all)
		if e.Hardware {
			e.Codes[i].Precise = max(e.Codes[i].Precise, min(precise, 3))
		}
	}
	return e, nil
}
