package procfs

import (
	"io"
	"os"
	"strings"
)

// ParentOf returns the process that started one, or that has adopted it since.
func ParentOf(pid int) (int, error) { return statusNumber(pid, "PPid") }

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
