package postgres

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// maxArms bounds the servers of a round, and the copies of the data on disk.
const maxArms = 64

var errManyArms = fmt.Errorf("that makes more than %d arms; give fewer builds, or vary fewer values", maxArms)

// A build is one installation of PostgreSQL, with the settings of all its arms.
type build struct {
	name, prefix string
	settings     settings

	programs cluster.Build
	version  string
	options  buildOptions
}

// An arm is a build with the settings that tell it from the build's other arms.
type arm struct {
	name   string
	build  *build
	varied settings

	// shaping holds those varied settings that may shape the data, and so apply to the set-up too.
	shaping settings
	data    *dataset
	cluster *cluster.Cluster
}

func (a *arm) settings() settings { return slices.Concat(a.build.settings, a.varied) }

// wrap puts the arm's name before an error, if there is one.
func (a *arm) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", a.name, err)
}

func (a *arm) sharesDataWith(other *arm) bool {
	return a.build == other.build && slices.Equal(a.shaping, other.shaping)
}

// dataDifference says how the set-up treated two arms differently, or is empty.
func (a *arm) dataDifference(other *arm) string {
	tables := a.data.differingTables(other.data)
	if len(tables) == 0 {
		return ""
	}
	text := "the set-up left different rows in table " + tables[0]
	if len(tables) > 1 {
		text += fmt.Sprintf(" and %d more", len(tables)-1)
	}
	if a.data.firstRandom != other.data.firstRandom {
		text += "; " + otherRandom
	}
	return text
}

const otherRandom = "random() gives other numbers in these two versions, whatever the seed"

func parseBuilds(flags []string) ([]*build, error) {
	if len(flags) == 0 {
		return []*build{{name: "postgres"}}, nil
	}
	if len(flags) > maxArms {
		return nil, errManyArms
	}
	var builds []*build
	for _, flag := range flags {
		name, prefix, named := strings.Cut(flag, "=")
		if !named {
			name, prefix = filepath.Base(flag), flag
		}
		if name == "" || prefix == "" {
			return nil, fmt.Errorf("--build %q: want NAME=PREFIX, as in head=/opt/pg-head", flag)
		}
		if slices.ContainsFunc(builds, func(b *build) bool { return b.name == name }) {
			return nil, fmt.Errorf("two builds are called %s; give each its own name, as NAME=PREFIX", name)
		}
		builds = append(builds, &build{name: name, prefix: prefix})
	}
	return builds, nil
}

// A settingFlag is the argument of --set or --vary. An empty build means all of them.
type settingFlag struct {
	setting
	build string
}

var settingSyntax = regexp.MustCompile(`^(?:([^=]+):)?\s*([\w.]+)\s*=\s*(.*)$`)

func parseSettingFlag(flag string, builds []*build) (settingFlag, error) {
	parts := settingSyntax.FindStringSubmatch(flag)
	if parts == nil {
		return settingFlag{}, fmt.Errorf("%q is not a setting; want NAME=VALUE, or BUILD:NAME=VALUE for one build",
			render.MaskSecrets(flag))
	}
	f := settingFlag{setting{name: strings.ToLower(parts[2]), value: parts[3]}, parts[1]}
	if cluster.Reserved(f.name) {
		return f, fmt.Errorf("%s cannot be set: cacheprof keeps each server to its own scratch folder, socket and log",
			f.name)
	}
	if !slices.ContainsFunc(builds, f.appliesTo) {
		return f, fmt.Errorf("%s: no build is called %s", render.MaskSecrets(flag), f.build)
	}
	return f, nil
}

func (f settingFlag) appliesTo(b *build) bool { return f.build == "" || f.build == b.name }

// parseArms gives each build its settings, and an arm for every combination of the values that it varies.
func parseArms(builds []*build, set, vary []string) ([]*arm, error) {
	var arms []*arm
	for _, b := range builds {
		arms = append(arms, &arm{build: b})
	}
	for _, flag := range set {
		f, err := parseSettingFlag(flag, builds)
		if err != nil {
			return nil, err
		}
		for _, b := range builds {
			if f.appliesTo(b) {
				b.settings = append(b.settings, f.setting)
			}
		}
	}
	for _, flag := range vary {
		f, err := parseSettingFlag(flag, builds)
		if err == nil {
			arms, err = multiply(arms, f)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, a := range arms {
		for _, s := range a.settings() {
			if s.name == dataChecksums && s.value != "on" && s.value != "off" {
				return nil, fmt.Errorf("%s takes on or off", dataChecksums)
			}
		}
	}
	nameArms(arms, len(builds) > 1)
	return arms, nil
}

func nameArms(arms []*arm, severalBuilds bool) {
	uses := map[string]int{}
	for _, a := range arms {
		words := a.varied.shown()
		if severalBuilds || len(words) == 0 {
			words = append([]string{a.build.name}, words...)
		}
		a.name = strings.Join(words, " ")
		// Values that differ only in a password look alike.
		if uses[a.name]++; uses[a.name] > 1 {
			a.name += fmt.Sprintf(" (%d)", uses[a.name])
		}
	}
}

// multiply replaces each arm that a --vary applies to with one for each of its values.
func multiply(arms []*arm, f settingFlag) (more []*arm, err error) {
	var values settings
	for value := range strings.SplitSeq(f.value, ",") {
		s := setting{f.name, strings.TrimSpace(value)}
		if slices.Contains(values, s) {
			return nil, fmt.Errorf("--vary has %v twice", s)
		}
		values = append(values, s)
	}
	if len(values) < 2 {
		return nil, fmt.Errorf("--vary %s needs two or more values, with commas between; --set takes one", f.name)
	}
	for _, a := range arms {
		if !f.appliesTo(a.build) {
			more = append(more, a)
			continue
		}
		if slices.ContainsFunc(a.varied, func(earlier setting) bool { return earlier.name == f.name }) {
			return nil, fmt.Errorf("%s is varied twice; give all of its values at once", f.name)
		}
		for _, s := range values {
			more = append(more, &arm{build: a.build, varied: append(slices.Clone(a.varied), s)})
		}
	}
	if len(more) > maxArms {
		return nil, errManyArms
	}
	return more, nil
}
