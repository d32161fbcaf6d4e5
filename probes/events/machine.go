package events

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// machine is what the meaning of an event's name depends on: the cores' PMUs, and the CPU's recipe.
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

// resolve returns what a portable or generic name means here. The name must not be an alias.
func (m machine) resolve(name string) perfevent.Event {
	var e perfevent.Event
	i := slices.IndexFunc(portable, func(p portableEvent) bool { return p.name == name })
	if i >= 0 && !portable[i].architected {
		p := portable[i]
		e = m.portable(p)
		e.Partner = p.partner
		e.CausedByTrial = p.causedByTrial
		e.Remote = p.remote
		if name != llcMisses {
			e.MemoryControl = new(m.resolve(llcMisses))
		}
	} else {
		e = m.architected(name)
		e.Partner = genericPartner(name)
		e.CausedByTrial = slices.Contains(causedByTrial, name)
	}
	e.Name, e.Kind = name, name
	return e
}

// architected returns an event that needs no recipe. That is the kernel's generic one, except for
// TLB misses on Arm: the kernel counts first-level refills there, and page walks everywhere else.
func (m machine) architected(name string) perfevent.Event {
	if name != tlbMisses || !slices.ContainsFunc(m.cores, pmu.isArm) {
		return m.generic(generic[name])
	}
	e := perfevent.Event{Hardware: true, Basis: "Arm's common event DTLB_WALK"}
	e, err := m.encode(e, m.cores, func(pmu) encoding { return encoding{terms: "event=0x34"} })
	if err != nil {
		return e.Lacking(err)
	}
	return e
}

// generic returns one of the kernel's generic events, with a code for each kind of core.
func (m machine) generic(attr unix.PerfEventAttr) perfevent.Event {
	if attr.Type == unix.PERF_TYPE_SOFTWARE {
		code := perfevent.Code{Type: attr.Type, Config: attr.Config}
		return perfevent.Event{Codes: []perfevent.Code{code}, Basis: "counted by the kernel"}
	}
	e := perfevent.Event{Hardware: true, Basis: "the kernel's generic event"}
	if len(m.cores) == 0 {
		return e.Lacking(perfevent.NoPMU(m.tree))
	}
	for _, p := range m.cores {
		code := p.code(attr.Config)
		code.Type = attr.Type
		if len(m.cores) > 1 {
			// On a hybrid CPU, the upper half of the config says which PMU is meant.
			code.Config |= uint64(p.typ) << unix.PERF_PMU_TYPE_SHIFT
		}
		e.Codes = append(e.Codes, code)
	}
	return e
}

// portable returns the recipe's event, or the kernel's nearest one on a CPU without a recipe.
func (m machine) portable(event portableEvent) perfevent.Event {
	e := perfevent.Event{Hardware: true}
	switch {
	case len(m.cores) == 0:
		return e.Lacking(perfevent.NoPMU(m.tree))
	case m.recipe == nil && event.fallback == "":
		return e.Lacking(errors.New("cacheprof has no recipe for this CPU, and the kernel no generic event"))
	case m.recipe == nil:
		e = m.generic(generic[event.fallback])
		e.Caveat = "unchecked on this CPU: run cacheprof selftest"
		return e
	case m.recipe.events[event.name].terms == "":
		return e.Lacking(fmt.Errorf("no such event is known for %s", m.recipe.name))
	}

	e.Basis = "checked against Linux's tools/perf/pmu-events/arch/" + m.recipe.source
	e, err := m.encode(e, m.cores, func(p pmu) encoding {
		if p.name == "cpu_atom" {
			return m.recipe.atom[event.name]
		}
		return m.recipe.events[event.name]
	})
	if err != nil {
		return e.Lacking(fmt.Errorf("this kernel's PMU driver does not take the recipe for %s: %w", m.recipe.name, err))
	}
	return e
}

// encode gives an event its codes on each PMU that has an encoding for it.
func (m machine) encode(e perfevent.Event, pmus []pmu, on func(pmu) encoding) (perfevent.Event, error) {
	if len(pmus) == 0 {
		return e.Lacking(perfevent.NoPMU(m.tree)), nil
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
				return e.Lacking(fmt.Errorf("this core does not implement event %#x, which would count 0", code.Config)), nil
			}
			if enc.precise {
				code.Precise = 2 // no skid, which every Intel core with PEBS offers
				e.Address = true
			}
			e.Codes = append(e.Codes, code)
		}
		if enc.caveat != "" {
			e.Caveat = enc.caveat
		}
	}
	if len(e.Codes) == 0 {
		return e.Lacking(errors.New("none of the online cores has such an event")), nil
	}
	hasNoCode := func(p pmu) bool {
		return !slices.ContainsFunc(e.Codes, func(c perfevent.Code) bool { return c.PMU == p.name })
	}
	hybrid := e.Codes[0].CPUs != ""
	e.Partial = hybrid && slices.ContainsFunc(m.cores, hasNoCode)
	return e, nil
}
