// Package sourcemap says where each place in a generated script has come from.
package sourcemap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/neelance/sourcemap"
)

// An Origin is a place in a source file. Lines and columns count from 1.
type Origin struct {
	File         string
	Line, Column int
	Name         string
}

// A place is in the generated script.
type place struct{ line, column int }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.line, other.line), cmp.Compare(p.column, other.column))
}

// A segment lasts until the next, or to the end of its line. Code that a tool has added has one with no file.
type segment struct {
	start place
	Origin
}

// A Map is a parsed source map.
type Map struct{ segments []segment }

// A document has mappings, or else sections that do.
type document struct {
	sourcemap.Map
	Sections []struct {
		Offset struct{ Line, Column int }
		Map    sourcemap.Map
	}
}

var errMalformed = errors.New("its mappings are malformed")

// Parse takes the path of the map, against which those of its sources are resolved.
func Parse(location string, data []byte) (*Map, error) {
	var d document
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &d); err != nil {
		return nil, err
	}
	m := &Map{}
	if err := m.add(location, &d.Map, place{}); err != nil {
		return nil, err
	}
	for _, section := range d.Sections {
		if err := m.add(location, &section.Map, place{section.Offset.Line, section.Offset.Column}); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(m.segments, func(a, b segment) int { return a.start.compare(b.start) })
	return m, nil
}

func (m *Map) add(location string, part *sourcemap.Map, offset place) (err error) {
	// The decoder never gets past any other character, and trusts a map's indexes.
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/,;"
	if strings.TrimLeft(part.Mappings, alphabet) != "" {
		return errMalformed
	}
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	part.Mappings += ";"
	for i, source := range part.Sources {
		part.Sources[i] = resolve(location, part.SourceRoot, source)
	}
	m.segments = append(m.segments, segment{start: place{offset.line + 1, offset.column + 1}})
	for _, entry := range part.DecodedMappings() {
		start := place{offset.line + entry.GeneratedLine, entry.GeneratedColumn + 1}
		if entry.GeneratedLine == 1 {
			start.column += offset.column
		}
		m.segments = append(m.segments, segment{start, Origin{entry.OriginalFile, entry.OriginalLine, entry.OriginalColumn + 1, entry.OriginalName}})
	}
	return nil
}

func resolve(location, root, source string) string {
	if source == "" {
		return ""
	}
	if root != "" && !path.IsAbs(source) && !strings.Contains(source, "://") {
		source = strings.TrimSuffix(root, "/") + "/" + source
	}
	reference, err := url.Parse(source)
	if err != nil || reference.Scheme != "" && reference.Scheme != "file" || !path.IsAbs(location) {
		return source
	}
	return (&url.URL{Path: location}).ResolveReference(reference).Path
}

// Find takes a line and a column of the generated script.
func (m *Map) Find(line, column int) (found Origin, ok bool) {
	next := sort.Search(len(m.segments), func(i int) bool { return m.segments[i].start.compare(place{line, column}) > 0 })
	if next == 0 || m.segments[next-1].start.line != line {
		return found, false
	}
	found = m.segments[next-1].Origin
	return found, found.File != ""
}
