package procfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture"
)

// Maps returns the mappings of a process in address order, and a live thread that shows them.
func Maps(pid int) (mappings []capture.Mapping, tid int, err error) {
	tid, err = LiveThread(pid)
	if err != nil {
		return nil, 0, err
	}
	data, err := os.ReadFile(Path(tid, "maps"))
	if err != nil {
		return nil, 0, err
	}
	mappings, err = parseMaps(data, pid)
	return mappings, tid, err
}

func parseMaps(data []byte, pid int) (mappings []capture.Mapping, err error) {
	for line := range strings.Lines(string(data)) {
		mapping, ok := parseMapping(strings.TrimSuffix(line, "\n"))
		if !ok {
			return nil, fmt.Errorf("cannot parse the mapping %q of process %d", line, pid)
		}
		mappings = append(mappings, mapping)
	}
	return mappings, nil
}

// parseMapping reads "start-end perms offset major:minor inode   path".
func parseMapping(line string) (m capture.Mapping, ok bool) {
	ok = true
	field := func(separator string) (text string) {
		text, line, _ = strings.Cut(line, separator)
		return text
	}
	number := func(separator string, base int) uint64 {
		value, err := strconv.ParseUint(field(separator), base, 64)
		ok = ok && err == nil
		return value
	}
	m.Start, m.End = number("-", 16), number(" ", 16)
	permissions := field(" ")
	m.Executable, m.Guard = strings.Contains(permissions, "x"), strings.HasPrefix(permissions, "---")
	m.Offset = number(" ", 16)
	m.File.Major, m.File.Minor, m.File.Inode = uint32(number(":", 16)), uint32(number(" ", 16)), number(" ", 10)
	m.Path = strings.ReplaceAll(strings.TrimLeft(line, " "), `\012`, "\n")
	return m, ok
}
