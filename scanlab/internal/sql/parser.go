package sql

import (
	"fmt"
	"slices"
	"strings"
)

// A parser is the tokens that are still to be read.
type parser struct{ tokens []token }

func newParser(s string) (*parser, error) {
	tokens, err := lex(s)
	return &parser{tokens}, err
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{}
	}
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

// at reports whether one of the phrases comes next. A phrase is keywords and
// symbols with spaces between them.
func (p *parser) at(phrases ...string) bool {
	ahead := *p
	return ahead.accept(phrases...)
}

// accept skips the first of the phrases that comes next, if any does.
func (p *parser) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		parts := strings.Fields(phrase)
		if len(parts) <= len(p.tokens) && slices.EqualFunc(p.tokens[:len(parts)], parts, token.is) {
			p.tokens = p.tokens[len(parts):]
			return true
		}
	}
	return false
}

func (t token) is(keyword string) bool {
	return (t.kind == word || t.kind == symbol) && t.value == keyword
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

func (p *parser) expected(what string) error {
	return fmt.Errorf("expected %s, found %s", what, p.peek())
}

// qualifiedName reads name, schema.name or the like, and returns the parts.
func (p *parser) qualifiedName(what string) ([]string, error) {
	var parts []string
	for {
		if !p.peek().isName() {
			return nil, p.expected(what)
		}
		parts = append(parts, p.next().value)
		if !p.accept(".") {
			return parts, nil
		}
	}
}

// skip passes over one token, or over a bracket and all that is in it.
func (p *parser) skip() error {
	for depth := 0; ; {
		switch t := p.next(); {
		case t.kind == end:
			return p.expected("a closing bracket")
		case t.is("(") || t.is("["):
			depth++
		case t.is(")") || t.is("]"):
			depth--
		}
		if depth <= 0 {
			return nil
		}
	}
}

// finished skips semicolons, and reports whether nothing follows them.
func (p *parser) finished() bool {
	for p.at(";") {
		p.next()
	}
	return p.peek().kind == end
}
