// Package install_test uses truestack from outside its source tree, as someone who has installed it does.
package install_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func records(t *testing.T, truestack string) {
	t.Helper()
	prog := testprog.Plain(t)
	out := testprog.Run(t, t.TempDir(), truestack, "record", "-o", "-", "--format", "folded", "--", prog, "0.5")
	testprog.ParseFolded(t, out).With("spin").WantShare(t, "^;_start;*;main;outer;spin", 1)
}

func TestPackage(t *testing.T) {
	testprog.NeedRoot(t)
	dist, root := t.TempDir(), t.TempDir()
	build := exec.Command(filepath.Join(testprog.Root(), "packaging", "dist.sh"), dist, runtime.GOARCH)
	build.Env = append(os.Environ(), "VERSION=1.2.3")
	testprog.Output(t, build)
	testprog.Run(t, "", "mkdir", "-p", root+"/var/lib/dpkg")
	testprog.Run(t, dist, "dpkg", "--root", root, "--log", os.DevNull, "-i", "truestack_1.2.3_"+runtime.GOARCH+".deb")
	records(t, root+"/usr/bin/truestack")

	testprog.Run(t, dist, "tar", "-xf", "truestack-1.2.3-linux-"+runtime.GOARCH+".tar.gz", "--strip-components=1")
	for want, command := range map[string]string{
		"truestack version 1.2.3": dist + "/bin/truestack --version",
		"statically linked":       "file " + dist + "/bin/truestack",
		"frequency":               "zcat usr/share/man/man1/truestack-record.1.gz",
		"__start_truestack":       "cat usr/share/bash-completion/completions/truestack",
		"truestack agent":         "cat lib/systemd/system/truestack-agent.service",
	} {
		if out := testprog.Run(t, root, "sh", "-c", command); !strings.Contains(out, want) {
			t.Errorf("%s gives %.200s", command, out)
		}
	}
}

func TestCloneAndLibrary(t *testing.T) {
	clone, user := t.TempDir(), t.TempDir()
	const copyAllButIgnored = `export GIT_DIR=$0 GIT_WORK_TREE=.; git init -q && git add -A && git checkout-index -a --prefix="$1/"`
	testprog.Run(t, testprog.Root(), "sh", "-c", copyAllButIgnored, t.TempDir(), clone)
	goIn := func(dir string, args ...string) {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOBIN="+user, "CGO_ENABLED=0", "GOFLAGS=-trimpath")
		testprog.Output(t, cmd)
	}
	goIn(clone, "install", "./cmd/truestack")
	records(t, user+"/truestack")

	testprog.Run(t, clone, "cp", "examples/stacks/main.go", user)
	if strings.Contains(testprog.ReadFile(t, clone+"/go.mod"), "=>") {
		t.Error("go.mod replaces a module, which a workspace honours and an importer does not")
	}
	goIn(user, "mod", "init", "example.com/user")
	goIn(user, "work", "init", ".", clone) // unlike a replacement, this lets the build cache serve
	goIn(user, "build")
	sleeper := exec.Command("sleep", "600")
	testprog.Start(t, sleeper)
	testprog.WaitFor(t, "the library to see a sleep", func() bool {
		return strings.Contains(testprog.Run(t, "", user+"/user", strconv.Itoa(sleeper.Process.Pid)), "nanosleep")
	})

	testprog.Run(t, clone, "cp", "-r", "examples/crash", "examples/hottest", "examples/merge", user)
	goIn(user, "build", "-o", "bin/", "./crash", "./merge")
	goIn(user, "test", "-vet=off", "./hottest")
	app := testprog.Compile(t, "gcc", "-O2", "-g", user+"/crash/app/app.c")
	report := testprog.Run(t, user, "sh", "-c", `"$0"; bin/crash`, app)
	if !regexp.MustCompile(`(?s)^peek \S+app.c:\d+\nparse \S+\nserve \S+\nmain .*\n_start \S+\ncomplete\n$`).MatchString(report) {
		t.Errorf("the crash reporter says:\n%s", report)
	}
	testprog.Run(t, user, "sh", "-c", `echo 'main;a 2' > one; echo 'main;a 3' > two; bin/merge sum.folded one crash.stack two`)
	if sum := testprog.ReadFile(t, user+"/sum.folded"); sum != "main;a 5\n" {
		t.Errorf("the sum is %q", sum)
	}
}
