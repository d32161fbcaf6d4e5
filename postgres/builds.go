package postgres

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/results"
)

// buildOptions say how a build was made. They leave out folders and warnings, which change no code.
type buildOptions struct {
	compiler string
	// flags are the preprocessor's, the compiler's and the linker's.
	flags     []string
	configure []string
}

// readBuildOptions asks the server itself, since an installation may lack pg_config, or have another build's.
func readBuildOptions(conn *cluster.Conn) (buildOptions, error) {
	const sql = `select coalesce(substring(version() from 'compiled by (.*), \d+-bit'), 'an unknown compiler'),
		concat_ws(' ', c ->> 'CPPFLAGS', c ->> 'CFLAGS', c ->> 'LDFLAGS'), c ->> 'CONFIGURE'
		from (select json_object_agg(name, setting) c from pg_catalog.pg_config) config`
	rows, err := conn.Rows(sql)
	if err != nil {
		return buildOptions{}, err
	}
	return buildOptions{rows[0][0], significantOptions(rows[0][1]), significantOptions(rows[0][2])}, nil
}

// insignificantOption matches folders, warnings, and configure's variables, which reappear in the flags.
var insignificantOption = regexp.MustCompile(`^(-[IL]|-isystem|-W[^lpa]|-W[lpa][^,]|-Wl,-rpath|-f\w+-prefix-map=|` +
	`[/$]|--[\w-]+=[/$]|\w+=|--(enable|disable)-(option-checking|silent-rules|maintainer-mode|dependency-tracking))`)

func significantOptions(text string) []string {
	words, err := shellquote.Split(text)
	if err != nil {
		words = strings.Fields(text)
	}
	return slices.Compact(slices.DeleteFunc(words, insignificantOption.MatchString))
}

func (o buildOptions) String() string {
	text := "compiled by " + o.compiler
	if len(o.flags) > 0 {
		text += ", with " + strings.Join(o.flags, " ")
	}
	if len(o.configure) > 0 {
		text += "; configure " + strings.Join(o.configure, " ")
	}
	return render.MaskSecrets(text)
}

// describeBuilds has a note for each way in which builds were made, and warns if there are several.
func (c *Comparison) describeBuilds(study *results.Study) {
	var descriptions []string
	names := map[string][]string{}
	for _, b := range c.builds {
		text := b.version + ", " + b.options.String()
		if names[text] == nil {
			descriptions = append(descriptions, text)
		}
		names[text] = append(names[text], b.name)
		if differences := b.differencesFrom(c.builds[0]); len(differences) > 0 {
			c.session.Warn(fmt.Sprintf("builds %s and %s differ in %s", b.name, c.builds[0].name,
				render.MaskSecrets(strings.Join(differences, ", and in "))))
		}
	}
	for _, text := range descriptions {
		study.Notes = append(study.Notes, "Build "+strings.Join(names[text], " and ")+": "+text)
	}

	isProfiled := func(row results.Row) bool { return row.Profile != "" }
	for _, b := range c.builds {
		if slices.ContainsFunc(c.session.Run.Rows, isProfiled) && b.programs.Stripped() {
			c.session.Warn(fmt.Sprintf("build %s is stripped, so its profiles name only the exported functions; %s",
				b.name, b.programs.SymbolsAdvice()))
		}
	}
}

func (b *build) differencesFrom(base *build) (differences []string) {
	if b.version != base.version {
		differences = append(differences, fmt.Sprintf("version (%s against %s)", b.version, base.version))
	}
	if ours, theirs := b.options.compiler, base.options.compiler; ours != theirs {
		differences = append(differences, fmt.Sprintf("compiler (%s against %s)", ours, theirs))
	}
	compare := func(kind string, ours, theirs []string) {
		if slices.Equal(ours, theirs) {
			return
		}
		only := slices.Concat(onlyIn(b.name, ours, theirs), onlyIn(base.name, theirs, ours))
		if len(only) == 0 {
			only = []string{"their order"}
		}
		differences = append(differences, fmt.Sprintf("%s (%s)", kind, strings.Join(only, "; ")))
	}
	compare("flags", b.options.flags, base.options.flags)
	// The order of flags matters, as in -O2 -O0.
	compare("configure options", slices.Sorted(slices.Values(b.options.configure)),
		slices.Sorted(slices.Values(base.options.configure)))
	return differences
}

// onlyIn words the first few options that a build has and another lacks, if there are any.
func onlyIn(name string, options, others []string) []string {
	const maxListed = 4
	only := slices.DeleteFunc(slices.Clone(options), func(option string) bool { return slices.Contains(others, option) })
	if len(only) == 0 {
		return nil
	}
	if more := len(only) - maxListed; more > 0 {
		only = append(only[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return []string{"only " + name + " has " + strings.Join(only, " ")}
}
