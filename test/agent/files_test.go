package agent_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// saved reads the agent's files as pprof does.
func saved(t *testing.T, dir string) (stacks testprog.Folded, samples []*profile.Sample) {
	t.Helper()
	stacks = testprog.Folded{}
	paths, _ := filepath.Glob(filepath.Join(dir, "truestack-2*.pb.gz"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		p, err := profile.ParseData(data)
		if err != nil {
			t.Fatal(err)
		}
		for _, sample := range p.Sample {
			var names []string
			for _, location := range sample.Location {
				for _, line := range location.Line {
					names = append(names, line.Function.Name)
				}
			}
			slices.Reverse(names)
			stacks[strings.Join(names, ";")] += int(sample.Value[0])
		}
		samples = append(samples, p.Sample...)
	}
	return stacks, samples
}

const knownChain = "^;_start;*;main;descend;leaf;mix"

func TestFolderRotatesLabelledFiles(t *testing.T) {
	t.Parallel()
	cgroup, dir := testprog.NewCgroup(t, "-shop.service"), t.TempDir()
	bystander := filepath.Join(dir, "truestack-mine.pb.gz")
	if err := os.WriteFile(bystander, make([]byte, 1<<16), 0o600); err != nil {
		t.Fatal(err)
	}
	testprog.Start(t, cgroup.Command(testprog.Busy(t), "1"))
	// With so little memory, every table is freed and read again for each interval.
	agent := testprog.StartAgent(t, nil, "--cgroup", cgroup.Name(), "--dir", dir, "--max-disk", "6K", "--interval", "200ms", "-F", "199",
		"--label", "env=test", "--memory", "1K")
	testprog.WaitFor(t, "a rotation", func() bool { return agent.Metric("truestack_intervals_total") > agent.Metric("truestack_disk_files")+1 })
	if !strings.HasPrefix(agent.Address, "127.0.0.1:") || agent.Metric(`truestack_stacks_total{end="complete"}`) == 0 || agent.Metric("truestack_disk_bytes") > 6<<10 {
		t.Errorf("%s serves:\n%s", agent.Address, agent.Get("/metrics"))
	}
	agent.Stop()
	stacks, samples := saved(t, dir)
	if _, err := os.Stat(bystander); err != nil || stacks.Share(stacks.With(knownChain)) < 0.9 {
		t.Errorf("%v; the files hold:%v", err, stacks)
	}
	host, _ := os.Hostname()
	for _, s := range samples {
		if !s.HasLabel("env", "test") || !s.HasLabel("host", host) || !s.HasLabel("process", "prog") || !strings.HasSuffix(s.Label["service"][0], "-shop") {
			t.Fatalf("a sample has the labels %v", s.Label)
		}
	}
}

func TestFilesHaveTimesAndCommandLinesOnlyIfAsked(t *testing.T) {
	t.Parallel()
	busy := exec.Command(testprog.Busy(t), "1", "--password=secret")
	testprog.Start(t, busy)
	for _, asked := range []bool{false, true} {
		dir := t.TempDir()
		agent := testprog.StartAgent(t, nil, "-p", strconv.Itoa(busy.Process.Pid), "--dir", dir, "--interval", "100ms", "-F", "199", fmt.Sprint("--command-lines=", asked))
		agent.Await("truestack_disk_files", 3)
		agent.Await(`truestack_stacks_total{end="complete"}`, 10)
		agent.Stop()
		files, _ := filepath.Glob(dir + "/*.pb.gz")
		table := testprog.Succeed(t, append([]string{"report", "--by", "process", "--to", "1h"}, files...)...).Stdout
		if strings.Contains(table, "--password=secret") != asked || !strings.Contains(table, fmt.Sprintf(" %d  ", os.Getpid())) {
			t.Errorf("with --command-lines=%v, the files have:\n%s", asked, table)
		}
	}
}

func TestEndedProgramsAreNamedAndThenClosed(t *testing.T) {
	t.Parallel()
	const programs, kept = 400, 256
	cgroup, dir := testprog.NewCgroup(t, ""), t.TempDir()
	image, err := os.ReadFile(testprog.Busy(t))
	if err != nil {
		t.Fatal(err)
	}
	copies := testprog.TempDir(t)
	for i := range programs {
		if err := os.WriteFile(filepath.Join(copies, fmt.Sprint("p", i)), image, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	agent := testprog.StartAgent(t, nil, "--cgroup", cgroup.Name(), "--dir", dir, "--interval", "1h", "-F", "999")
	before := agent.Metric("process_open_fds")
	testprog.Start(t, cgroup.Command("sh", "-c", `for p in "$0"/p*; do "$p" 1 3; done; touch "$0/done"; while sleep 0.3; do :; done`, copies))
	testprog.WaitFor(t, "the programs to be closed", func() bool {
		_, err := os.Stat(filepath.Join(copies, "done"))
		return err == nil && agent.Metric("truestack_modules") < kept+10 && agent.Metric("truestack_processes") < 20
	})
	if open := agent.Metric("process_open_fds") - before; open > kept+20 {
		t.Errorf("%v more descriptors are open", open)
	}
	agent.Stop()
	stacks, samples := saved(t, dir)
	named := map[string]bool{}
	for _, s := range samples {
		if s.Location[0].Line[0].Function.Name == "mix" {
			named[s.Label["process"][0]] = true
		}
	}
	if len(named) < programs*3/4 {
		t.Errorf("only %d programs have their named leaf:%v", len(named), stacks)
	}
}

// A program chooses where its debug file is sought, and its owner chooses what is there.
func TestDebugLinkLeadsNowhereItShouldNot(t *testing.T) {
	t.Parallel()
	testprog.NeedRoot(t)
	for name, test := range map[string]struct {
		plant func(path, outside string) error
		named bool
	}{
		"a file inside":  {func(path, outside string) error { return os.Link(outside, path) }, true},
		"a FIFO":         {func(path, _ string) error { return unix.Mkfifo(path, 0o666) }, false},
		"a device":       {func(path, _ string) error { return unix.Mknod(path, unix.S_IFCHR|0o666, int(unix.Mkdev(1, 5))) }, false},
		"a link out":     {func(path, outside string) error { return os.Symlink(outside, path) }, false},
		"a link up":      {func(path, outside string) error { return os.Symlink(strings.Repeat("../", 20)+outside, path) }, false},
		"a twin of ours": {func(string, string) error { return nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			prog, root, dir := testprog.Busy(t, "-static"), testprog.TempDir(t), t.TempDir()
			outside := prog + ".debug"
			testprog.Run(t, "", "objcopy", "--only-keep-debug", prog, outside)
			testprog.Run(t, "", "objcopy", "--strip-debug", "--add-gnu-debuglink="+outside, prog)
			// Inside, the program has the very path that it has outside.
			err := os.MkdirAll(filepath.Dir(root+prog), 0o755)
			if err := errors.Join(err, os.Link(prog, root+prog), test.plant(root+outside, outside)); err != nil {
				t.Fatal(err)
			}
			target := exec.Command("chroot", root, prog, "1")
			testprog.Start(t, target)
			testprog.WaitFor(t, "the program", func() bool {
				name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", target.Process.Pid))
				return string(name) == "prog\n"
			})
			agent := testprog.StartAgent(t, nil, "-p", fmt.Sprint(target.Process.Pid), "--dir", dir, "-F", "499")
			agent.Await("truestack_samples_total", 20)
			agent.Stop()
			if stacks, _ := saved(t, dir); stacks.With("main;descend;leaf").Total() == 0 || (stacks.With("mix").Total() > 0) != test.named {
				t.Errorf("want inline frames %v, got:%v", test.named, stacks)
			}
		})
	}
}
