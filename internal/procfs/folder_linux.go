package procfs

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture"
)

// A Folder is a process's own, held open to be read many times a second. Once the process has gone, it
// never shows another that has the same ID.
type Folder struct{ pid, fd int }

// OpenFolder returns the folder of a process. The caller must Close it.
func OpenFolder(pid int) (Folder, error) {
	fd, err := unix.Open(Path(pid, ""), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return Folder{pid, fd}, err
}

// Close gives up its descriptor.
func (f Folder) Close() { _ = unix.Close(f.fd) }

func threadFile(tid int, name string) string { return "task/" + strconv.Itoa(tid) + "/" + name }

// read appends a file to data. It takes a third of the system calls that os.ReadFile does.
func (f Folder) read(data []byte, name string) ([]byte, error) {
	fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: Path(f.pid, name), Err: err}
	}
	defer unix.Close(fd)
	for {
		data = slices.Grow(data, max(1, len(data)/2))
		n, err := unix.Read(fd, data[len(data):cap(data)])
		if err != nil || n == 0 {
			return data, err
		}
		data = data[:len(data)+n]
	}
}

// Schedule returns that of a thread.
func (f Folder) Schedule(tid int) (Schedule, error) {
	var buffer [96]byte
	data, err := f.read(buffer[:0], threadFile(tid, "schedstat"))
	if err != nil {
		return Schedule{}, err
	}
	return parseSchedule(data)
}

// An Activity is what a thread is doing.
type Activity struct {
	Runnable    bool // it is on a CPU, or waits for one
	Preemptions uint64
}

// Activity returns that of a thread.
func (f Folder) Activity(tid int) (Activity, error) {
	var buffer [4096]byte
	data, err := f.read(buffer[:0], threadFile(tid, "status"))
	if err != nil {
		return Activity{}, err
	}
	status := string(data)
	preemptions, err := strconv.ParseUint(valueIn(status, "nonvoluntary_ctxt_switches"), 10, 64)
	return Activity{Runnable: strings.HasPrefix(valueIn(status, "State"), "R"), Preemptions: preemptions}, err
}

// SystemTime returns the kernel's estimate of how much of a thread's CPU time was in it, or in a guest that it ran.
func (f Folder) SystemTime(tid int) (time.Duration, error) {
	var buffer [1024]byte
	data, err := f.read(buffer[:0], threadFile(tid, "stat"))
	if err != nil {
		return 0, err
	}
	const system, guest = 12, 40
	_, fields := splitStat(data)
	if len(fields) <= guest {
		return 0, fmt.Errorf("cannot parse %s", Path(f.pid, threadFile(tid, "stat")))
	}
	return ticks(fields[system]) + ticks(fields[guest]), nil
}

// Name returns that of a thread.
func (f Folder) Name(tid int) (string, error) {
	var buffer [96]byte
	data, err := f.read(buffer[:0], threadFile(tid, "comm"))
	return strings.TrimSuffix(string(data), "\n"), err
}

// Children returns the processes that a thread has started or adopted.
func (f Folder) Children(tid int) (pids []int, err error) {
	var buffer [256]byte
	data, err := f.read(buffer[:0], threadFile(tid, "children"))
	for field := range strings.FieldsSeq(string(data)) {
		pid, _ := strconv.Atoi(field) // the kernel wrote it
		pids = append(pids, pid)
	}
	return pids, err
}

// ThreadCount is quicker than [Threads].
func (f Folder) ThreadCount() (int, error) {
	const ownLinks = 2
	var stat unix.Stat_t
	err := unix.Fstatat(f.fd, "task", &stat, 0)
	return int(stat.Nlink) - ownLinks, err
}

// Maps returns the mappings in address order, as a thread that has not exited shows them.
func (f Folder) Maps(tid int) ([]capture.Mapping, error) {
	data, err := f.read(make([]byte, 0, 16<<10), threadFile(tid, "maps"))
	if err != nil {
		return nil, err
	}
	return parseMaps(data, f.pid)
}

// A Footprint is what can be told of a process's memory without listing it. Once the main thread has
// exited, Size and StackStart are 0.
type Footprint struct {
	Name       string // of the main thread
	Borrowed   bool   // it was forked, and has not called exec
	StackStart uint64
	Size       uint64 // of all mappings
	Faults     uint64
}

// Footprint returns that of the process.
func (f Folder) Footprint() (Footprint, error) {
	var buffer [1024]byte
	data, err := f.read(buffer[:0], "stat")
	if err != nil {
		return Footprint{}, err
	}
	const flags, minorFaults, majorFaults, size, stackStart = 6, 7, 9, 20, 25
	const forkedWithoutExec = 0x40 // PF_FORKNOEXEC
	name, fields := splitStat(data)
	if len(fields) <= stackStart {
		return Footprint{}, fmt.Errorf("cannot parse %s", Path(f.pid, "stat"))
	}
	number := func(field int) uint64 {
		value, _ := strconv.ParseUint(fields[field], 10, 64) // the kernel wrote it
		return value
	}
	return Footprint{
		Name: name, Borrowed: number(flags)&forkedWithoutExec != 0, StackStart: number(stackStart),
		Size: number(size), Faults: number(minorFaults) + number(majorFaults),
	}, nil
}
