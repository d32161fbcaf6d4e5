package main

import (
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/results/profiles"
)

// addSelectionFlags gives a command the flags that choose some of a profile's samples.
func addSelectionFlags(cmd *cobra.Command, selection *profiles.Selection) {
	flags := cmd.Flags()
	flags.Func("focus", "keep the stacks in which a function, file or binary matches `REGEXP`",
		setRegexp(&selection.Focus))
	flags.Func("ignore", "drop the stacks in which a function, file or binary matches `REGEXP`",
		setRegexp(&selection.Ignore))

	selection.Where = map[string][]string{}
	flags.Func("where", "keep the samples that have exactly `LABEL=VALUE`; may be repeated", func(text string) error {
		label, value, ok := strings.Cut(text, "=")
		if !ok || label == "" {
			return errors.New("write LABEL=VALUE, such as data=[heap]")
		}
		selection.Where[label] = append(selection.Where[label], value)
		return nil
	})
}

func setRegexp(pattern **regexp.Regexp) func(string) error {
	return func(text string) (err error) {
		if *pattern != nil {
			return errors.New("give it once; 'a|b' matches either")
		}
		if text != "" { // As in pprof, an empty one is none.
			*pattern, err = regexp.Compile(text)
		}
		return err
	}
}
