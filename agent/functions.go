package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/cacheprof/cacheprof/agent/internal/spaces"
	"github.com/cacheprof/cacheprof/agent/internal/symbols"
)

// A function is a place for a probe.
type function struct {
	object *spaces.Object
	symbols.Probe
}

// findAll returns the functions that the names stand for, each once even if it has two of them.
func findAll(ctx context.Context, names []string, target Target, tracker *spaces.Tracker) (functions []function, _ error) {
	objects := objectsOf(ctx, target, tracker)
	seen := map[function]bool{}
	for _, name := range names {
		among := objects
		if path, rest, ok := cutFile(name); ok {
			object := tracker.Open(path)
			if object.Err != nil {
				return nil, fmt.Errorf("cannot count %s: %w", name, object.Err)
			}
			name, among = rest, []*spaces.Object{object}
		}
		found, err := findFunctions(ctx, name, among)
		if err != nil {
			return nil, err
		}
		for _, f := range found {
			if place := (function{f.object, symbols.Probe{Offset: f.Offset}}); !seen[place] {
				seen[place], functions = true, append(functions, f)
			}
		}
	}
	return functions, nil
}

// objectsOf returns what a target has mapped and, for a command, what it is likely to.
func objectsOf(ctx context.Context, target Target, tracker *spaces.Tracker) (objects []*spaces.Object) {
	for _, pid := range target.processes() {
		for _, m := range tracker.Space(pid) {
			objects = append(objects, m.Object)
		}
	}
	if command, ok := target.(*command); ok {
		for _, path := range filesOf(ctx, command.cmd, tracker.Space(command.cmd.Process.Pid)) {
			objects = append(objects, tracker.Open(path))
		}
	}
	return objects
}

// cutFile splits FILE:FUNCTION. A C++ name has its colons in pairs.
func cutFile(name string) (path, function string, ok bool) {
	path, function, ok = strings.Cut(name, ":")
	return path, function, ok && !strings.HasPrefix(function, ":")
}

func findFunctions(ctx context.Context, name string, objects []*spaces.Object) ([]function, error) {
	var (
		found  []function
		tables []*symbols.Table
		seen   = map[*spaces.Object]bool{}
	)
	for _, object := range objects {
		if seen[object] || !object.IsFile() {
			continue
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		seen[object] = true
		table := symbols.New(object.ELF)
		probes, err := table.Find(name)
		if err != nil {
			return nil, fmt.Errorf("cannot count %s: %w", name, err)
		}
		for _, probe := range probes {
			found = append(found, function{object, probe})
		}
		tables = append(tables, table)
	}
	if len(found) > 0 {
		return found, nil
	}
	advice := "it may have been inlined or stripped; for a file that is loaded later, write FILE:" + name
	if near := symbols.Near(name, tables...); len(near) > 0 {
		advice = "did you mean " + strings.Join(near, ", ") + "?"
	}
	return nil, fmt.Errorf("the target has no function %s: %s", name, advice)
}
