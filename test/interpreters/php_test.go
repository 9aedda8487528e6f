package interpreters_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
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

var phpModes = []string{plain, cached, tracingJIT, functionJIT}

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
	eachPHPMode(t, phpModes, func(t *testing.T, _ string, php []string) {
		g := readCallGraph(t, phpFile("chains.php"), "{main}")
		checkChains(t, g, append(php, g.file), "Box::__construct", "Guard::__destruct", "inner_items", "compare", "größe", "fails")
	})
}

func TestPHPAtEveryInstruction(t *testing.T) {
	eachPHPMode(t, phpModes, func(t *testing.T, _ string, php []string) {
		g := readCallGraph(t, phpFile("chains.php"), "{main}")
		step(t, phpCommand(php, g.file, "3000"), scaled(20_000, 200_000), g.judge)
		g.report(t, 0.01, "a3", "Box::fits", "b2", "b3", "d2", "g2", "steps", "k2", "item", "函数", "fails", "m2")
	})
}
