package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A splitter walks a text token by token. After an error, at is the place of the fault.
type splitter struct {
	text       string
	at         int
	statements []Statement
	open       *pending // nil between statements

	counted, newlines int // there are so many newlines in text[:counted]
}

// pending is a statement whose end has not been seen.
type pending struct {
	Statement
	start, end int
	previous   string // the last word outside parentheses
	// A semicolon ends nothing within parentheses, or within a function's BEGIN ATOMIC ... END.
	parentheses, blocks int
}

// lineAt takes offsets that never fall.
func (s *splitter) lineAt(offset int) int {
	s.newlines += strings.Count(s.text[s.counted:offset], "\n")
	s.counted = offset
	return s.newlines + 1
}

func (s *splitter) split() error {
	for s.at < len(s.text) {
		rest := s.text[s.at:]
		kind, length, err := nextToken(rest)
		if err != nil {
			return err
		}
		switch token := rest[:length]; {
		case kind == blank:
			s.at += length
		case kind == metaCommand:
			err = s.obey(token)
		case token == ";" && (s.open == nil || s.open.parentheses+s.open.blocks == 0):
			s.at += length
			err = s.finish()
		default:
			s.extend(kind, token)
		}
		if err != nil {
			return err
		}
	}
	return s.finish()
}

func (s *splitter) extend(kind tokenKind, token string) {
	if s.open == nil {
		s.open = &pending{start: s.at, Statement: Statement{Line: s.lineAt(s.at)}}
	}
	p := s.open
	s.at += len(token)
	p.end = s.at
	switch {
	case token == "(":
		p.parentheses++
	case token == ")":
		p.parentheses = max(p.parentheses-1, 0)
	case kind == word && p.Verb == "":
		p.Verb = strings.ToLower(token)
	case kind == word && p.parentheses == 0:
		p.note(strings.ToLower(token))
	}
}

func (p *pending) note(word string) {
	switch {
	case p.Verb == "copy" && p.previous == "from" && word == "stdin":
		p.FromStdin = true
	case p.Verb == "create" && p.previous == "begin" && word == "atomic", p.blocks > 0 && word == "case":
		p.blocks++
	case p.blocks > 0 && word == "end":
		p.blocks--
	}
	p.previous = word
}

func (s *splitter) finish() (err error) {
	p := s.open
	if p == nil {
		return nil
	}
	s.open, p.SQL = nil, s.text[p.start:p.end]
	if p.FromStdin {
		p.Data, err = s.copyData()
	}
	s.statements = append(s.statements, p.Statement)
	return err
}

// copyData takes the lines after this one, up to one of \. or the end of the text.
func (s *splitter) copyData() (string, error) {
	sameLine, data, _ := strings.Cut(s.text[s.at:], "\n")
	if sameLine = strings.TrimSpace(sameLine); sameLine != "" && !strings.HasPrefix(sameLine, "--") {
		return "", errors.New("COPY FROM stdin must end its line, because its rows come next")
	}
	s.at = len(s.text) - len(data)
	size := 0
	for line := range strings.Lines(data) {
		if s.at += len(line); strings.TrimRight(line, " \t\n") == `\.` {
			break
		}
		size += len(line)
	}
	return data[:size], nil
}

var (
	// These change only what psql prints, or what it allows.
	harmlessCommands = []string{`\a`, `\echo`, `\pset`, `\qecho`, `\restrict`, `\t`, `\timing`, `\unrestrict`, `\x`}
	harmlessVariable = regexp.MustCompile(`^\\set\s+(ON_ERROR_STOP|ECHO|QUIET|VERBOSITY)\b`)

	alternatives = map[string]string{
		`\c`:       "leave it out: everything runs in the database postgres",
		`\connect`: "leave it out: everything runs in the database postgres",
		`\copy`:    "use COPY ... FROM stdin with the rows below it, or COPY ... FROM '/full/path'",
		`\i`:       "give each file with its own --setup",
		`\ir`:      "give each file with its own --setup",
		`\set`:     "write the value into the SQL",
	}
)

// obey passes over a psql meta-command that makes no difference to the server, and refuses the rest.
func (s *splitter) obey(line string) error {
	name := strings.TrimSuffix(strings.Fields(line)[0], ";")
	if !slices.Contains(harmlessCommands, name) && !harmlessVariable.MatchString(line) {
		advice, ok := alternatives[name]
		if !ok {
			advice = "use plain SQL"
		}
		return fmt.Errorf("%.40s is a command of psql or pgbench, not of the server; %s", name, advice)
	}
	if s.open != nil {
		return fmt.Errorf("%s stands within a statement; end that with a semicolon first", name)
	}
	s.at += len(line)
	return nil
}
