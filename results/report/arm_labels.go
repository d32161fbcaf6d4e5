package report

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/jedib0t/go-pretty/v6/text"
)

// maxSettingsLabel is the widest name made of settings that stands whole. It fits any one of PostgreSQL's.
const maxSettingsLabel = 44

var (
	// settingsName matches an arm's name such as "patched work_mem=4MB jit=on".
	settingsName = regexp.MustCompile(`^([^\s=]+ )?[a-z_][\w.]*=\S*( [a-z_][\w.]*=\S*)*$`)
	settingKey   = regexp.MustCompile(`(^| )[\w.]+=`)
)

// armLabels returns what tables call each arm: its name if that is short, or else its settings' values, or a number.
func armLabels(arms []string) map[string]string {
	isLong := func(arm string) bool { return text.StringWidth(arm) > maxSettingsLabel }
	// All arms are shortened if one is, so that they can be read against each other.
	shorten := slices.ContainsFunc(arms, isLong)
	labels := map[string]string{}
	uses := map[string]int{}
	for _, arm := range arms {
		labels[arm] = arm
		if shorten && settingsName.MatchString(arm) {
			labels[arm] = settingKey.ReplaceAllString(arm, "$1")
		}
		uses[labels[arm]]++
	}
	for i, arm := range arms {
		label := labels[arm]
		fits := text.StringWidth(label) <= maxLabel || settingsName.MatchString(arm) && !isLong(label)
		if !fits || label == "" || uses[label] > 1 {
			labels[arm] = fmt.Sprintf("arm %d", i+1)
		}
	}
	return labels
}
