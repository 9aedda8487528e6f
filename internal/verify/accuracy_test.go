package verify_test

import (
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/findings"
	"github.com/truestack-dev/truestack/internal/verify"
)

var update = flag.Bool("update", false, "with -full, write the table into docs/accuracy.md")

// A workload is one row of the table.
type workload struct {
	name  string
	group group
	short bool // it is also part of the short run
	run   func(t *testing.T) *verify.Report
}

// A group is one table, with the share of its stacks that must be exact.
type group struct {
	heading string
	goal    float64
}

var (
	tabled   = group{"With tables", 0.9999}
	untabled = group{"Without tables", 0.99}
	inGo     = group{"Go", 0.999}
	byTables = map[bool]group{true: tabled, false: untabled}
)

const libraries = "/usr/lib/x86_64-linux-gnu/"

func workloads() []workload {
	const query = `create table t(a, b); with recursive n(i) as (select 1 union all select i + 1 from n where i < 12)
		insert into t select i, hex(i * i) from n; select sum(a), group_concat(b) from t group by a % 3 order by 2`
	const script = `import _thread
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def work():
    for i in range(12):
        try: {str(k): fib(k) for k in sorted(range(7), key=lambda k: -k)}[i]
        except KeyError as e: f"{e!r:>9}".upper().split()
    done.release()
done = _thread.allocate_lock(); done.acquire(); _thread.start_new_thread(work, ()); done.acquire()
import posix; posix._exit(0)`
	var all []workload
	stock := func(name, from string, steps int, command func(t *testing.T) []string) {
		for _, tables := range []bool{true, false} {
			all = append(all, workload{name: name, group: byTables[tables], run: func(t *testing.T) *verify.Report {
				args := command(t)
				if !tables {
					args = withoutTables(t, args)
				}
				return run(t, options{from: from, steps: int64(steps)}, args...)
			}})
		}
	}
	stock("sqlite3, from the start of ld.so", "", 600_000, func(t *testing.T) []string {
		return []string{testprog.Need(t, "sqlite3"), "-init", os.DevNull, ":memory:", query}
	})
	stock("xz, from the start of ld.so", "", 400_000, func(t *testing.T) []string {
		return []string{testprog.Need(t, "xz"), "-1", "-c", source("shapes.c")}
	})
	stock("python3, in a thread", "pthread_create", 400_000, func(t *testing.T) []string {
		return []string{testprog.Need(t, "/usr/bin/python3"), "-I", "-S", "-c", script}
	})
	stock("OpenSSL's assembly, in a thread", "pthread_create", 600_000, func(t *testing.T) []string {
		return []string{testprog.Compile(t, "gcc", "-O2", "-pthread", source("crypto.c"), libraries+"libcrypto.so.3")}
	})
	built := func(name string, tables, short bool, from string, compiler string, flags ...string) {
		all = append(all, workload{name, byTables[tables], short, func(t *testing.T) *verify.Report {
			program := testprog.Compile(t, compiler, withDebugData(flags, tables)...)
			if !tables {
				eraseTables(t, program, program)
			}
			return run(t, options{from: from}, program, "24")
		}})
	}
	built("Rust, with a panic", true, false, "", "rustc", "-O", source("words.rs"))
	built("C, clang -O2, dynamic, lld", true, false, "", "clang-19", "-O2", "-fuse-ld=lld-19", "-pthread", source("shapes.c"))
	for _, level := range []string{"-O0", "-O2", "-Os"} {
		for _, cc := range []struct{ name, c, cxx string }{{"gcc", "gcc", "g++"}, {"clang", "clang-19", "clang++-19"}} {
			name := cc.name + " " + level
			flags := []string{level, "-static", "-pthread", "-fstack-clash-protection", source("shapes.c")}
			bare := slices.Concat(flags, []string{"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"})
			built("C++ exceptions, "+name+", in a thread", true, name == "gcc -O2", "pthread_create", cc.cxx, level, "-pthread", source("exceptions.cc"))
			built("C, "+name, true, name == "gcc -O2", "", cc.c, flags...)
			built("C, "+name, false, name == "gcc -Os", "", cc.c, bare...)
			built("C, "+name+", stripped", false, name == "clang -O2", "", cc.c, slices.Concat(bare, []string{"-s"})...)
		}
	}
	built("static musl, gcc -O2", false, false, "", "musl-gcc", "-O2", "-static", "-Wl,--strip-debug", source("shapes.c"))
	built("static musl, gcc -O2, stripped", false, true, "", "musl-gcc", "-O2", "-static", "-s", source("shapes.c"))
	goProgram := func(name string, flags ...string) {
		all = append(all, workload{name: name, group: inGo, run: func(t *testing.T) *verify.Report {
			return run(t, options{steps: 1_000_000}, buildGo(t, flags...))
		}})
	}
	goProgram("goroutines, from the first instruction")
	goProgram("the same, linked with C", linkedWithC...)
	return all
}

