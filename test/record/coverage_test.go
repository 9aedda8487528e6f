package record_test

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// unsampled returns the share of the CPU time that the summary says is missing for a reason.
func unsampled(summary, reason string) float64 {
	match := regexp.MustCompile(`([\d.]+)% of the CPU time .* was not sampled: .*` + reason).FindStringSubmatch(summary)
	if match == nil {
		return 0
	}
	percent, _ := strconv.ParseFloat(match[1], 64)
	return percent / 100
}

// runBrief returns the share of the short-lived in the samples, and in the kernel's accounts.
func runBrief(t *testing.T, r *testprog.Recording, prog, what string) (sampled, charged float64) {
	t.Helper()
	stacks := r.Run(t, "--", prog, what, "2000").Exact()
	var brief, long float64
	if _, err := fmt.Sscan(r.Stdout, &brief, &long); err != nil {
		t.Fatal(err)
	}
	return stacks.With("burn").Share(stacks.With("brief_work;burn")), brief / (brief + long)
}

func TestShortThreadsAndProcessesGetTheirShare(t *testing.T) {
	prog := compile(t, "brief.c", "-pthread", "-Wl,-z,now")
	for _, what := range []string{"threads", "processes"} {
		r := withBPF(t)
		sampled, charged := runBrief(t, r, prog, what)
		t.Logf("%s: %.1f%% of the samples, %.1f%% of the time", what, 100*sampled, 100*charged)
		if math.Abs(sampled-charged) > 0.05 || strings.Contains(r.Stderr, "not sampled") {
			t.Errorf("short %s are not sampled in full:\n%s", what, r.Stderr)
		}
	}
}

func TestShortThreadsThatPerfEventsMissAreOwnedUp(t *testing.T) {
	prog := compile(t, "brief.c", "-pthread")
	r := unprivileged()
	sampled, charged := runBrief(t, r, prog, "threads")
	missing := (charged - sampled) / (1 - sampled) // of all the time, if the long thread is sampled in full
	said := unsampled(r.Stderr, "short threads") + unsampled(r.Stderr, "in the kernel")
	t.Logf("%.1f%% is missing, and %.1f%% is said to be", 100*missing, 100*said)
	if unsampled(r.Stderr, "short threads") == 0 || said < missing-0.05 || said > missing+0.25 || strings.Contains(r.Stderr, "none lost") {
		t.Errorf("the summary says:\n%s", r.Stderr)
	}
}

func TestThinnedEventsOfShortThreadsAreCounted(t *testing.T) {
	const source = `#include <pthread.h>
		#include <sys/mman.h>
		void *touch(void *page) { *(volatile char *)page = 1; return 0; }
		int main(void) {
			char *pages = mmap(0, 4096 * 3000, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
			madvise(pages, 4096 * 3000, MADV_NOHUGEPAGE);
			for (int i = 0; i < 3000; i++) { pthread_t t; pthread_create(&t, 0, touch, pages + 4096 * i); pthread_join(t, 0); }
		}`
	prog := testprog.Compile(t, "gcc", "-pthread", testprog.WriteFile(t, "main.c", source))
	stacks := withBPF(t, "-e", "page-faults", "--every", "7").Run(t, "--", prog)
	if got := stacks.With("start_thread;touch").Total(); got < 2950 || got > 3050 {
		t.Errorf("got %d faults, want 3,000:%v", got, stacks)
	}
}

