package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/script"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
)

// defaultSettings are those of the published experiments: one process does the work, the same way each time.
var defaultSettings = []string{
	"max_parallel_workers_per_gather=0", "max_parallel_maintenance_workers=0",
	"jit=off", "autovacuum=off", "synchronize_seqscans=off",
}

// loadingSettings make the set-up quick, and leave little WAL to copy.
var loadingSettings = []string{"fsync=off", "full_page_writes=off", "max_wal_size=128MB", "checkpoint_warning=0"}

// dataChecksums is the one setting that goes to initdb and not to the server.
const dataChecksums = "data_checksums"

// asSuperuser precedes our own SQL on a connection where a query may have changed its role.
// It lasts for that one message.
const asSuperuser = "set local session authorization default; "

// A setting is the value of --set, or one of the values of --vary.
type setting struct{ name, value string }

// String is for showing, so it masks passwords.
func (s setting) String() string { return render.MaskSecrets(s.name + "=" + s.value) }

// In a list of settings, a later one overrides an earlier one of the same name.
type settings []setting

func (all settings) value(name string) (value string) {
	for _, s := range all {
		if s.name == name {
			value = s.value
		}
	}
	return value
}

func (all settings) shown() (words []string) {
	for _, s := range all {
		words = append(words, s.String())
	}
	return words
}

// forServer returns them as cluster.Config takes them.
func (all settings) forServer() (words []string) {
	for _, s := range all {
		if s.name != dataChecksums {
			words = append(words, s.name+"="+s.value)
		}
	}
	return words
}

// checkInForce reads the settings back, and says which of them the session does not have.
// readBySQL names those that the user's SQL reads, which therefore need no library to take effect.
func (all settings) checkInForce(conn *cluster.Conn, readBySQL []string) error {
	for _, s := range all {
		if s.name == dataChecksums || s.value != all.value(s.name) {
			continue
		}
		// The name is only letters, digits, dots and underscores. pg_settings has no row for a placeholder.
		rows, err := conn.Rows(asSuperuser + fmt.Sprintf(`select current_setting('%s', true), source, context,
			case when name = 'jit' and setting = 'on' then not pg_jit_available() end
			from (select) one left join pg_settings on lower(name) = '%[1]s'`, s.name))
		if err != nil {
			return err
		}
		value, source, context, lacksJIT := rows[0][0], rows[0][1], rows[0][2], rows[0][3] == "t"
		actual := setting{s.name, value}
		switch {
		case lacksJIT:
			err = errors.New("the build has no JIT provider")
		case source == "command line":
		case source == "override" && context == "postmaster": // The server has replaced -1 with its own choice.
		case source != "":
			err = fmt.Errorf("%s has %v; remove one of the two", describeSource(source), actual)
		case strings.Contains(s.name, ".") && !slices.Contains(readBySQL, s.name):
			err = errors.New("no loaded library defines it, and your SQL does not read it; " +
				"check its spelling, or load its library with --set shared_preload_libraries=NAME")
		case value != s.value:
			err = fmt.Errorf("the session has %v; remove the SET or ALTER that gives it that", actual)
		}
		if err != nil {
			return fmt.Errorf("%v is not in force: %w", s, err)
		}
	}
	return nil
}

// describeSource words a value of pg_settings.source.
func describeSource(source string) string {
	switch source {
	case "session":
		return "a SET in the query"
	case "database":
		return "the set-up's ALTER DATABASE"
	case "global", "user", "database user":
		return "the set-up's ALTER ROLE"
	}
	return "the source \"" + source + `"`
}

// findSettingsReadBySQL returns the dotted settings that a script names in quotes or after SHOW.
func (c *Comparison) findSettingsReadBySQL() []string {
	scripts := slices.Clone(c.setup)
	for _, q := range c.queries {
		scripts = append(scripts, q.Script)
	}
	var names []string
	for _, a := range c.arms {
		for _, s := range a.settings() {
			if strings.Contains(s.name, ".") && !slices.Contains(names, s.name) {
				names = append(names, s.name)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		mention := regexp.MustCompile(`(?i)('|\bshow\s+)` + regexp.QuoteMeta(name) + `\b`)
		mentions := func(statement script.Statement) bool { return mention.MatchString(statement.SQL) }
		if slices.ContainsFunc(c.otherSQL, mention.MatchString) {
			return false
		}
		return !slices.ContainsFunc(scripts, func(s *script.Script) bool {
			return slices.ContainsFunc(s.Statements, mentions)
		})
	})
}

// executionSettingsSQL lists the settings that steer how queries run, and not what they store.
// Any other, such as one that a patch adds to another category, may shape the data.
const executionSettingsSQL = `select lower(name) from pg_catalog.pg_settings
	where category ~ '^(Query Tuning|Resource Usage)' and name !~ 'maintenance|vacuum|statistics_target'`
