package postgres

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// maxArms bounds the servers of a round, and the copies of the data on disk.
const maxArms = 64

var errManyArms = fmt.Errorf("that makes more than %d arms; give fewer builds, or vary fewer values", maxArms)

// A build is one installation of PostgreSQL, and what is known of the data that its set-up made.
type build struct {
	name, prefix string
	settings     []string

	programs cluster.Build
	version  string
	data     data
}

// An arm is a build with the settings that tell it from the build's other arms.
type arm struct {
	name    string
	build   *build
	varied  []string
	cluster *cluster.Cluster
}

func (a *arm) settings() []string { return slices.Concat(a.build.settings, a.varied) }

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

// A setting is the value of --set or --vary.
type setting struct{ build, name, value string }

var settingSyntax = regexp.MustCompile(`^(?:([^=]+):)?\s*([\w.]+)\s*=\s*(.*)$`)

func parseSetting(flag string, builds []*build) (setting, error) {
	parts := settingSyntax.FindStringSubmatch(flag)
	if parts == nil {
		return setting{}, fmt.Errorf("%q is not a setting; want NAME=VALUE, or BUILD:NAME=VALUE for one build", flag)
	}
	s := setting{parts[1], strings.ToLower(parts[2]), parts[3]}
	if cluster.Reserved(s.name) {
		return s, fmt.Errorf("%s cannot be set: cacheprof keeps each server to its own scratch folder, socket and log", s.name)
	}
	if !slices.ContainsFunc(builds, s.appliesTo) {
		return s, fmt.Errorf("%s: no build is called %s", flag, s.build)
	}
	return s, nil
}

func (s setting) appliesTo(b *build) bool { return s.build == "" || s.build == b.name }

// parseArms gives each build its settings, and an arm for every combination of the values that it varies.
func parseArms(builds []*build, set, vary []string) ([]*arm, error) {
	var arms []*arm
	for _, b := range builds {
		arms = append(arms, &arm{build: b})
	}
	for _, flag := range set {
		s, err := parseSetting(flag, builds)
		if err != nil {
			return nil, err
		}
		for _, b := range builds {
			if s.appliesTo(b) {
				b.settings = append(b.settings, s.name+"="+s.value)
			}
		}
	}
	for _, flag := range vary {
		s, err := parseSetting(flag, builds)
		if err == nil {
			arms, err = multiply(arms, s)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, a := range arms {
		words := a.varied
		if len(builds) > 1 || len(words) == 0 {
			words = append([]string{a.build.name}, words...)
		}
		a.name = strings.Join(words, " ")
	}
	return arms, nil
}

func multiply(arms []*arm, s setting) (more []*arm, err error) {
	var values []string
	for value := range strings.SplitSeq(s.value, ",") {
		if value = s.name + "=" + strings.TrimSpace(value); slices.Contains(values, value) {
			return nil, fmt.Errorf("--vary has %s twice", value)
		}
		values = append(values, value)
	}
	if len(values) < 2 {
		return nil, fmt.Errorf("--vary %s needs two or more values, with commas between; --set takes one", s.name)
	}
	for _, a := range arms {
		if !s.appliesTo(a.build) {
			more = append(more, a)
			continue
		}
		if slices.ContainsFunc(a.varied, func(earlier string) bool { return strings.HasPrefix(earlier, s.name+"=") }) {
			return nil, fmt.Errorf("%s is varied twice; give all of its values at once", s.name)
		}
		for _, value := range values {
			more = append(more, &arm{build: a.build, varied: append(slices.Clone(a.varied), value)})
		}
	}
	if len(more) > maxArms {
		return nil, errManyArms
	}
	return more, nil
}
