package postgres

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

const tpcbLike = "tpcb-like"

// BuiltInScripts are pgbench's own.
var BuiltInScripts = []string{tpcbLike, "simple-update", "select-only"}

// A pgbenchScript is one kind of transaction. Only pgbench parses its text.
type pgbenchScript struct {
	// source is a built-in script's name, or a path.
	source string
	// weight is "@N", or empty.
	weight     string
	name, text string
}

// A mix is the scripts among which one run of pgbench chooses, by their weights.
type mix []*pgbenchScript

var weightSuffix = regexp.MustCompile(`@\d+$`)

func parseMixes(flags []string) (mixes []mix, err error) {
	var sources []string
	for _, flag := range flags {
		var m mix
		for word := range strings.SplitSeq(flag, ",") {
			word = strings.TrimSpace(word)
			s := &pgbenchScript{weight: weightSuffix.FindString(word)}
			if s.source = strings.TrimSuffix(word, s.weight); s.source == "" {
				return nil, fmt.Errorf("--pgbench %q: want SCRIPT or SCRIPT@WEIGHT, with commas between", flag)
			}
			m, sources = append(m, s), append(sources, s.source)
		}
		if !slices.ContainsFunc(m, func(s *pgbenchScript) bool { return strings.TrimRight(s.weight, "0") != "@" }) {
			return nil, fmt.Errorf("--pgbench %s: at least one weight must be above 0", flag)
		}
		mixes = append(mixes, m)
	}
	var names []string
	for _, m := range mixes {
		for _, s := range m {
			s.name = nameAmong(sources, s.source)
		}
		if slices.Contains(names, m.name()) {
			return nil, errors.New("the same --pgbench is given twice")
		}
		names = append(names, m.name())
	}
	return mixes, nil
}

func (s *pgbenchScript) isBuiltIn() bool { return slices.Contains(BuiltInScripts, s.source) }

func (s *pgbenchScript) read() (err error) {
	if s.isBuiltIn() {
		return nil
	}
	s.text, err = script.ReadText(s.source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is neither a file nor a built-in script, which are %s",
			s.source, strings.Join(BuiltInScripts, ", "))
	case strings.ContainsRune(s.text, 0):
		return fmt.Errorf("%s has NUL bytes, so it is not a pgbench script; save it as UTF-8", s.source)
	case !strings.Contains(s.text, "\n"):
		// pgbench ends a line only at a line feed.
		s.text = strings.ReplaceAll(s.text, "\r", "\n")
	}
	return err
}

// checkKeeps refuses a script that overrides one of the settings. They cannot be read back on pgbench's connections.
func (s *pgbenchScript) checkKeeps(all settings) error {
	for _, given := range all {
		sets := `(?im)(^|;)\s*set\s+(local\s+|session\s+)?"?NAME"?\s*(=|to\b)|\bset_config\s*\(\s*'NAME'`
		if regexp.MustCompile(strings.ReplaceAll(sets, "NAME", regexp.QuoteMeta(given.name))).MatchString(s.text) {
			return fmt.Errorf("%v would not be in force: %s sets it too; remove one of the two", given, s.source)
		}
	}
	return nil
}

// listing quotes a user's script, line by line.
func (s *pgbenchScript) listing() results.Listing {
	var lines []string
	for line := range strings.Lines(lineContinuation.ReplaceAllString(s.text, " ")) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "--") {
			lines = append(lines, line)
		}
	}
	return quote("Script "+s.name, lines)
}

var lineContinuation = regexp.MustCompile(`\\\r?\n`)

func (m mix) name() string {
	var names []string
	for _, s := range m {
		names = append(names, s.name+s.weight)
	}
	return strings.Join(names, ",")
}

// scriptFile names the copy of a mix's script. pgbench reads a copy, which is UTF-8 and open to its user.
func scriptFile(index int) string { return "pgbench-script-" + strconv.Itoa(index) + ".sql" }

// install copies the scripts to where pgbench runs, and returns the options that name them.
func (m mix) install(server *cluster.Server) (args []string, err error) {
	for i, s := range m {
		if s.isBuiltIn() {
			args = append(args, "--builtin="+s.source+s.weight)
			continue
		}
		if err := server.WriteFile(scriptFile(i), s.text); err != nil {
			return nil, err
		}
		args = append(args, "--file="+scriptFile(i)+s.weight)
	}
	return args, nil
}

// failure quotes pgbench from its first error on, with the user's names for the scripts.
func (m mix) failure(state *os.ProcessState, output string) error {
	const maxLines = 6
	lines := m.errorLines(output)
	text := strings.Join(lines[:min(len(lines), maxLines)], "\n")
	if strings.Contains(text, `command "setrandom"`) {
		text += "\nSince PostgreSQL 9.6, that is written \\set NAME random(MIN, MAX)."
	}
	return fmt.Errorf("pgbench failed (%v):\n%s", state, text)
}

var pgbenchError = regexp.MustCompile(`pgbench: (error|fatal): `)

func (m mix) errorLines(output string) []string {
	if at := pgbenchError.FindStringIndex(output); at != nil {
		output = output[at[1]:]
	}
	var renames []string
	for i, s := range m {
		renames = append(renames, scriptFile(i), s.source, fmt.Sprintf("script %d ", i), "script "+s.name+" ")
	}
	output = render.MaskSecrets(strings.NewReplacer(renames...).Replace(output))
	return strings.Split(strings.TrimSpace(output), "\n")
}
