package logfilter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/symbols"
)

// modules finds the files that a log names. The log may come from another machine.
type modules struct {
	files   *symbols.Files
	program *symbols.Table
	found   map[moduleKey]*symbols.Table
	// programAlias is the log's name for the program, where only elimination tells.
	programAlias string
}

type moduleKey struct{ path, buildID string }

// find returns the table of a module, or warns once and returns nil.
func (m *modules) find(path, buildID string) *symbols.Table {
	key := moduleKey{path, buildID}
	table, known := m.found[key]
	if known && !m.isOutdated(key, table) {
		return table
	}
	if buildID != "" {
		table = m.search(path, buildID)
		if table == nil {
			table, _ = m.files.OpenBuildID(buildID)
		}
	} else {
		table = m.search(path, "")
		if table == nil && m.program != nil && m.programAlias == "" && !strings.Contains(filepath.Base(path), ".so") {
			table = m.program
			m.programAlias = path
		}
	}
	if warn := m.files.Options.Warn; table == nil && warn != nil {
		if buildID != "" {
			path += " with build ID " + buildID
		}
		warn(fmt.Errorf("cannot find %s, so its frames stay as they are; name it with -e or --debug-dir", path))
	}
	m.found[key] = table
	return table
}

// isOutdated allows for a log that is followed while its programs are rebuilt. Only a build ID, or the
// user's word, says that a frame is of the earlier file.
func (m *modules) isOutdated(key moduleKey, table *symbols.Table) bool {
	return key.buildID == "" && table != nil && table != m.program && table.IsReplaced()
}

// findAtEnd finds the module whose path ends a text. Nothing marks where the path starts: it can
// have spaces, and follow a prefix without any.
func (m *modules) findAtEnd(text string, certain bool) *symbols.Table {
	const longestPath = 512
	text = text[max(0, len(text)-longestPath):]
	word := text[strings.LastIndexAny(text, " \t]|")+1:]
	if table := m.found[moduleKey{path: word}]; table != nil && !m.isOutdated(moduleKey{path: word}, table) {
		return table
	}
	for start := range len(text) {
		isPath := text[start] == '/' || text[start] == '.'
		if isPath && (start == 0 || strings.IndexByte(" \t]|:=\"'", text[start-1]) >= 0) {
			if table := m.search(text[start:], ""); table != nil {
				return table
			}
		}
	}
	if !certain {
		return m.search(word, "")
	}
	return m.find(word, "")
}

// search looks for a file by its path, and then by its name alone, which is all that
// ThreadSanitizer gives. If the log has a build ID, no other file will do.
func (m *modules) search(path, buildID string) *symbols.Table {
	name, dirs := filepath.Base(path), slices.Clone(m.files.Options.DebugDirs)
	if m.program != nil {
		own := m.program.File().Path
		if buildID == "" && strings.TrimSuffix(filepath.Base(own), ".debug") == name || buildID != "" && m.program.File().GuardedBuildID() == buildID {
			return m.program
		}
		dirs = append(dirs, filepath.Dir(own))
	}
	paths := []string{path}
	if root := m.files.Options.Root; root != "" {
		paths[0] = mapped.PathIn(root, path)
	}
	if name == path && strings.Contains(name, ".so") {
		for _, pattern := range []string{"/usr/lib/*-linux-*", "/usr/lib64", "/usr/lib"} {
			libraries, _ := filepath.Glob(m.files.Options.Root + pattern)
			dirs = append(dirs, libraries...)
		}
	}
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, candidate := range paths {
		// A log can name any path at all, and opening a device may have effects.
		if info, err := os.Stat(candidate); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if table, _ := m.files.OpenCurrent(candidate); table != nil && (buildID == "" || table.File().GuardedBuildID() == buildID) {
			return table
		}
	}
	return nil
}
