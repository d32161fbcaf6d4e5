package events

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/probes/internal/perfevent"
	"github.com/cacheprof/cacheprof/probes/internal/sysfs"
)

// pmu is a performance monitoring unit, as its folder in sysfs describes it.
type pmu struct {
	tree sysfs.Tree
	name string
	typ  uint32
	cpus string // set only where the cores are of several kinds
}

func findPMU(tree sysfs.Tree, name string) (pmu, bool) {
	typ, ok := tree.Int(path.Join(sysfs.Devices, name, "type"))
	return pmu{tree: tree, name: name, typ: uint32(typ)}, ok
}

// corePMUs returns the PMU of each kind of core.
func corePMUs(tree sysfs.Tree) []pmu {
	if p, ok := findPMU(tree, "cpu"); ok {
		return []pmu{p}
	}
	var pmus []pmu
	for _, file := range tree.Match(sysfs.Devices + "/*/cpus") {
		if p, ok := findPMU(tree, path.Base(path.Dir(file))); ok && tree.Text(file) != "" {
			p.cpus = tree.Text(file)
			pmus = append(pmus, p)
		}
	}
	if len(pmus) == 1 {
		pmus[0].cpus = ""
	}
	return pmus
}

func (p pmu) path(parts ...string) string {
	return path.Join(sysfs.Devices, p.name, path.Join(parts...))
}

func (p pmu) code(config uint64) perfevent.Code {
	return perfevent.Code{PMU: p.name, CPUs: p.cpus, Type: p.typ, Config: config}
}

// alias returns the terms of an event that the PMU lists by name, or "".
func (p pmu) alias(name string) string {
	if strings.Contains(name, ".") { // NAME.scale and NAME.unit are not events
		return ""
	}
	return p.tree.Text(p.path("events", name))
}

// encode turns "event=0x43,umask=8,edge" into a code. A term may be the name of a listed event.
func (p pmu) encode(terms string) (perfevent.Code, error) {
	code := p.code(0)
	for term := range strings.SplitSeq(terms, ",") {
		term = strings.TrimSpace(term)
		expanded := cmp.Or(p.alias(term), term)
		for term := range strings.SplitSeq(expanded, ",") {
			if err := p.set(&code, term); err != nil {
				return code, err
			}
		}
	}
	return code, nil
}

// set writes one term, such as "umask=8", into a code. A term without a value sets its field to 1.
func (p pmu) set(code *perfevent.Code, term string) error {
	key, text, hasValue := strings.Cut(term, "=")
	key, text = strings.TrimSpace(key), strings.TrimSpace(text)
	fields := map[string]*uint64{"config": &code.Config, "config1": &code.Config1, "config2": &code.Config2}

	// A format such as "config:0-7,32-35" says to which bits of which field the value goes.
	format := p.tree.Text(p.path("format", key))
	if fields[key] != nil {
		format = key + ":0-63"
	}
	name, list, _ := strings.Cut(format, ":")
	bits, err := sysfs.ParseList(list)
	if err != nil || fields[name] == nil {
		return fmt.Errorf("%s has no term or event %q: its terms are %s", p.name, key, strings.Join(p.termNames(), ", "))
	}

	value := uint64(1)
	if hasValue {
		base := 10 // as in perf, a leading zero does not mean octal
		if digits, ok := strings.CutPrefix(text, "0x"); ok {
			text, base = digits, 16
		}
		if value, err = strconv.ParseUint(text, base, 64); err != nil {
			return fmt.Errorf("the value in %q is not a number such as 67 or 0x43", term)
		}
	}
	if value>>len(bits) != 0 {
		return fmt.Errorf("the value in %q does not fit in %d bits", term, len(bits))
	}
	field := fields[name]
	for i, bit := range bits {
		*field &^= 1 << bit
		*field |= (value >> i & 1) << bit
	}
	return nil
}

func (p pmu) termNames() []string {
	names := []string{"config"}
	for _, file := range p.tree.Match(p.path("format", "*")) {
		names = append(names, path.Base(file))
	}
	return names
}

func (p pmu) isArm() bool { return strings.HasPrefix(p.name, "armv") }

// armCommonEvents is how many events Arm's architecture numbers, and its PMUs list if they have them.
const armCommonEvents = 0x40

// lacks reports whether an Arm core says that it does not have an event, which would open and count 0.
func (p pmu) lacks(code perfevent.Code) bool {
	if !p.isArm() || code.Config >= armCommonEvents {
		return false
	}
	return !slices.ContainsFunc(p.tree.Match(p.path("events", "*")), func(file string) bool {
		listed, err := p.encode(p.tree.Text(file))
		return err == nil && listed.Config == code.Config
	})
}
