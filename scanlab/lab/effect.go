package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// An effect finds a ratio between rows, and describes what it compares. It fails if a row was not measured.
type effect func(rows) (results.Comparison, string, error)

// change is a metric in one row over the same in another.
func change(metric string, of, against rowKey) effect {
	return func(r rows) (results.Comparison, string, error) {
		s, err := r.samples(metric, of, against)
		if err != nil {
			return results.Comparison{}, "", err
		}
		return results.Compare(s[0], s[1]), fmt.Sprintf("%s of %v against %v", metric, of, against), nil
	}
}

// constant is an effect that has been worked out already.
func constant(c results.Comparison) effect {
	return func(rows) (results.Comparison, string, error) { return c, "", nil }
}

// timeOf is the change in time.
func timeOf(of, against rowKey) effect { return change(results.Time, of, against) }

// changeInChange is a/aBase over b/bBase: it falls if a gains more on its base than b does on its own.
func changeInChange(metric string, a, aBase, b, bBase rowKey) effect {
	return func(r rows) (results.Comparison, string, error) {
		s, err := r.samples(metric, a, aBase, b, bBase)
		if err != nil {
			return results.Comparison{}, "", err
		}
		subject := fmt.Sprintf("%s of %v / %v against %v / %v", metric, a, aBase, b, bBase)
		return results.CompareRatios(s[0], s[1], s[2], s[3]), subject, nil
	}
}

// A rowKey picks the first row of an arm that has the given parameter values.
type rowKey struct {
	arm       string
	placement numa.Placement // if empty, any that was measured
	values    []string
}

// row picks an arm's row by the values of its parameters, whatever their names.
func row(arm string, paramValues ...string) rowKey { return rowKey{arm: arm, values: paramValues} }

func (k rowKey) under(placement numa.Placement) rowKey {
	k.placement = placement
	return k
}

func (k rowKey) String() string {
	details := slices.Clone(k.values)
	if k.placement != "" {
		details = append(details, string(k.placement))
	}
	if len(details) == 0 {
		return k.arm
	}
	return k.arm + " (" + strings.Join(details, ", ") + ")"
}

func (k rowKey) matches(r results.Row) bool {
	params := slices.Collect(maps.Values(r.Params))
	if r.Arm != k.arm || slices.ContainsFunc(k.values, func(v string) bool { return !slices.Contains(params, v) }) {
		return false
	}
	if k.placement == "" {
		return r.Metrics[results.Time].Source == results.Kernel
	}
	return r.Placement == string(k.placement)
}

// rows are the results of one study.
type rows []results.Row

// samples returns each key's measured samples. A projection never decides a claim.
func (r rows) samples(metric string, keys ...rowKey) ([][]float64, error) {
	var all [][]float64
	for _, k := range keys {
		i := slices.IndexFunc(r, k.matches)
		if i < 0 && k.placement == "" {
			// No placement was measured. Any row of the arm has the reason.
			i = slices.IndexFunc(r, k.under(numa.Placement(r[0].Placement)).matches)
		}
		if i < 0 {
			return nil, fmt.Errorf("%v was not run", k)
		}
		m := r[i].Metrics[metric]
		if m.Source == results.Projected {
			return nil, errors.New("this host can measure only local memory")
		}
		if !m.Available() {
			return nil, fmt.Errorf("%s is unavailable: %s", metric, cmp.Or(m.Reason, "it was not counted"))
		}
		all = append(all, m.Samples)
	}
	return all, nil
}
