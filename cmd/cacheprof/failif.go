package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/results"
)

// failIf is the value of --fail-if. Its zero value is no condition.
type failIf struct {
	text string
	// slower is whether to judge times, and limit the ratio to the baseline's that they must not exceed.
	// A row without a result meets any condition.
	slower bool
	limit  float64
}

func (f *failIf) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(f, "fail-if", "exit with status 3 on `CONDITION`: 'slower>3%' (clearly so, or a failed row) or failed")
}

func (f *failIf) Set(text string) error {
	if f.text != "" {
		return errors.New("give it once; 'slower>3%' includes failed")
	}
	*f = failIf{text: text}
	condition := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if condition == "failed" {
		return nil
	}
	// A bare "slower" is refused: it is what a shell leaves of slower>3% without quotes.
	threshold, isSlower := strings.CutPrefix(condition, "slower>")
	threshold, isPercent := strings.CutSuffix(threshold, "%")
	percent, err := strconv.ParseFloat(threshold, 64)
	if inRange := percent >= 0 && percent < 1e6; !isSlower || !isPercent || err != nil || !inRange {
		return errors.New("want 'slower>3%', in quotes and with any percentage from 0 up, or failed")
	}
	f.slower, f.limit = true, 1+percent/100
	return nil
}

func (f *failIf) String() string { return f.text }
func (f *failIf) Type() string   { return "condition" }

// conditionError says what met the condition of --fail-if.
type conditionError struct{ error }

// check returns a conditionError if a run meets the condition, and another error if there is nothing to
// judge it by. It warns of each row that may be past the threshold, but not clearly.
func (f *failIf) check(cmd *cobra.Command, runs ...*results.Run) error {
	if f.text == "" {
		return nil
	}
	var met []string
	var errs []error
	for _, run := range runs {
		prefix := ""
		if len(runs) > 1 {
			prefix = run.Name + ": "
		}
		reasons, doubts, compared := f.judge(run)
		for _, reason := range reasons {
			met = append(met, prefix+reason)
		}
		for _, doubt := range doubts {
			warn(cmd, prefix+doubt)
		}
		if f.slower && !compared {
			errs = append(errs, fmt.Errorf("%s--fail-if %s has nothing to judge: "+
				"it needs a baseline and another arm, measured in the same run for at least 2 rounds", prefix, f.text))
		}
	}
	if len(met) > 0 {
		return conditionError{fmt.Errorf("--fail-if %s is met:\n  %s", f.text, strings.Join(met, "\n  "))}
	}
	return errors.Join(errs...)
}

// judge describes the rows that meet the condition, and those whose estimate does but whose interval does not.
func (f *failIf) judge(run *results.Run) (met, doubts []string, compared bool) {
	roles := map[[2]string]results.Role{}
	for _, study := range run.Studies {
		for name, arm := range study.Arms {
			roles[[2]string{study.ID, name}] = arm.Role
		}
	}
	for _, row := range run.Rows {
		change := row.VersusBaseline[results.Time]
		switch {
		case row.Skipped && !slices.Contains(run.Placements, row.Placement):
		case row.Error != "":
			met = append(met, rowName(row)+" has no result: "+row.Error)
		case f.slower && change.HasInterval() && roles[[2]string{row.Study, row.Arm}] == "":
			compared = true
			if change.Verdict == results.Higher && change.Low > f.limit {
				met = append(met, fmt.Sprintf("%s is slower: %v", rowName(row), change))
			} else if change.Ratio > f.limit {
				doubts = append(doubts, fmt.Sprintf("%s is at %v, which is not clearly %s; more rounds would tell",
					rowName(row), change, f.text))
			}
		}
	}
	return met, doubts, compared
}

// rowName reads like "patched (local, query=q3)".
func rowName(row results.Row) string {
	keys := []string{row.Placement}
	for _, name := range slices.Sorted(maps.Keys(row.Params)) {
		keys = append(keys, name+"="+row.Params[name])
	}
	return row.Arm + " (" + strings.Join(keys, ", ") + ")"
}
