package procfs

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// An Identity tells a process's own files from those of others.
type Identity struct {
	OwnPID  int   // as it sees itself, in its innermost namespace
	UIDs    []int // real, effective, saved and for files, as we see them
	Started time.Time
}

// ReadIdentity returns the identity of a process.
func ReadIdentity(pid int) (Identity, error) {
	var texts [3][]byte
	for i, path := range []string{Path(pid, "status"), Path(pid, "stat"), "/proc/uptime"} {
		var err error
		if texts[i], err = os.ReadFile(path); err != nil {
			return Identity{}, err
		}
	}
	status, stat, uptime := string(texts[0]), texts[1], string(texts[2])
	id := Identity{OwnPID: pid, UIDs: numbersOf(status, "Uid")}
	if pids := numbersOf(status, "NSpid"); len(pids) > 0 {
		id.OwnPID = pids[len(pids)-1]
	}
	const startField, tick = 19, 10 * time.Millisecond
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	seconds, _, _ := strings.Cut(uptime, " ")
	up, err := time.ParseDuration(seconds + "s")
	if err != nil || len(fields) <= startField || len(id.UIDs) == 0 {
		return Identity{}, fmt.Errorf("cannot parse %s", Path(pid, "status"))
	}
	ticks, err := strconv.ParseInt(fields[startField], 10, 64)
	id.Started = time.Now().Add(time.Duration(ticks)*tick - up)
	return id, err
}

func numbersOf(status, key string) (numbers []int) {
	_, rest, _ := strings.Cut(status, "\n"+key+":")
	line, _, _ := strings.Cut(rest, "\n")
	for field := range strings.FieldsSeq(line) {
		if n, err := strconv.Atoi(field); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
