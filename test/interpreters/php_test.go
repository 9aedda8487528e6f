package interpreters_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

func eachPHP(t *testing.T, test func(t *testing.T, php string)) {
	testprog.Each(t, "TRUESTACK_TEST_PHP", testprog.DebianPHP, test)
}

func phpFile(name string) string { return testprog.Testdata("php", name) }

// The ways in which PHP runs code.
const (
	plain       = "plain"
	cached      = "opcache"
	tracingJIT  = "tracing"
	functionJIT = "function"
)

func phpModes() []string {
	if *testprog.Full {
		return []string{plain, cached, tracingJIT, functionJIT}
	}
	return []string{plain, tracingJIT}
}

// phpOptions sets a mode, whatever the machine's php.ini says.
func phpOptions(t *testing.T, php, mode string) []string {
	options := []string{"-n"}
	if mode == plain {
		return options
	}
	settings := []string{"opcache.enable_cli=1", "opcache.file_update_protection=0", "opcache.memory_consumption=16", "opcache.interned_strings_buffer=4"}
	if !strings.Contains(testprog.Run(t, "", php, "-n", "-m"), "OPcache") {
		settings = append(settings, "zend_extension=opcache")
	}
	if mode != cached {
		settings = append(settings, "opcache.jit="+mode, "opcache.jit_buffer_size=4M")
	}
	for _, setting := range settings {
		options = append(options, "-d", setting)
	}
	return options
}

// eachPHPMode gives a command that lacks only a file.
func eachPHPMode(t *testing.T, modes []string, test func(t *testing.T, mode string, php []string)) {
	eachPHP(t, func(t *testing.T, php string) {
		for _, mode := range modes {
			t.Run(mode, func(t *testing.T) {
				options := phpOptions(t, php, mode)
				const ask = `$s = function_exists('opcache_get_status') ? opcache_get_status() : false; echo $s ? ($s['jit']['on'] ? 'JIT' : 'opcache') : 'plain';`
				want := map[string]string{plain: plain, cached: cached, tracingJIT: "JIT", functionJIT: "JIT"}[mode]
				if got := testprog.Run(t, "", php, append(slices.Clone(options), "-r", ask)...); got != want {
					t.Fatalf("it runs as %s, and not as %s", got, want)
				}
				test(t, mode, slices.Clip(append([]string{php}, options...)))
			})
		}
	})
}

func phpCommand(php []string, args ...string) *exec.Cmd {
	return exec.Command(php[0], slices.Concat(php[1:], args)...)
}

func TestPHPChainsNeverCross(t *testing.T) {
	eachPHPMode(t, phpModes(), func(t *testing.T, mode string, php []string) {
		g := readCallGraph(t, phpFile("chains.php"), "{main}")
		checkChains(t, g, mode == tracingJIT || mode == functionJIT, append(php, g.file), "boxes", "guards", "middle_items", "through_c", "fails")
	})
}

func TestPHPAtEveryInstruction(t *testing.T) {
	eachPHPMode(t, phpModes(), func(t *testing.T, _ string, php []string) {
		g := readCallGraph(t, phpFile("chains.php"), "{main}")
		step(t, phpCommand(php, g.file, "3000"), testprog.Scaled(25_000, 200_000), g.judge)
		g.report(t, 0.01, "a3", "Box::fits", "b2", "b3", "d2", "g2", "steps", "k2", "item", "函数", "fails", "m2")
	})
}

func TestPHPDumpEqualsBacktrace(t *testing.T) {
	eachPHPMode(t, phpModes(), func(t *testing.T, _ string, php []string) {
		for _, target := range checkOwnTraces(t, phpCommand(php, phpFile("blocked.php"))) {
			stacks := testprog.Fold(testprog.Dump(t, target).Threads...)
			stacks.Want(t, 1, `php_execute_script*;*;{main};App\start;array_map;*;App\rest;sleep;*;clock_nanosleep*`)
			stacks.WantNone(t, "execute_ex", "zend_call_function", "(JIT code)", "array_map;array_map")
		}
	})
}