// withDebugData lets tail calls be recovered. It would bring a table of its own.
func withDebugData(flags []string, tables bool) []string {
	if !tables {
		return flags
	}
	return append([]string{"-g"}, flags...)
}

// eraseTables copies a file with zeros for its unwind tables.
func eraseTables(t *testing.T, from, to string) {
	data, err := os.ReadFile(from)
	if err != nil {
		t.Fatal(err)
	}
	file, err := elf.Open(from)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, section := range file.Sections {
		if strings.HasPrefix(section.Name, ".eh_frame") {
			clear(data[section.Offset:][:section.Size])
		}
	}
	if err := os.WriteFile(to, data, 0o755); err != nil {
		t.Fatal(err)
	}
}

// withoutTables runs a command from such copies of its program, its libraries and the dynamic linker.
func withoutTables(t *testing.T, args []string) []string {
	dir := t.TempDir()
	for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(testprog.Run(t, "", "ldd", args[0]), -1), args[0]) {
		eraseTables(t, path, filepath.Join(dir, filepath.Base(path)))
	}
	linker := []string{filepath.Join(dir, "ld-linux-x86-64.so.2"), "--library-path", dir, "--argv0", args[0]}
	return slices.Concat(linker, []string{filepath.Join(dir, filepath.Base(args[0]))}, args[1:])
}

func TestAccuracy(t *testing.T) {
	all := slices.DeleteFunc(workloads(), func(w workload) bool { return !w.short && !*testprog.Full })
	counts := make([]verify.Counts, len(all))
	t.Run("of", func(t *testing.T) {
		for i, w := range all {
			t.Run(w.group.heading+": "+w.name, func(t *testing.T) {
				t.Parallel()
				report := w.run(t)
				if byTable := report.Via["table"]; w.group == untabled && byTable != nil && (report.Modules["[vdso]"] == nil || byTable.Steps > report.Modules["[vdso]"].Steps) {
					t.Errorf("a table other than the kernel's was used:\n%s", text(report))
				}
				counts[i] = report.Counts
				t.Logf("tail calls: %+v", report.TailCalls)
				if report.Wrong > 0 {
					t.Error(text(report))
				} else if report.Flagged+report.Unjudged > 0 || report.TableFaults > 0 {
					t.Log(text(report))
				}
			})
		}
	})
	var table strings.Builder
	var steps int64
	for _, group := range []group{tabled, untabled, inGo} {
		if !slices.ContainsFunc(all, func(w workload) bool { return w.group == group }) {
			continue
		}
		row := func(name string, c verify.Counts) {
			fmt.Fprintf(&table, "| %s | %d | %s | %d | %d | %d | %d |\n", name, c.Steps, verify.Percent(c.Exact, c.Steps-c.Consistent), c.Consistent, c.Flagged, c.Unjudged, c.Wrong)
		}
		fmt.Fprintf(&table, "| %s | instructions | exact | consistent | flagged | unjudged | wrong |\n| --- |%s\n", group.heading, strings.Repeat(" ---: |", 6))
		var total verify.Counts
		for i, w := range all {
			if w.group == group && counts[i].Steps > 0 {
				row(w.name, counts[i])
				findings.Add(&total, counts[i])
			}
		}
		row("**all**", total)
		table.WriteString("\n")
		steps += total.Steps
		if float64(total.Exact) < group.goal*float64(total.Steps-total.Consistent) {
			t.Errorf("%s: want at least %g%% exact", group.heading, 100*group.goal)
		}
	}
	if !*testprog.Full {
		t.Log("\n" + table.String())
		return
	}
	fmt.Print(&table)
	if steps < 5_000_000 {
		t.Errorf("only %d instructions ran", steps)
	} else if *update {
		testprog.WriteFigures(t, "accuracy.md", "accuracy", table.String())
	}
}