func TestKernelTimeThatCannotBeSampledIsOwnedUp(t *testing.T) {
	dd := []string{"dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "status=none"}
	check := func(t *testing.T, summary string) {
		t.Helper()
		if unsampled(summary, "in the kernel.*CAP_PERFMON") < 0.9 || strings.Contains(summary, "almost no CPU") || strings.Contains(summary, "none lost") {
			t.Errorf("the summary says:\n%s", summary)
		}
	}
	t.Run("command", func(t *testing.T) {
		r, saved := unprivileged(), filepath.Join(testprog.WritableDir(t), "a.pb.gz")
		r.Run(t, "-o", saved, "--", "sh", "-c", strings.Join(dd, " ")+" count=200; true")
		check(t, r.Stderr)
		check(t, testprog.Succeed(t, "report", saved).Stderr)
	})
	t.Run("process", func(t *testing.T) {
		cmd := exec.Command(dd[0], dd[1:]...)
		testprog.DropPrivilege(cmd)
		testprog.Start(t, cmd)
		r := unprivileged()
		for seconds := 1; seconds < 60 && !strings.Contains(r.Stderr, "not sampled"); seconds *= 4 {
			r.Run(t, "-p", fmt.Sprint(cmd.Process.Pid), "-d", fmt.Sprint(seconds, "s"))
		}
		check(t, r.Stderr)
	})
}

// The kernel takes a process's events away when it runs such a program, so its mappings go unseen.
func TestSetUserIDProgramBorrowsNoNames(t *testing.T) {
	source := testprog.Testdata("cases", "plain.c")
	privileged := testprog.Compile(t, "gcc", "-O2", "-static", source)
	testprog.NeedRoot(t)
	testprog.Run(t, "", "chown", "65534", privileged)
	testprog.Run(t, "", "chmod", "4755", privileged)
	const launcher = "#include <unistd.h>\nint main(int argc, char **argv) { return execv(argv[1], argv + 1); }"
	r := withBPF(t)
	stacks := r.Run(t, "--", testprog.Compile(t, "gcc", "-static", testprog.WriteFile(t, "main.c", launcher)), privileged, "2")
	if stacks.Total() > 50 || unsampled(r.Stderr, "set-user-ID") < 0.9 {
		t.Errorf("got:%v\n%s", stacks, r.Stderr)
	}
}

// The kernel charges a thread from the moment that it is woken, which is before it has a CPU.
func TestTimeSpentWakingIsNotBlamedOnSetUserID(t *testing.T) {
	const source = "#include <unistd.h>\nint main(void) { for (int i = 0; i < 20000; i++) usleep(20); }"
	r := withBPF(t)
	r.Run(t, "--", testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source)))
	if strings.Contains(r.Stderr, "set-user-ID") || strings.Contains(r.Stderr, "PID namespace") {
		t.Errorf("the summary says:\n%s", r.Stderr)
	}
}

func TestRoundRateDoesNotKeepStepWithTheTarget(t *testing.T) {
	const source = `#include <time.h>
		long used(void) { struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec * 1000000000 + t.tv_nsec; }
		void burn(void) { for (long end = used() + 1000000; used() < end;) for (volatile int i = 0; i < 5000; i++); }
		void first(void) { burn(); }
		void second(void) { burn(); }
		int main(void) {
			struct timespec due;
			clock_gettime(CLOCK_MONOTONIC, &due);
			for (int i = 0; i < 400; i++) {
				if ((due.tv_nsec += 10000000) >= 1000000000) due.tv_nsec -= 1000000000, due.tv_sec++;
				clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, 0);
				first(), second();
			}
		}`
	stacks := withBPF(t, "-F", "100").Run(t, "--", testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source)))
	for _, name := range []string{"first", "second"} {
		// Chance alone stays within four deviations.
		if got := stacks.With(name).Total(); got < 15 || got > 65 {
			t.Errorf("%s has %d samples, want 40:%v", name, got, stacks)
		}
	}
}

func TestStacksInsideExecAreNotBlamedOnTheLimit(t *testing.T) {
	for _, capture := range []string{"bpf", "perf"} {
		r := withBPF(t, "--capture", capture, "-F", "4999")
		stacks := r.Run(t, "--", "sh", "-c", "for i in $(seq 1000); do /bin/true; done")
		if strings.Contains(r.Stderr, "--stack-limit") || strings.Contains(r.Stderr, "at most 64 KiB") || !strings.Contains(r.Stderr, "during exec") {
			t.Errorf("%s says:\n%s", capture, r.Stderr)
		}
		wantNone(t, stacks.With("[unknown]"), "the old program's registers were taken for the new one's")
	}
}

func TestTimeSpentEndingHasItsCallers(t *testing.T) {
	const source = "#include <stdlib.h>\n#include <string.h>\n#include <sys/prctl.h>\nvoid leave(void) { exit(0); }\n" +
		"int main(void) { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); memset(malloc(1 << 28), 1, 1 << 28); leave(); }"
	stacks := withBPF(t, "-F", "4999").Run(t, "--", testprog.Compile(t, "gcc", testprog.WriteFile(t, "main.c", source))).With("exit_mmap").With("do_exit")
	if stacks.Total() == 0 {
		t.Fatal("the time that freeing 256 MiB takes was not sampled")
	}
	if cut := stacks.With("^;[truncated: memory-missing]"); cut.Total() == stacks.Total() && !kernelIsAtLeast(t, 7, 3) {
		t.Skip("this kernel takes a process's stack away before its last tracepoint")
	}
	wantAll(t, stacks, startUp+"main;leave;exit")
}

func kernelIsAtLeast(t *testing.T, major, minor int) bool {
	t.Helper()
	var version [2]int
	if _, err := fmt.Sscanf(testprog.ReadFile(t, "/proc/sys/kernel/osrelease"), "%d.%d", &version[0], &version[1]); err != nil {
		t.Fatal(err)
	}
	return slices.Compare(version[:], []int{major, minor}) >= 0
}
