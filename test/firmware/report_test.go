package firmware_test

import (
	"maps"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const work = "^;z_thread_entry;app;work;"

// Every stack that shares.c can have below work.
var possible = regexp.MustCompile(`^z_thread_entry;app(;perf_running|;perf_record(;.*)?|;work(;light(;spin)?|;medium(;inlined_step(;spin)?)?|` +
	`(;recurse){1,2}|(;recurse){3}(;spin)?|;by_pointer(;spin)?|;chatter(;relay(;tiny)?)?)?)?$`)

func TestProfileHasKnownSharesAndExactChains(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		builds := []string{"-O0", "-O2", "-Os -DUNCHECKED_WALK"}
		if strings.HasPrefix(board.Name, "riscv") {
			builds = append(builds, "-O2 -DRA_ONLY_IN_LEAVES")
		}
		if board.Name == "cortex-m" {
			builds = append(builds, "-O2 "+framePointers, "-Os -DUNCHECKED_WALK "+framePointers)
		}
		for _, flags := range builds {
			t.Run(flags, func(t *testing.T) {
				least := 0.98
				switch {
				case board.Name != "cortex-m":
					flags += " " + framePointers
				case flags == "-O2 "+framePointers: // even the smallest leaf then has a prologue; it is 84.45%
					least = 0.84
				default: // its own walk goes astray in every prologue and epilogue, and is only marked
					least = 0.85
				}
				firmware := board.Build(t, "shares.c", strings.Fields(flags)...)
				stacks, _ := testprog.Report(t, firmware.Capture(t), "--elf", firmware.ELF)
				checkShares(t, stacks)
				if stacks.Total() != 2000 {
					t.Errorf("got %d of the 2000 samples", stacks.Total())
				}
				stacks.WantShare(t, "^", least)
			})
		}
	})
}

// GCC gives spin no frame on x86-64, so the device skips its caller.
func TestSkippedCallerThatCouldBeEitherOfTwoIsMarked(t *testing.T) {
	firmware := testprog.BoardNamed("x86-64").Build(t, "shares.c", "-O2", framePointers, "-DDECOY", "-DSAMPLES=200")
	stacks, _ := testprog.Report(t, firmware.Capture(t), "--elf", firmware.ELF)
	if stacks.With("work;[guessed];spin").Total() == 0 || stacks.With("by_pointer;spin").Total()+stacks.With("decoy").Total() > 0 {
		t.Errorf("want the caller left out and marked:%v", stacks)
	}
}

func checkShares(t *testing.T, stacks testprog.Folded) {
	t.Helper()
	for stack := range stacks.Exact() {
		if !possible.MatchString(stack) {
			t.Errorf("%s is not marked, and cannot happen", stack)
		}
	}
	spinning := stacks.With("spin")
	for chain, want := range map[string]float64{"light": 0.1, "medium;inlined_step": 0.2, "recurse;recurse;recurse": 0.3, "by_pointer": 0.4} {
		if got := spinning.Share(spinning.With(work + chain + ";spin;$")); math.Abs(got-want) > 0.06 {
			t.Errorf("%s has %.2f of %d samples, want %.1f:%v", chain, got, spinning.Total(), want, spinning)
		}
	}
}

func TestLogAsPeopleSaveIt(t *testing.T) {
	board := testprog.BoardNamed("riscv32")
	firmware := board.Build(t, "shares.c", "-O2", framePointers, "-DSAMPLES=100")
	log := testprog.ReadFile(t, firmware.Capture(t))
	report := func(text string) (testprog.Folded, string) {
		return testprog.Report(t, testprog.WriteFile(t, "console.log", text), "--elf", firmware.ELF)
	}
	want, _ := report(log)
	eachLine := func(change func(string) string) (text string) {
		for line := range strings.Lines(log) {
			text += change(line)
		}
		return text
	}
	for name, text := range map[string]string{
		"LF":               strings.ReplaceAll(log, "\r", ""),
		"CR":               strings.ReplaceAll(log, "\n", ""),
		"upper case":       strings.ToUpper(strings.ReplaceAll(log, "\x1b[m", "")),
		"no escape byte":   strings.ReplaceAll(log, "\x1b", ""),
		"timestamps":       eachLine(func(l string) string { return "[2026-03-01 10:00:01.250] " + l }),
		"a runner's label": eachLine(func(l string) string { return "DEBUG - qemu: " + l }),
		"prompts":          eachLine(func(l string) string { return "\x1b[1;32muart:~$ \x1b[m\x1b[8D\x1b[J" + l }),
		"log lines":        eachLine(func(l string) string { return l + "[00:00:01.130,000] <inf> net: id 0000000000000003\r\n\r\n" }),
		"line noise":       "*** Booting\x00\r\n" + log,
		"much before it":   strings.Repeat("[00:00:01.130,000] <inf> app: tick 7\n", 20000) + log,
	} {
		if got, stderr := report(text); !maps.Equal(got, want) || got.Total() != 200 || strings.Contains(stderr, "truestack:") {
			t.Errorf("%s: got%v\nwant%v\n%s", name, got, want, stderr)
		}
	}

	lines := strings.SplitAfter(log, "\n")
	for warning, text := range map[string]string{
		"cut short":             log[:len(log)*3/4],
		"lost or garbled lines": strings.Join(append(lines[:100:100], lines[101:]...), ""),
	} {
		got, stderr := report(text)
		if got.Total() < 120 || got.Total() >= 200 || !strings.Contains(stderr, warning) {
			t.Errorf("want most samples and %q, got %d and:\n%s", warning, got.Total(), stderr)
		}
		for stack, count := range got {
			if count > want[stack] {
				t.Errorf("%s: %s was made up", warning, stack)
			}
		}
	}

	path := testprog.WriteFile(t, "console.log", log)
	testprog.Refuse(t, "name the build's zephyr.elf", "report", path)
	testprog.Refuse(t, "not the ELF file of the build that ran", "report", path, "--elf", board.Build(t, "shares.c", "-O0").ELF)
}
