package v8

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/truestack-dev/truestack/internal/format/sourcemap"
	"github.com/truestack-dev/truestack/stack"
)

const largestMap = 128 << 20

// A sourceMap is parsed when a frame is first named.
type sourceMap struct {
	parsed func() *sourcemap.Map // gives nil for one that is damaged
}

// readSourceMap takes a script's text and the value of its sourceMappingURL. It returns nil if there is no map.
func (r *reader) readSourceMap(s *script, text, link uint64) *sourceMap {
	reference, _ := r.substring(link, 0, largestMap)
	if reference == "" {
		return nil
	}
	own := strings.TrimPrefix(s.name, "file://")
	if unescaped, err := url.PathUnescape(own); err == nil && own != s.name {
		own = unescaped
	}
	data, location, err := r.loadSourceMap(own, reference, text)
	warn := r.target.Warn
	complain := func(err error) {
		if !strings.Contains(own, "/node_modules/") { // packages often leave theirs out
			warn(fmt.Errorf("cannot use the source map of %s, so its frames have the generated lines: %w", s.name, err))
		}
	}
	if err != nil {
		complain(err)
		return nil
	}
	r.heldBytes += len(data)
	return &sourceMap{sync.OnceValue(func() *sourcemap.Map {
		parsed, err := sourcemap.Parse(location, data)
		if err != nil {
			complain(err)
		}
		return parsed
	})}
}

// loadSourceMap also returns the path against which the map's own are resolved.
func (r *reader) loadSourceMap(script, reference string, text uint64) (data []byte, location string, err error) {
	if inline, ok := strings.CutPrefix(reference, "data:"); ok {
		kind, contents, _ := strings.Cut(inline, ",")
		if strings.HasSuffix(kind, ";base64") {
			data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(contents, "="))
			return data, script, err
		}
		contents, err = url.PathUnescape(contents)
		return []byte(contents), script, err
	}
	relative, err := url.Parse(reference)
	if err != nil || relative.Scheme != "" && relative.Scheme != "file" || !path.IsAbs(script) {
		return nil, "", fmt.Errorf("%.100q is no file beside a script", reference)
	}
	location = (&url.URL{Path: script}).ResolveReference(relative).Path
	data, err = r.readFile(location)
	if err != nil {
		return nil, "", err
	}
	// A map says nothing of the text that it was made for.
	saved, err := r.readFile(script)
	if err == nil && !r.equalsFile(text, saved) {
		err = errors.New("the script has changed since it was loaded")
	}
	return data, location, err
}

func (r *reader) readFile(name string) ([]byte, error) {
	file, err := r.target.OpenInRoot(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > largestMap {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, largestMap>>20)
	}
	return io.ReadAll(io.LimitReader(file, largestMap))
}

func (m *sourceMap) find(line, column int) (found sourcemap.Origin, ok bool) {
	if m.parsed() == nil {
		return found, false
	}
	return m.parsed().Find(line, column)
}

// translate takes the symbol of a place in the generated script.
func (s *source) translate(generated stack.Symbol) stack.Symbol {
	m := s.script.sourceMap
	at, ok := m.find(generated.Line, generated.Column)
	start, hasStart := m.find(s.script.locate(s.start))
	if generated.Line == 0 && hasStart {
		at, ok = sourcemap.Origin{File: start.File}, true
	}
	if !ok {
		return generated
	}
	symbol := stack.Symbol{Function: generated.Function, File: at.File, Line: at.Line, Column: at.Column}
	symbol.Generated = &stack.Position{File: generated.File, Line: generated.Line, Column: generated.Column}
	if hasStart && start.File == at.File {
		symbol.StartLine = start.Line
	}
	// A name counts only if its entry starts just where the function's own name does.
	if s.nameAt != noPosition {
		named, isMapped := m.find(s.script.locate(s.nameAt))
		if before, _ := m.find(s.script.locate(s.nameAt - 1)); isMapped && named.Name != "" && named != before {
			symbol.Function = named.Name
		}
	}
	return symbol
}

// findName returns where a function's name stands before its start, or noPosition.
func (r *reader) findName(s *source, text uint64) int {
	const reach = 256
	if s.start <= 0 {
		return noPosition
	}
	from := max(0, s.start-reach)
	head, ok := r.substring(text, uint64(from), uint64(s.start-from))
	if !ok {
		return noPosition
	}
	head = strings.TrimRight(head, " ")
	for _, keyword := range []string{"function", "async", "=", ":"} { // as in "name = async function ("
		head = strings.TrimRight(strings.TrimSuffix(head, keyword), " ")
	}
	name := s.name[strings.LastIndexByte(s.name, '.')+1:]
	head, isNamed := strings.CutSuffix(head, name)
	if !isNamed {
		return noPosition
	}
	return from + len(utf16.Encode([]rune(head)))
}
