//go:build linux

package record

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
)

// A meter reads the CPU time that the kernel has charged to a target. Only differences have a meaning.
type meter interface {
	// read also returns how far off the reading can be.
	read() (charged procfs.CPUTime, precision time.Duration, err error)
}

type machineMeter struct{}

func (machineMeter) read() (procfs.CPUTime, time.Duration, error) {
	charged, err := procfs.MachineCPUTime()
	return charged, 3 * procfs.Tick, err
}

type cgroupMeter struct{ folder string }

func (m cgroupMeter) read() (procfs.CPUTime, time.Duration, error) {
	charged, err := procfs.CgroupCPUTime(m.folder)
	return charged, procfs.Tick, err
}

// A familyMeter sums the accounts of some processes and their descendants. One that has ended is in the
// account of the parent that waited for it.
type familyMeter struct {
	command *Command     // nil unless the first member is one
	others  func() []int // lists the descendants that are alive
	members []member     // parents first
	known   map[int]bool

	last procfs.CPUTime
	// vanished is the time of those that ended with no member to wait for them, as it was last read.
	vanished procfs.CPUTime
}

type member struct {
	pid     int
	isRoot  bool
	started time.Duration
}

var errNoAccounts = errors.New("the processes have no accounts that we can read")

// add adds a process, and returns its account.
func (m *familyMeter) add(pid int, isRoot bool) procfs.CPUTime {
	if m.known[pid] {
		return procfs.CPUTime{}
	}
	account, err := procfs.ReadAccount(pid)
	if err != nil {
		return procfs.CPUTime{}
	}
	m.known[pid] = true
	m.members = append(m.members, member{pid, isRoot, account.Started})
	return account.CPUTime
}

func (m *familyMeter) read() (procfs.CPUTime, time.Duration, error) {
	for _, pid := range m.others() {
		m.add(pid, false)
	}
	slices.SortStableFunc(m.members, func(a, b member) int { return cmp.Compare(a.started, b.started) })
	// One that is reaped after its parent was read is in neither account, so all are read again.
	var sum procfs.CPUTime
	for before := -1; len(m.members) != before; {
		before = len(m.members)
		var err error
		sum, err = m.sum()
		if err != nil {
			return procfs.CPUTime{}, 0, err
		}
	}
	if !slices.ContainsFunc(m.members, func(each member) bool { return each.isRoot }) {
		if m.command == nil {
			return procfs.CPUTime{}, 0, errNoAccounts
		}
		final, ended := m.command.cpuTime()
		if !ended { // it is just being reaped, or /proc hides it
			return procfs.CPUTime{}, 0, errNoAccounts
		}
		sum = sum.Add(final)
	}
	if sum.Total() < m.last.Total() {
		m.vanished = m.vanished.Add(m.last.Sub(sum))
	}
	m.last = sum
	const roundedFields = 4
	return sum.Add(m.vanished), time.Duration(len(m.members)) * roundedFields * procfs.Tick / 2, nil
}

// sum drops the members that are gone.
func (m *familyMeter) sum() (sum procfs.CPUTime, failure error) {
	m.members = slices.DeleteFunc(m.members, func(each member) bool {
		account, err := procfs.ReadAccount(each.pid)
		if err != nil && !procfs.IsGone(err) {
			failure = err
			return false
		}
		if err != nil || account.Reaped || account.Started != each.started {
			delete(m.known, each.pid)
			return true
		}
		sum = sum.Add(account.CPUTime)
		return false
	})
	return sum, failure
}