func TestPHPStandsBetweenNativeFrames(t *testing.T) {
	const collector = "litters;*;(garbage collector)"
	eachPHPMode(t, []string{plain, functionJIT}, func(t *testing.T, mode string, php []string) {
		r := testprog.WithBPF(t, "-F", "3999")
		r.Enough = testprog.HoldsAll(10, "PHP_MD5Update", "PHP_SHA1Update", collector, "(regular expression)", "spins")
		saved := save(t, &r)
		stacks := r.Spin(t, append(php, phpFile("mixed.php"))...)
		stacks.With("PHP_MD5Update").WantShare(t, "^;_start;*;{main};main;sorts;usort;*;compare;md5;*;PHP_MD5Update", 0.9)
		stacks.With("PHP_SHA1Update").WantShare(t, "maps;array_map;*;sha1;*;PHP_SHA1Update", 0.9)
		stacks.With("{main}").Exact().WantNone(t, "execute_ex", "zend_call_function", "ZEND_DO_*", "(JIT code)", "usort;compare", "array_map;sha1")
		stacks.Exact().WantSome(t, "matches;preg_replace_callback;*;(regular expression)")
		raw := saved.byThread(t, stack.ViewRaw)
		raw.Exact().WantSome(t, "usort;*;zend_call_function;execute_ex;compare", "array_map;*;zend_call_function;sha1")
		saved.byThread(t, stack.ViewManaged).Exact().WantSome(t, "{main};main;sorts;usort;compare;md5;$", collector)
		reported, _ := testprog.Report(t, saved.path, "--debug-dir", t.TempDir())
		reported.With("{main}").Exact().WantNone(t, "execute_ex", "(JIT code)")

		// Neither of its loops calls anything, so its frame never says which is running.
		lines := map[int]int{}
		saved.each(t, func(_ profile.Thread, s stack.Stack, count int) {
			if len(s.Frames) > 0 && s.Frames[0].Function == "spins" {
				lines[s.Frames[0].Line] += count
			}
		})
		if mode == plain && (lines[21] == 0 || lines[22] == 0) {
			t.Errorf("want samples at lines 21 and 22 of spins, got %v", lines)
		}
		if mode != plain {
			raw.Exact().WantSome(t, "execute_ex;{main};main;spins;(JIT code)")
		}
	})
}

func TestPHPFreedCodeLendsNoPlace(t *testing.T) {
	eachPHPMode(t, []string{plain}, func(t *testing.T, _ string, php []string) {
		testprog.KeepCPUsBusy(t, 1)
		r := testprog.WithBPF(t, "-F", "3999", "--view", "managed")
		r.Enough = testprog.HoldsAll(200, "via_apple;{closure*", "via_berry;{closure*")
		saved := save(t, &r)
		r.Spin(t, append(php, phpFile("twins.php"))...)
		places := map[string]stack.Symbol{
			"via_apple": {File: phpFile("twins.php") + "(4) : eval()'d code", Line: 1},
			"via_berry": {File: phpFile("twins.php") + "(5) : eval()'d code", Line: 3},
		}
		saved.each(t, func(_ profile.Thread, s stack.Stack, _ int) {
			if len(s.Frames) == 0 || !strings.HasPrefix(s.Frames[0].Function, "{closure") {
				return
			}
			got, want := s.Frames[0], places[s.Frames[1].Function]
			if got.File != want.File || got.Line != want.Line && got.Line != 0 {
				t.Errorf("%s is in %s", spell(s), got.File)
			}
		})
	})
}

func TestPHPDeepRecursionIsWholeOrMarked(t *testing.T) {
	eachPHPMode(t, []string{plain}, func(t *testing.T, _ string, php []string) {
		checkDeepRecursion(t, append(php, phpFile("deep.php")), "{main};"+strings.Repeat("down;Shaft::again;", 500)+"down;bottom", "2000")
	})
}

func TestPHPFibersHaveTheirResumers(t *testing.T) {
	eachPHPMode(t, phpModes(), func(t *testing.T, _ string, php []string) {
		g := readCallGraph(t, phpFile("fibers.php"), "{main}")
		r := testprog.WithBPF(t, "-F", "9999", "--view", "managed")
		r.Enough = testprog.HoldsAll(20, "apple_work", "berry_work", "brief")
		saved := save(t, &r)
		stacks := r.Spin(t, append(php, g.file)...)
		judge := func(s stack.Stack, count int) {
			for i := range s.Frames { // the graph would forgive the step from a fiber to its resumer
				s.Frames[i].Guessed = false
			}
			g.judge(s, count)
		}
		saved.each(t, func(_ profile.Thread, s stack.Stack, count int) { judge(s, count) })
		if *testprog.Full {
			step(t, phpCommand(php, g.file, "3000"), 20_000, judge)
		}
		g.report(t, 1, "apple_work", "berry_work", "brief")
		work := stacks.With("apple_work")
		if whole := work.With("^;[truncated: no-rule];{main};main;via_apple;Fiber::*;[guessed];apple;apple_work"); work.Share(whole) < 0.99 {
			t.Errorf("want the resumer's frames, and a mark:%v", work)
		}
	})
}
