package interpreters_test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

const debianRuby = "ruby"

func eachRuby(t *testing.T, test func(t *testing.T, ruby string)) {
	testprog.Each(t, "TRUESTACK_TEST_RUBY", debianRuby, test)
}

// A rubyMode is an interpreter with the flag that says how it runs code.
type rubyMode struct{ ruby, flag string }

func (m rubyMode) command(file string, args ...string) []string {
	return append([]string{m.ruby, m.flag, "--disable-gems", rubyFile(file)}, args...)
}

func (m rubyMode) cmd(file string, args ...string) *exec.Cmd {
	return exec.Command(m.ruby, m.command(file, args...)[1:]...)
}

func eachRubyMode(t *testing.T, test func(t *testing.T, m rubyMode)) {
	eachRuby(t, func(t *testing.T, ruby string) {
		t.Run("interpreted", func(t *testing.T) { test(t, rubyMode{ruby, "--disable-jit"}) })
		t.Run("yjit", func(t *testing.T) {
			if !strings.Contains(testprog.Run(t, "", ruby, "--yjit", "--version"), "+YJIT") {
				testprog.Missing(t, "it was built without YJIT")
			}
			test(t, rubyMode{ruby, "--yjit-call-threshold=1"})
		})
	})
}

func rubyFile(name string) string { return testprog.Testdata("ruby", name) }

func TestRubyChainsNeverCross(t *testing.T) {
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		g := readCallGraph(t, rubyFile("chains.rb"), "<main>")
		checkChains(t, g, m != rubyMode{m.ruby, "--disable-jit"}, m.command("chains.rb"), "Box#initialize", "Object#key", "block in Object#through_c", "Object#twice", "Object#fails")
	})
}

func TestRubyAtEveryInstruction(t *testing.T) {
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		g := readCallGraph(t, rubyFile("chains.rb"), "<main>")
		leaves := []string{"Object#a3", "Box::Lid.fits", "Box#b3", "Box#b4", "Object#y2", "Object#k2", "Object#函数", "Object#recovers"}
		// All the steps can fall in one run of the collector.
		for try := 0; try < 20 && slices.ContainsFunc(leaves, func(leaf string) bool { return !g.seen[leaf] }); try++ {
			t.Run(strconv.Itoa(try), func(t *testing.T) { step(t, m.cmd("chains.rb", "3000"), testprog.Scaled(15_000, 200_000), g.judge) })
		}
		g.report(t, 0.01, leaves...)
	})
}

func TestRubyFibersAtEveryInstruction(t *testing.T) {
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		g := readCallGraph(t, rubyFile("fibers.rb"), "block in <main>")
		step(t, m.cmd("fibers.rb"), testprog.Scaled(5000, 50_000), g.judge)
		// The program does little but switch, and halfway through that a thread is in neither fiber.
		g.report(t, 0.1, "Object#left_leaf", "Object#right_leaf", "Object#switch")
	})
}

func TestRubyStandsBetweenNativeFrames(t *testing.T) {
	const chain = "<main>;Object#main;Object#outer;Calls.pass_on;pass_on;Calls.call_back;call_back"
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		cmd := m.cmd("mixed.rb", testprog.RubyExtension(t, m.ruby), "300")
		testprog.Await(t, cmd)
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
			r.Enough = testprog.HoldsAll(100, "Object#leaf", "burn")
			saved := save(t, &r)
			stacks := r.Attach(t, cmd.Process.Pid)
			stacks.With("Object#leaf").WantShare(t, "^;_start;*;ruby_run_node;*;"+chain+";block in Object#outer;Object#leaf", 0.98)
			stacks.With("burn").WantShare(t, chain+";burn", 0.98)
			stacks.With("Object#main").Exact().WantNone(t, "rb_vm_exec", "vm_exec_core", "(YJIT code)")
			saved.byThread(t, stack.ViewRaw).Exact().WantSome(t, "call_back;*;rb_vm_exec;block in Object#outer")
			saved.byThread(t, stack.ViewManaged).Exact().WantSome(t, "Object#outer;Calls.pass_on;Calls.call_back;block in Object#outer;Object#leaf")
		})
	})
}

func TestRubyDumpEqualsItsBacktraces(t *testing.T) {
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		age := "young" // the names of old methods are read in another way
		if m.flag == "--disable-jit" {
			age = "old"
		}
		cmd := m.cmd("blocked.rb", testprog.RubyExtension(t, m.ruby), age)
		cmd.Env = append(os.Environ(), "MALLOC_ARENA_MAX=1") // each would add 64 MB to the core
		for _, target := range checkOwnTraces(t, cmd) {
			var names []string
			for _, thread := range testprog.Dump(t, target).Threads {
				names = append(names, thread.Name)
			}
			for _, name := range []string{"a name that is longer than the kernel's", "线程"} {
				if !slices.Contains(names, name) {
					t.Errorf("%s has the threads %q, and not %q", target, names, name)
				}
			}
		}
	})
}

