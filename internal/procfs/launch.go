package procfs

import (
	"io"
	"os"
	"strings"
)

// ParentOf returns the process that started one, or that has adopted it since.
func ParentOf(pid int) (int, error) { return statusNumber(pid, "PPid") }

// IsSetID reports whether a process's effective user or group is not its real one.
func IsSetID(pid int) bool {
	for _, field := range []string{"Uid", "Gid"} {
		value, _ := statusField(pid, field) // it may have ended
		if ids := strings.Fields(value); len(ids) > 1 && ids[0] != ids[1] {
			return true
		}
	}
	return false
}

// Arguments returns up to limit bytes of a process's command line. There are none while it starts or ends.
func Arguments(pid, limit int) (args []string, isCut bool) {
	file, err := os.Open(Path(pid, "cmdline"))
	if err != nil {
		return nil, false
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	text := strings.TrimRight(string(data[:min(len(data), limit)]), "\x00")
	if err != nil || text == "" {
		return nil, false
	}
	return strings.Split(text, "\x00"), len(data) > limit
}
