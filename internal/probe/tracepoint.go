//go:build linux

package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/failure"
)

// Tracepoint returns a probe on one of the kernel's tracepoints.
func Tracepoint(r Request) (*bpf.Probe, error) {
	root, err := openTracefs()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	folder := path.Join("events", r.Group, r.Name)
	text, err := root.ReadFile(folder + "/id")
	if errors.Is(err, fs.ErrPermission) {
		return nil, failure.New(failure.ErrPermission, "this user may not read the tracepoint's files in tracefs; run as root or with CAP_DAC_READ_SEARCH")
	} else if err != nil {
		others := suggestions{wanted: r.Group + ":" + r.Name}
		all, _ := fs.Glob(root.FS(), "events/*/*/id")
		for _, id := range all {
			others.consider(strings.Join(strings.Split(id, "/")[1:3], ":"))
		}
		return nil, fmt.Errorf("this kernel has no tracepoint %s%s", others.wanted, others.hint())
	}
	probe := &bpf.Probe{Sites: []bpf.Site{{Weight: bpf.CountsOne}}}
	probe.Tracepoint, err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	if err != nil || r.Weight == "" {
		return probe, err
	}
	text, err = root.ReadFile(folder + "/format")
	if err == nil {
		probe.Sites[0].Weight, err = r.fieldWeight(string(text))
	}
	return probe, err
}

// openTracefs opens the machine's tracefs or else a mount of our own, which no one else can see.
func openTracefs() (*os.Root, error) {
	const usual = "/sys/kernel/tracing"
	if _, err := os.Stat(usual + "/events"); err == nil {
		return os.OpenRoot(usual)
	}
	mount := -1
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err == nil {
		defer unix.Close(context)
		err = unix.FsconfigCreate(context)
		if err == nil {
			mount, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_RDONLY)
		}
	}
	switch {
	case errors.Is(err, unix.ENODEV):
		return nil, errors.New("this kernel has no tracepoints; use one built with CONFIG_FTRACE")
	case err != nil:
		return nil, fmt.Errorf("the list of tracepoints cannot be read (%w); run as root with CAP_SYS_ADMIN, or mount tracefs at %s where this user can read it", err, usual)
	}
	defer unix.Close(mount)
	return os.OpenRoot("/proc/self/fd/" + strconv.Itoa(mount))
}

var tracepointField = regexp.MustCompile(`field:([^;]*?)(\w+)(\[\w*\])?;\s*offset:(\d+);\s*size:(\d+);\s*signed:(\d)`)

// fieldWeight finds the weight among a tracepoint's own fields. A system call's are its arguments.
func (r *Request) fieldWeight(format string) (bpf.Weight, error) {
	n, err := r.argument()
	var names []string
	for _, field := range tracepointField.FindAllStringSubmatch(format, -1) {
		name := field[2]
		if strings.HasPrefix(name, "common_") || name == "__syscall_nr" {
			continue
		}
		if name == r.Weight || err == nil && n == len(names) {
			offset, _ := strconv.Atoi(field[4])
			size, _ := strconv.Atoi(field[5])
			if field[3] != "" || strings.Contains(field[1], "_loc ") || size > 8 {
				return bpf.Weight{}, fmt.Errorf("the field %s is not a number, so it cannot be a weight", name)
			}
			return bpf.Weight{FromContext: true, ContextOffset: offset, Size: size, Signed: field[6] == "1"}, nil
		}
		names = append(names, name)
	}
	return bpf.Weight{}, fmt.Errorf("it has no field %s; from arg0 on, its fields are: %s", r.Weight, strings.Join(names, ", "))
}
