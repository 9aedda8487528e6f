package interpreters_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const rubyTurning = "<main>;Object#main;Object#turn"

func plainRuby(t *testing.T) rubyMode { return rubyMode{testprog.Need(t, debianRuby), "--disable-jit"} }

// withOtherLibruby returns a command in which an interpreter runs with a changed copy of its library.
func withOtherLibruby(t *testing.T, m rubyMode, change func(from, to string), file string, args ...string) []string {
	const script = `print File.read("/proc/self/maps")[%r{/.*/libruby.*}]`
	library := filepath.Join(t.TempDir(), "libruby.so")
	change(testprog.Run(t, "", m.ruby, "-e", script), library)
	return append([]string{"env", "LD_PRELOAD=" + library}, m.command(file, args...)...)
}

func TestRubyWithNoSymbols(t *testing.T) {
	eachRuby(t, func(t *testing.T, ruby string) {
		m := rubyMode{ruby, "--disable-jit"}
		strip := func(from, to string) {
			testprog.Run(t, "", "objcopy", "--strip-all", "--remove-section=.note.gnu.build-id", "--remove-section=.gnu_debuglink", from, to)
		}
		r := testprog.WithBPF(t, "-F", "3999")
		r.Enough = testprog.HoldsAll(100, "Object#leaf")
		stacks := r.Spin(t, withOtherLibruby(t, m, strip, "mixed.rb", testprog.RubyExtension(t, ruby))...)
		stacks.With("Object#leaf").WantShare(t, "Object#outer;Calls.pass_on;pass_on;Calls.call_back;call_back;block in Object#outer;Object#leaf", 0.98)

		r.Enough = testprog.HoldsAll(30, "Object#left_work")
		r.Spin(t, withOtherLibruby(t, m, strip, "threads.rb")...).Exact().WantSome(t, "Object#left;*;Object#left_work")
	})
}

func TestUnknownRubySaysWhatItIs(t *testing.T) {
	m := plainRuby(t)
	own := testprog.Run(t, "", m.ruby, "-e", "print RUBY_VERSION")
	future := "9" + own[1:]
	renumber := func(from, to string) {
		must(t, os.WriteFile(to, []byte(strings.ReplaceAll(testprog.ReadFile(t, from), "\x00"+own+"\x00", "\x00"+future+"\x00")), 0o755))
	}
	r := testprog.WithBPF(t)
	r.Spin(t, withOtherLibruby(t, m, renumber, "chains.rb")...).WantShare(t, "^;_start;*;ruby_run_node;*;rb_vm_exec", 0.8)
	if strings.Count(r.Stderr, "Ruby "+future) != 1 {
		t.Errorf("want one line on the version:\n%s", r.Stderr)
	}
}

func TestRubyWithNoPlanKeepsItsNativeFrames(t *testing.T) {
	r := testprog.Recording{Flags: []string{"--capture", "perf"}}
	r.Spin(t, plainRuby(t).command("chains.rb")...).With("rb_vm_exec").WantShare(t, "^;_start;*;rb_vm_exec;*;[unknown Ruby]", 0.98)
}

func TestRubyWithoutRoot(t *testing.T) {
	readable := filepath.Join(testprog.TempDir(t), "chains.rb")
	must(t, os.WriteFile(readable, []byte(testprog.ReadFile(t, rubyFile("chains.rb"))), 0o644))
	r := testprog.Recording{Unprivileged: true, Enough: testprog.HoldsAll(100, rubyTurning)}
	r.Spin(t, plainRuby(t).ruby, readable).With("Object#turn").WantShare(t, "^;_start;*;"+rubyTurning, 0.97)
}

func TestRubyUnderTheAgent(t *testing.T) {
	checkUnderTheAgent(t, plainRuby(t).cmd("chains.rb", "300"), rubyTurning)
}
