package main

import (
	"fmt"
	"strings"

	"github.com/truestack-dev/truestack/stack"
)

// A program is classes and their methods, in a language with one number for a state:
//
//	class NAME [PARENT]
//	native CLASS.NAME     a method that the VM implements: it records a stack trace
//	method CLASS.NAME     followed by its statements:
//	  add N               adds to the number
//	  call METHOD N       calls a method N times
//	  inline METHOD       copies in the statements of an earlier method
//
// A class's method "<clinit>" runs when another of its methods is first called.
type program struct {
	parents map[string]string
	methods []*method
}

type method struct {
	id          int
	name, class string
	line        int
	native      bool
	body        []statement
}

type statement struct {
	callee string // empty for "add"
	target *method
	count  int32
	// place is the statement's line, then that of each "inline" that brought it here.
	place []stack.Symbol
}

const sourceFile = "demo.toy"

func (m *method) at(line int) stack.Symbol {
	return stack.Symbol{Function: m.name, File: sourceFile, Line: line, StartLine: m.line}
}

func parse(source string) (*program, error) {
	p := &program{parents: map[string]string{}}
	for i, text := range strings.Split(source, "\n") {
		if err := p.parseLine(i+1, text); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", sourceFile, i+1, err)
		}
	}
	for _, m := range p.methods {
		for i := range m.body {
			s := &m.body[i]
			s.target = p.method(s.callee)
			if s.callee != "" && s.target == nil {
				return nil, fmt.Errorf("%s:%d: there is no method %s", sourceFile, s.place[0].Line, s.callee)
			}
		}
	}
	return p, nil
}

func (p *program) parseLine(line int, text string) error {
	words := append(strings.Fields(text), "", "", "")
	switch words[0] {
	case "":
	case "class":
		if p.extends(words[2], words[1]) {
			return fmt.Errorf("%s extends itself", words[1])
		}
		p.parents[words[1]] = words[2]
	case "method", "native":
		class, _, _ := strings.Cut(words[1], ".")
		p.methods = append(p.methods, &method{id: len(p.methods), name: words[1], class: class, line: line, native: words[0] == "native"})
	default:
		if len(p.methods) == 0 {
			return fmt.Errorf("%q is in no method", words[0])
		}
		return p.parseStatement(p.methods[len(p.methods)-1], line, words)
	}
	return nil
}

func (p *program) parseStatement(m *method, line int, words []string) (err error) {
	s := statement{place: []stack.Symbol{m.at(line)}}
	switch callee := p.method(words[1]); {
	case words[0] == "add":
		_, err = fmt.Sscan(words[1], &s.count)
	case words[0] == "call":
		s.callee = words[1]
		_, err = fmt.Sscan(words[2], &s.count)
		if err == nil && s.count < 1 {
			err = fmt.Errorf("cannot call %d times", s.count)
		}
	case words[0] == "inline" && callee != nil:
		for _, inner := range callee.body {
			inner.place = append(inner.place[:len(inner.place):len(inner.place)], m.at(line))
			m.body = append(m.body, inner)
		}
		return nil
	default:
		return fmt.Errorf("cannot %s %s", words[0], words[1])
	}
	m.body = append(m.body, s)
	return err
}

func (p *program) method(name string) *method {
	for _, m := range p.methods {
		if m.name == name {
			return m
		}
	}
	return nil
}

// extends reports whether a class is the ancestor or one of its subclasses.
func (p *program) extends(class, ancestor string) bool {
	for class != "" && class != ancestor {
		class = p.parents[class]
	}
	return class != ""
}
