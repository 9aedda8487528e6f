//go:build kernels

package arm64_test

import (
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// bootJVM also returns a command that lacks only the name of a class in testdata/jvm.
func bootJVM(t *testing.T, system, release string) (*guest, string) {
	own, jdk := t.TempDir(), "java-"+release+"-openjdk-arm64"
	sources, _ := filepath.Glob(testprog.Testdata("jvm", "*.java"))
	testprog.Run(t, "", "javac", append(sources, "--release", "17", "-d", own+"/classes")...)
	include := filepath.Join(testprog.Tool(t, system), "usr/lib/jvm", jdk, "include")
	testprog.Run(t, "", "aarch64-linux-gnu-gcc", "-O2", "-shared", "-fPIC", "-I", include, "-I", include+"/linux",
		testprog.Testdata("jvm", "calls.c"), "-o", own+"/classes/libcalls.so")
	const options = " -Xmx64m -XX:CompressedClassSpaceSize=16m -XX:ReservedCodeCacheSize=32m -Djava.library.path=/classes -cp /classes " +
		"-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints "
	return boot(t, own, system, jdk), "/usr/lib/jvm/" + jdk + "/bin/java" + options
}

var mixedJavaCallers = map[string][]string{
	"Mixed.warm":        {"Mixed.main"},
	"Mixed.round":       {"Mixed.warm"},
	"Mixed.step":        {"Mixed.round"},
	"Mixed.fib":         {"Mixed.step", "Mixed.up", "Mixed.fib"},
	"Mixed.interpreted": {"Mixed.step"},
	"Mixed.intrinsics":  {"Mixed.step"},
	"Mixed.collections": {"Mixed.step"},
	"Mixed.fail":        {"Mixed.exceptions", "Mixed.fail"},
	"Java_Mixed_down":   {"Mixed.down"},
}

func TestJVM(t *testing.T) {
	for _, jdk := range []struct{ system, release string }{{"bookworm-arm64", "17"}, {"trixie-arm64", "21"}, {"trixie-arm64", "25"}} {
		t.Run(jdk.release, func(t *testing.T) {
			g, java := bootJVM(t, jdk.system, jdk.release)
			t.Run("dump", func(t *testing.T) { checkJVMDump(t, g, java) })
			t.Run("chain", func(t *testing.T) {
				const chain = "JavaMain;*;Chain.main;Chain.spin;Chain.outer;Chain.middle;Chain.inner;Chain.leaf"
				g.spin(t, java+"Chain", 2000, "Chain.spin").With("Chain.main").WantShare(t, chain, 0.9)
			})
			t.Run("calls", func(t *testing.T) {
				stacks := g.spin(t, java+"-XX:CompileCommand=exclude,Mixed::interpreted Mixed", 5000, "Mixed.step")
				stacks.WantShare(t, "^", 0.98)
				wantCallers(t, stacks, mixedJavaCallers)
			})
			checkJVMDetours(t, g, java)
		})
	}
}

func checkJVMDump(t *testing.T, g *guest, java string) {
	g.await(t, java+"Blocked")
	g.run(t, "kill -QUIT $pid")
	listing := g.output(t, "^JNI global")
	mixed := testprog.ParseDump(t, g.truestack(t, "dump --format json $pid"))
	testprog.Fold(mixed.Threads...).Want(t, 1, "Blocked.down;Java_Blocked_down;call_back;*;Blocked.up")
	for name, threads := range g.dumps(t, "--view managed") {
		t.Run(name, func(t *testing.T) { testprog.WantJavaTrace(t, threads, listing) })
	}
}

func checkJVMDetours(t *testing.T, g *guest, java string) {
	for name, test := range map[string]struct {
		args, chain string
		exact       float64 // the least share
	}{
		"C2 throws":  {"-XX:-TieredCompilation Detours throw", "Detours.attempt", 0.995},
		"C1 throws":  {"-XX:TieredStopAtLevel=1 Detours throw", "Detours.attempt", 0.995},
		"safepoints": {"Detours safepoint", "Detours.count", 0.97},
		"traps":      {"-XX:-OmitStackTraceInFastThrow Detours trap", "Detours.trap;*;Deoptimization::uncommon_trap", 0.995},
	} {
		t.Run(name, func(t *testing.T) {
			stacks := g.spin(t, java+test.args, 2000, "Detours.repeat")
			if stacks.With("Detours.repeat;"+test.chain).Total() == 0 {
				t.Errorf("no sample holds %s:%v", test.chain, stacks)
			}
			// The frames that the JVM is still filling in are marked as a guess.
			stacks.Without("[guessed];Deoptimization::unpack_frames").WantShare(t, "^", test.exact)
			stacks.With("Detours.repeat").Exact().WantShare(t, "JavaMain;*;Detours.main;Detours.repeat", 1)
		})
	}
}
