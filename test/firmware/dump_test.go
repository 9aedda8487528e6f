package firmware_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const failing = "^;z_thread_entry;parser_main;parse;parse_header;read_field;$"

func checkThreads(t *testing.T, d testprog.Dumped) {
	t.Helper()
	if len(d.Threads) != 3 || d.Threads[0].Name != "parser" || d.Threads[1].State != "pending" {
		t.Fatalf("want the parser and two pending threads, got %+v", d)
	}
	testprog.Fold(d.Threads[0]).Want(t, 1, failing)
	testprog.Fold(d.Threads...).Want(t, 1, "^;z_thread_entry;sensor_main;wait_for_data;thread_switch")
	testprog.Fold(d.Threads...).Want(t, 1, "^;z_thread_entry;logger_main;flush;flush;thread_switch")
}

func TestCoredumpAndCallTrace(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		firmware := board.Build(t, "crash.c", "-O2", framePointers)
		console := firmware.Capture(t)
		checkThreads(t, testprog.Dump(t, console, "--elf", firmware.ELF))

		log := testprog.ReadFile(t, console)
		binary := string(coredumpIn(log).binary())
		checkThreads(t, testprog.Dump(t, testprog.WriteFile(t, "core.bin", binary), "--elf", firmware.ELF))

		cut := testprog.Dump(t, testprog.WriteFile(t, "cut.log", log[:strings.Index(log, "#CD:BEGIN")+1500]), "--elf", firmware.ELF)
		if len(cut.Notes) == 0 || cut.Threads[0].End == "complete" || cut.Threads[0].Frames[0].Function != "read_field" {
			t.Errorf("a cut dump gives %+v", cut)
		}

		named := testprog.Try(t, strings.NewReader(log), "symbolize", "--elf", firmware.ELF).Stdout
		var names []string
		for _, match := range regexp.MustCompile(` in (\w+) \S+\.c:\d+(?: \[restored.*)?\r\n`).FindAllStringSubmatch(named, -1) {
			names = append(names, match[1])
		}
		if got := strings.Join(names, " "); !regexp.MustCompile(`^(read_field )+parse_header parse parser_main z_thread_entry$`).MatchString(got) {
			t.Errorf("the call trace has %s:\n%.1500s", got, named)
		}
		if _, rest, found := strings.Cut(log, ">>> ZEPHYR"); !found || !strings.HasSuffix(named, rest) {
			t.Error("the rest of the log has changed")
		}
	})
}

func TestOldCoredumps(t *testing.T) {
	for _, name := range []string{"cortex-m", "riscv32", "riscv64", "arm64"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			firmware := testprog.BoardNamed(name).Build(t, "crash.c", "-O2", "-DOLD_COREDUMP")
			d := testprog.Dump(t, firmware.Capture(t), "--elf", firmware.ELF)
			if name != "arm64" {
				checkThreads(t, d)
			} else if got := testprog.Fold(d.Threads[0]); got["[truncated: memory-missing];parse;parse_header;read_field"] != 1 || len(d.Notes) != 1 {
				t.Errorf("with no stack pointer, got%v\n%v", got, d.Notes)
			}
		})
	}
}
