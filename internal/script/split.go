package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A splitter walks a text token by token. After an error, offset is the place of the fault.
type splitter struct {
	text       string
	newline    string
	offset     int
	line       int // of offset
	quoting    Quoting
	current    partial
	statements []Statement
}

// A partial is a statement whose end has not been seen.
type partial struct {
	Statement
	text []byte
	// length leaves out the Space at the end of text.
	length int
	// head is the first few tokens other than comments, in lower case.
	head []string
	// previous is the last token other than a comment.
	previous string
	// A semicolon ends nothing within parentheses, or within a routine's BEGIN ATOMIC ... END.
	parentheses, blocks int
}

// headTokens is enough for SET SESSION name TO value.
const headTokens = 5

// advance moves on by n bytes.
func (s *splitter) advance(n int) {
	s.line += strings.Count(s.text[s.offset:s.offset+n], s.newline)
	s.offset += n
}

func (s *splitter) split() error {
	for s.offset < len(s.text) {
		token, err := NextToken(s.text[s.offset:], s.quoting)
		switch {
		case err != nil:
		case token.Text == `\`:
			err = s.skipMetaCommand()
		case token.Text == ";" && s.current.parentheses == 0 && s.current.blocks == 0:
			s.advance(1)
			err = s.endStatement()
		default:
			s.current.add(token, s.line)
			s.advance(len(token.Text))
		}
		if err != nil {
			return err
		}
	}
	return s.endStatement()
}

func (p *partial) add(token Token, line int) {
	if len(p.text) == 0 {
		if token.Kind == Space {
			return
		}
		p.Line = line
	}
	p.text = append(p.text, token.Text...)
	if token.Kind == Space {
		return
	}
	p.length = len(p.text)
	if token.Kind == Comment {
		return
	}
	if len(p.head) < headTokens {
		p.head = append(p.head, strings.ToLower(token.Text))
	}
	switch {
	case token.Text == "(":
		p.parentheses++
	case token.Text == ")":
		p.parentheses = max(p.parentheses-1, 0)
	case token.Kind == Word && p.Verb == "":
		p.Verb = strings.ToLower(token.Text)
	case token.Kind == Word && p.parentheses == 0:
		p.noteKeyword(strings.ToLower(p.previous), strings.ToLower(token.Text))
	}
	p.previous = token.Text
}

var createRoutine = regexp.MustCompile(`^create (or replace )?(function|procedure) `)

// noteKeyword follows the words outside parentheses that decide where the statement ends.
func (p *partial) noteKeyword(previous, word string) {
	switch {
	case p.Verb == "copy" && previous == "from" && (word == "stdin" || word == "stdout"): // The server takes either.
		p.FromStdin = true
	case previous == "begin" && word == "atomic" && createRoutine.MatchString(strings.Join(p.head, " ")):
		p.blocks++
	case p.blocks > 0 && word == "case":
		p.blocks++
	case p.blocks > 0 && word == "end":
		p.blocks--
	}
}

func (s *splitter) endStatement() (err error) {
	p := s.current
	s.current = partial{text: p.text[:0]}
	if len(p.head) == 0 {
		return nil
	}
	p.SQL = string(p.text[:p.length])
	if p.FromStdin {
		p.Data, err = s.copyData()
	}
	if p.Verb == "set" || p.Verb == "reset" || p.Verb == "discard" {
		s.followQuoting(strings.Join(p.head, " "))
	}
	s.statements = append(s.statements, p.Statement)
	return err
}

var (
	setQuoting   = regexp.MustCompile(`^set (?:session )?"?standard_conforming_strings"? (?:=|to) ['"]?(\w+)`)
	offSpelling  = regexp.MustCompile(`^(?:0|of|f|n)`) // The server takes any unambiguous prefix of off, false and no.
	resetQuoting = regexp.MustCompile(`^(?:reset|discard) (?:all|"?standard_conforming_strings"?)$`)
)

// followQuoting notes a statement that changes standard_conforming_strings. The server reports
// that setting to psql, but a file is split before there is a server.
func (s *splitter) followQuoting(statement string) {
	switch set := setQuoting.FindStringSubmatch(statement); {
	case set != nil && offSpelling.MatchString(set[1]):
		s.quoting = Backslash
	case set != nil || resetQuoting.MatchString(statement):
		s.quoting = Standard
	}
}

// peekLine returns the rest of the current line, with its end.
func (s *splitter) peekLine() string {
	rest := s.text[s.offset:]
	if end := strings.Index(rest, s.newline); end >= 0 {
		return rest[:end+len(s.newline)]
	}
	return rest
}

// copyData takes the lines after this one, up to one of \. or the end of the text.
func (s *splitter) copyData() (string, error) {
	if rest := strings.TrimSpace(s.peekLine()); rest != "" && !strings.HasPrefix(rest, "--") {
		return "", errors.New("COPY FROM stdin must end its line, because its rows come next")
	}
	s.advance(len(s.peekLine()))
	start := s.offset
	for {
		line, end := s.peekLine(), s.offset
		isLast := line == "" || strings.TrimRight(line, "\r\n") == `\.`
		if !isLast && strings.TrimRight(line, " \t\r\n") == `\.` {
			// psql would load the rest of the file as rows.
			return "", errors.New(`there are blanks after \.; remove them to end the rows, or quote it if it is a value`)
		}
		s.advance(len(line))
		if isLast {
			return s.text[start:end], nil
		}
	}
}

var (
	// A meta-command is a name and arguments. It ends with its line, or at a backslash outside quotes.
	// Two backslashes there lead back to SQL.
	metaCommand = regexp.MustCompile(`^(\\[^\s\\]*)(?:'(?:[^'\\\r\n]|\\.)*'|"[^"\r\n]*"|[^\\\r\n])*(?:\\\\)?`)

	// These change only what psql prints, or what it allows.
	harmlessCommands = []string{`\a`, `\echo`, `\pset`, `\qecho`, `\restrict`, `\t`, `\timing`, `\unrestrict`, `\x`}
	harmlessVariable = regexp.MustCompile(`^\\set\s+(ON_ERROR_STOP|ECHO|QUIET|VERBOSITY)\b`)
	// shellArgument finds a backquote outside other quotes.
	shellArgument = regexp.MustCompile("^(?:'[^']*'|\"[^\"]*\"|[^'\"])*`")

	alternatives = map[string]string{
		`\;`:       "use a plain semicolon, within BEGIN and COMMIT for one transaction",
		`\c`:       "leave it out: everything runs in the database postgres",
		`\connect`: "leave it out: everything runs in the database postgres",
		`\copy`:    "use COPY ... FROM stdin with the rows below it, or COPY ... FROM '/full/path'",
		`\i`:       "give each file with its own --setup",
		`\ir`:      "give each file with its own --setup",
		`\set`:     "write the value into the SQL",
	}
)

// skipMetaCommand passes over a command of psql that makes no difference to the server, and refuses the rest.
func (s *splitter) skipMetaCommand() error {
	match := metaCommand.FindStringSubmatch(s.text[s.offset:])
	command, name := match[0], match[1]
	if !slices.Contains(harmlessCommands, strings.TrimSuffix(name, ";")) && !harmlessVariable.MatchString(command) {
		advice, ok := alternatives[name]
		if !ok {
			advice = "use plain SQL"
		}
		return fmt.Errorf("%.40s is a command of psql or pgbench, not of the server; %s", name, advice)
	}
	if shellArgument.MatchString(command) {
		return fmt.Errorf("%s has a shell command in backquotes, which only psql runs; leave it out", name)
	}
	if len(s.current.head) > 0 {
		return fmt.Errorf("%s stands within a statement; end that with a semicolon first", name)
	}
	s.advance(len(command))
	return nil
}
