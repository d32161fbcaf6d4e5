package events

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/explain"
	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// machine is all that the meaning of a name depends on.
type machine struct {
	tree   sysfs.Tree
	cores  []pmu
	recipe *recipe // nil for an unknown CPU
}

var thisMachine = sync.OnceValue(func() machine { return readMachine(sysfs.Host) })

func readMachine(tree sysfs.Tree) machine {
	m := machine{tree: tree, cores: corePMUs(tree)}
	// POWER's fallback driver knows only the architected events (arch/powerpc/perf/generic-compat-pmu.c).
	if tree.Text(sysfs.Devices+"/cpu/caps/pmu_name") == "ISAv3" {
		return m
	}
	id := tree.CPU().ID
	for i, r := range recipes {
		if regexp.MustCompile("^(" + r.cpus + ")$").MatchString(id) {
			m.recipe = &recipes[i]
			break
		}
	}
	return m
}

// Recipe names the family of CPUs whose recipe this host uses, or is "" if there is none.
func Recipe() string {
	if r := thisMachine().recipe; r != nil {
		return r.name
	}
	return ""
}

// resolve takes a portable or generic name in its main spelling.
func (m machine) resolve(name string) Event {
	var e Event
	if attr, ok := generic[name]; ok && name != llcLoads && name != llcMisses {
		e = m.generic(attr)
	} else {
		e = m.portable(name)
		if name != llcMisses {
			witness := m.portable(llcMisses)
			witness.kind = llcMisses
			e.witness = &witness
		}
	}
	e.Name, e.kind = name, name
	return e
}

func (m machine) generic(attr unix.PerfEventAttr) Event {
	if attr.Type == unix.PERF_TYPE_SOFTWARE {
		return Event{codes: []perfevent.Code{{Type: attr.Type, Config: attr.Config}}, basis: "counted by the kernel"}
	}
	e := Event{hardware: true, basis: "the kernel's generic event"}
	if len(m.cores) == 0 {
		return e.lacking(explain.NoPMU(m.tree))
	}
	for _, p := range m.cores {
		code := p.code(attr.Config)
		code.Type = attr.Type
		if len(m.cores) > 1 { // the upper half names the PMU
			code.Config |= uint64(p.typ) << unix.PERF_PMU_TYPE_SHIFT
		}
		e.codes = append(e.codes, code)
	}
	return e
}

func (m machine) portable(name string) Event {
	e := Event{hardware: true}
	switch {
	case len(m.cores) == 0:
		return e.lacking(explain.NoPMU(m.tree))
	case m.recipe == nil && withoutRecipe[name] == "":
		return e.lacking(errors.New("cacheprof has no recipe for this CPU, and the kernel no generic event"))
	case m.recipe == nil:
		e = m.generic(generic[withoutRecipe[name]])
		e.caveat = "unchecked on this CPU: run cacheprof selftest"
		return e
	case m.recipe.events[name].terms == "":
		return e.lacking(fmt.Errorf("no such event is known for %s", m.recipe.name))
	}

	e.basis = "checked against Linux's tools/perf/pmu-events/arch/" + m.recipe.source
	e, err := m.encode(e, m.cores, func(p pmu) encoding {
		if p.name == "cpu_atom" {
			return m.recipe.atom[name]
		}
		return m.recipe.events[name]
	})
	if err != nil {
		return e.lacking(fmt.Errorf("this kernel's PMU driver does not take the recipe for %s: %w", m.recipe.name, err))
	}
	return e
}

// encode gives an event its codes on each PMU that has an encoding for it.
func (m machine) encode(e Event, pmus []pmu, on func(pmu) encoding) (Event, error) {
	if len(pmus) == 0 {
		return e.lacking(explain.NoPMU(m.tree)), nil
	}
	for _, p := range pmus {
		enc := on(p)
		if enc.terms == "" {
			continue
		}
		for terms := range strings.SplitSeq(enc.terms, " + ") {
			code, err := p.encode(terms)
			if err != nil {
				return e, err
			}
			if p.lacks(code) {
				return e.lacking(fmt.Errorf("this core does not implement event %#x, which would count 0", code.Config)), nil
			}
			if enc.precise {
				code.Precise, e.address = 2, true
			}
			e.codes = append(e.codes, code)
		}
		if enc.caveat != "" {
			e.caveat = enc.caveat
		}
	}
	if len(e.codes) == 0 {
		return e.lacking(errors.New("none of the online cores has such an event")), nil
	}
	e.partial = e.codes[0].CPUs != "" && slices.ContainsFunc(m.cores, func(p pmu) bool {
		return !slices.ContainsFunc(e.codes, func(c perfevent.Code) bool { return c.PMU == p.name })
	})
	return e, nil
}
