package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/internal/script"
)

// A qgenQuery is one query of qgen's output, in PostgreSQL's dialect.
type qgenQuery struct {
	// views creates what timed reads.
	views, timed *script.Script
}

func newQgenQuery(name string) *qgenQuery {
	return &qgenQuery{views: &script.Script{Name: name}, timed: &script.Script{Name: name}}
}

var (
	errTemplate = errors.New("is a template; give qgen's output instead")
	// directive matches a line that only a template has.
	directive = regexp.MustCompile(`(?m)^:[xon]\b`)

	// toPostgres rewrites what qgen writes for each database that it can be built for. It keeps the line numbers.
	toPostgres = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`(?im)^(?:where rownum <=|set rowcount|--#set rows_fetch|first|\.set retlimit) (-?\d+);?`),
			"limit $1;"},
		{regexp.MustCompile(`(?im)^(?:go|\.set retcancel on)[ \t\r]*$`), ""},
		{regexp.MustCompile(`(?i)\blimit[ \t]+-1\b`), "limit all"},
		{regexp.MustCompile(`(?i)(\binterval\s+'\d+'\s+day)[ \t]*\(3\)`), "$1"},
	}

	createView = regexp.MustCompile(`(?i)^create\s+(?:or\s+replace\s+)?view\s+(\w*)`)
	dropView   = regexp.MustCompile(`(?i)^drop\s+view\b`)
	// streamView matches the name of query 15's view, which ends in the number of qgen's stream.
	streamView = regexp.MustCompile(`(?i)^revenue(\d+)$`)
)

func isSelect(s script.Statement) bool { return s.Verb == "select" || s.Verb == "with" }

// parseQgen splits qgen's output into statements that PostgreSQL takes, with each row count in its query.
func parseQgen(name, text string) ([]script.Statement, error) {
	if directive.MatchString(text) {
		return nil, fmt.Errorf("%s %w", name, errTemplate)
	}
	for _, rewrite := range toPostgres {
		text = rewrite.pattern.ReplaceAllString(text, rewrite.with)
	}
	parsed, err := script.Parse(name, text)
	if err != nil {
		return nil, err
	}

	var statements []script.Statement
	var limits []string
	// A row count follows its query. With qgen -N, every one comes first.
	limitsLead := parsed.Statements[0].Verb == "limit"
	lastSelect := -1
	for _, s := range parsed.Statements {
		switch {
		case s.Verb == "limit":
			limits = append(limits, s.SQL)
		case isSelect(s):
			lastSelect = len(statements)
			statements = append(statements, s)
		case !dropView.MatchString(s.SQL):
			statements = append(statements, s)
		}
		if limits != nil && lastSelect >= 0 && (!limitsLead || isSelect(s)) {
			statements[lastSelect].SQL += "\n" + strings.Join(limits, "\n")
			limits = nil
		}
	}
	if limits != nil {
		return nil, fmt.Errorf("%s has a row count that belongs to no query", name)
	}
	return statements, nil
}

func readQgen(path string) ([]script.Statement, error) {
	text, err := script.ReadText(path)
	if err != nil {
		return nil, err
	}
	return parseQgen(path, text)
}

func (q *qgenQuery) add(s script.Statement) {
	to := q.timed
	if createView.MatchString(s.SQL) {
		to = q.views
	}
	to.Statements = append(to.Statements, s)
}

// readQgenQuery reads a file of one query.
func readQgenQuery(path string) (*qgenQuery, error) {
	statements, err := readQgen(path)
	if err != nil {
		return nil, err
	}
	q := newQgenQuery(path)
	for _, s := range statements {
		q.add(s)
	}
	if len(q.timed.Statements) == 0 {
		return nil, fmt.Errorf("%s has no query to time", path)
	}
	return q, nil
}

// readQgenStream reads a file of all the queries, and numbers them in order.
func readQgenStream(path string) (map[int]*qgenQuery, error) {
	statements, err := readQgen(path)
	if err != nil {
		return nil, err
	}
	queries := map[int]*qgenQuery{}
	q := newQgenQuery(path)
	for _, s := range statements {
		q.add(s)
		if isSelect(s) {
			queries[len(queries)+1] = q
			q = newQgenQuery(path)
		}
	}
	if len(queries) != tpchQueries {
		return nil, fmt.Errorf("%s holds %d queries, not %d", path, len(queries), tpchQueries)
	}
	if i := slices.IndexFunc(statements, func(s script.Statement) bool {
		return !isSelect(s) && !createView.MatchString(s.SQL)
	}); i >= 0 {
		return nil, fmt.Errorf("%s:%d: this is neither a query nor a view; remove it", path, statements[i].Line)
	}
	return queries, nil
}

// checkIsNumber refuses the shuffled order of qgen -p, in which the queries would get each other's names.
// Stream 0 has query 15 in another place, and any other stream names its view differently.
func (q *qgenQuery) checkIsNumber(number int) error {
	const queryWithView = 15
	for _, s := range q.views.Statements {
		stream := streamView.FindStringSubmatch(createView.FindStringSubmatch(s.SQL)[1])
		if stream != nil && (number != queryWithView || stream[1] != "0") {
			return fmt.Errorf("%s is from a shuffled stream, so the queries' numbers are unknown; run qgen without -p",
				q.views.Name)
		}
	}
	return nil
}
