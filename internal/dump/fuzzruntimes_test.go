//go:build linux && amd64

package dump

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func FuzzGo(f *testing.F) {
	program := filepath.Join(f.TempDir(), "golabels")
	testprog.Run(f, testprog.Testdata("record", "golabels"), "go", "build", "-ldflags=-s -w", "-o", program, "main.go")
	fuzzRuntime(f, "main.receive", program, "600")
}

func FuzzV8(f *testing.F) {
	fuzzRuntime(f, "cold", testprog.Need(f, "node"), testprog.Testdata("node", "blocked.js"))
}

func FuzzV8Awaiters(f *testing.F) {
	fuzzRuntime(f, "appleGroup", testprog.Need(f, "node"), testprog.Testdata("node", "awaiting.js"), "block")
}

func FuzzV8WebAssembly(f *testing.F) {
	// Without both of these, the core holds gigabytes of guard pages.
	module := testprog.Wasm(f, "-g", "-Wl,--max-memory=1048576")
	fuzzRuntime(f, "stir", testprog.Need(f, "node"), "--disable-wasm-trap-handler", testprog.Testdata("node", "wasm.js"), module, "block")
}

func FuzzHotSpot(f *testing.F) {
	fuzzRuntime(f, "Blocked.pause", append(testprog.JVM(f, testprog.Need(f, "java")), "Blocked")...)
}

func FuzzHotSpotLocks(f *testing.F) {
	fuzzRuntime(f, "Locks.holding", append(testprog.JVM(f, testprog.Need(f, "java")), "Locks")...)
}

func FuzzHotSpotVirtualThreads(f *testing.F) {
	java := testprog.Tool(f, "jdk21/bin/java")
	classes := testprog.VirtualThreads(f, java)
	fuzzRuntime(f, "VirtualThread.park", java, "-Xmx32m", "-XX:CompressedClassSpaceSize=16m", "-XX:ReservedCodeCacheSize=32m",
		"-cp", classes, "Virtual", "block", "6")
}

// FuzzLocks changes the locks that threads wait for.
func FuzzLocks(f *testing.F) {
	fuzzRuntime(f, "pthread_", testprog.Compile(f, "gcc", "-O2", "-pthread", testprog.Testdata("dump", "locks.c")))
}

func FuzzPython(f *testing.F) {
	library := testprog.Compile(f, "gcc", "-O2", "-shared", "-fPIC", testprog.Testdata("python", "calls.c"))
	python := cmp.Or(os.Getenv("TRUESTACK_FUZZ_PYTHON"), "/usr/bin/python3")
	fuzzRuntime(f, "Sleeper.rest", testprog.Need(f, python), testprog.Testdata("python", "blocked.py"), library)
}

func FuzzAsyncio(f *testing.F) {
	fuzzRuntime(f, "berry_leaf", testprog.Tool(f, "python3.14/bin/python"), testprog.Testdata("python", "awaiting.py"), "block")
}

func FuzzRuby(f *testing.F) {
	ruby := testprog.Need(f, cmp.Or(os.Getenv("TRUESTACK_FUZZ_RUBY"), "ruby"))
	fuzzRuntime(f, "Sleeper#rest", ruby, testprog.Testdata("ruby", "blocked.rb"), testprog.RubyExtension(f, ruby))
}

func FuzzPHP(f *testing.F) {
	fuzzRuntime(f, "Text::__toString", testprog.Need(f, testprog.DebianPHP), "-n",
		"-d", "zend_extension=opcache", "-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0", "-d", "opcache.memory_consumption=16",
		"-d", "opcache.interned_strings_buffer=4", "-d", "opcache.jit=function", "-d", "opcache.jit_buffer_size=4M",
		testprog.Testdata("php", "blocked.php"))
}
