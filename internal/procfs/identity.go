package procfs

import (
	"cmp"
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
	data, errStatus := os.ReadFile(Path(pid, "status"))
	uptime, errUptime := os.ReadFile("/proc/uptime")
	account, errAccount := ReadAccount(pid)
	if err := cmp.Or(errStatus, errUptime, errAccount); err != nil {
		return Identity{}, err
	}
	status := string(data)
	id := Identity{OwnPID: pid, UIDs: numbersOf(status, "Uid")}
	if inner, _, err := innerIDIn(status); err == nil {
		id.OwnPID = inner
	}
	seconds, _, _ := strings.Cut(string(uptime), " ")
	up, err := time.ParseDuration(seconds + "s")
	if err != nil || len(id.UIDs) == 0 {
		return Identity{}, fmt.Errorf("cannot parse %s", Path(pid, "status"))
	}
	id.Started = time.Now().Add(account.Started - up)
	return id, nil
}

func numbersOf(status, key string) (numbers []int) {
	for field := range strings.FieldsSeq(valueIn(status, key)) {
		if n, err := strconv.Atoi(field); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
