package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres"
	"github.com/cacheprof/cacheprof/probes/events"
)

// addCompletion adds the completion command, and teaches it the values that several commands' flags take.
func addCompletion(root *cobra.Command) {
	flagValues := map[string]cobra.CompletionFunc{
		"placement": completeList(func() []string { return []string{"local", "remote", "interleave", "default"} }),
		"cache":     completeList(func() []experiment.Cache { return experiment.AllCaches }),
		"study":     completeList(postgres.Studies),
		"format":    completeList(formatNames),
		"event":     completeList(eventNames),
	}
	for _, cmd := range root.Commands() {
		for name, complete := range flagValues {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails where the command has no such flag.
		}
		if cmd.Name() == "lab" {
			cmd.ValidArgsFunction = completeStudy
		}
	}

	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print the script that completes commands in a shell"
	completion.Long = `Completion prints a script with which a shell completes commands, flags, studies, events and
placements. The packages and "make install" have already installed those for bash, zsh and fish.`
	completion.Example = "  source <(cacheprof completion bash)"
}

// completeList completes the last item of a list with commas.
func completeList[S ~string](choices func() []S) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		done := typed[:strings.LastIndex(typed, ",")+1]
		for _, choice := range choices() {
			if !slices.Contains(strings.Split(done, ","), string(choice)) {
				offers = append(offers, done+string(choice))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeStudy(_ *cobra.Command, args []string, _ string) (offers []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, study := range studyChoices() {
			offers = append(offers, cobra.CompletionWithDesc(study.ID, study.Title))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

func eventNames() []string {
	names := []string{"cpu-clock", "task-clock", "page-faults", "context-switches"}
	for _, event := range events.Portable() {
		names = append(names, event.Name)
	}
	return names
}