func TestRubyFreedCodeLendsNoName(t *testing.T) {
	eachRuby(t, func(t *testing.T, ruby string) {
		testprog.KeepCPUsBusy(t, 1)
		r := testprog.WithBPF(t, "-F", "3999", "--view", "managed")
		r.Enough = testprog.HoldsAll(testprog.Scaled(200, 2000), "Basket::Apple#apple", "Basket::Berry#berry")
		saved := save(t, &r)
		r.Spin(t, ruby, "--disable-gems", rubyFile("twins.rb"))
		if !strings.Contains(r.Stdout, "reused") {
			t.Fatal("no address was used again, so the test shows nothing")
		}
		want := map[string]stack.Symbol{
			"Object#via_apple": {Function: "Basket::Apple#apple", File: "apple.rb", Line: 2},
			"Object#via_berry": {Function: "Basket::Berry#berry", File: "berry.rb", Line: 5},
		}
		saved.each(t, func(_ profile.Thread, s stack.Stack, _ int) {
			for i := 1; i < len(s.Frames); i++ {
				twin, callsOne := want[s.Frames[i].Function]
				f := s.Frames[i-1]
				if !callsOne || f.Kind != stack.KindInterpreted || marks.IsUnknown(f.Function) {
					continue
				}
				// What was freed before it could be read is missing.
				isNamed := f.Function == twin.Function || strings.HasSuffix(twin.Function, "#"+f.Function)
				if !isNamed || f.File != twin.File || f.Line != twin.Line && f.Line != 0 {
					t.Errorf("%s is in %s", spell(s), f.File)
				}
			}
		})
	})
}

func TestRubyClassesThatShareAMethodLendNoName(t *testing.T) {
	eachRuby(t, func(t *testing.T, ruby string) {
		r := testprog.WithBPF(t, "-F", "3999", "--view", "managed")
		r.Enough = testprog.HoldsAll(200, "Object#via_apple;*;Object#descend", "Object#via_berry;*;Object#descend")
		stacks := r.Spin(t, ruby, "--disable-gems", rubyFile("shared.rb"))
		stacks.Exact().WantSome(t, "Object#via_apple;Basket::Apple#work", "Object#via_berry;Basket::Berry#work")
		stacks.WantNone(t, "Object#via_apple;Basket::Berry#work", "Object#via_berry;Basket::Apple#work")
	})
}

func TestRubyDeepRecursionIsWholeOrMarked(t *testing.T) {
	eachRuby(t, func(t *testing.T, ruby string) {
		chain := "<main>;" + strings.Repeat("Object#down;Object#again;", 500) + "Object#down;Object#bottom"
		checkDeepRecursion(t, []string{ruby, "--disable-gems", rubyFile("deep.rb")}, chain, "3000")
	})
}

func TestRubyThreadsFibersAndChildren(t *testing.T) {
	const collecting = "Object#collect;*;(garbage collector)"
	eachRuby(t, func(t *testing.T, ruby string) {
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
			r.Flags = append(r.Flags, "-F", "3999")
			working := testprog.HoldsAll(100, "Object#first_work", "Object#second_work", "Object#left_work", "Object#right_work", "Object#child_work")
			r.Enough = func(f testprog.Folded) bool { return working(f) && f.With(collecting).Total() >= 5 }
			saved := save(t, &r)
			stacks := r.Spin(t, ruby, "--disable-gems", rubyFile("threads.rb"))
			for _, work := range []string{"first", "second", "left", "right", "child"} {
				working := stacks.With("Object#" + work + "_work")
				if working.Share(working.Exact()) < 0.98 {
					t.Errorf("too few are complete:%v", working)
				}
			}
			stacks.WantNone(t, "Object#left;*;Object#right_work", "Object#right;*;Object#left_work", "Object#spin;*;(garbage collector)")
			threads := saved.byThread(t, stack.ViewManaged)
			threads.With("Object#first_work").WantShare(t, "^;the first of two workers", 0.98)
			threads.With("Object#left_work").WantShare(t, "^;a thread that has fibers;block in Object#switch;Object#left", 0.98)
			threads.WantNone(t, "^;the first of two workers;*;Object#second_work")
		})
	})
}

func TestRubyRactors(t *testing.T) {
	const script = `def spin(last) = (i = 0; i += 1 while i % 10_000 > 0 || Time.now < last)
ractor = Ractor.new(Time.now + ARGV.last.to_f) { |last| spin(last) }
RUBY_VERSION < "4" ? ractor.take : ractor.join`
	eachRuby(t, func(t *testing.T, ruby string) {
		r := testprog.WithBPF(t, "--view", "managed")
		r.Enough = testprog.HoldsAll(100, "Object#spin")
		r.Spin(t, ruby, "--disable-gems", "-e", script).With("Object#spin").WantShare(t, "^;block in <main>;Object#spin", 0.98)
	})
}

func TestRubyRealWork(t *testing.T) {
	eachRubyMode(t, func(t *testing.T, m rubyMode) {
		r := testprog.WithBPF(t)
		flag := strings.TrimSuffix(m.flag, "-call-threshold=1")
		checkRealWork(t, r.Run(t, append([]string{"--"}, testprog.RDoc(m.ruby, testprog.Scaled(2, 5), flag)...)...), "RDoc::RDoc#document")
	})
}
