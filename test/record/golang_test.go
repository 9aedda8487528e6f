package record_test

import (
	goversion "go/version"
	"regexp"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func buildGo(t *testing.T, toolchain, dir string, cgo bool, args ...string) string {
	t.Helper()
	env := []string{"CGO_ENABLED=0"}
	if cgo {
		env = []string{"CGO_ENABLED=1", "CGO_CFLAGS=-g -O2 -fomit-frame-pointer"}
	}
	return testprog.GoFixture(t, toolchain, testprog.Testdata("record", dir), env, args...)
}

func TestGo(t *testing.T) {
	builds := []struct {
		name       string
		cgo, named bool // named says that C functions have symbols
		args       []string
	}{
		{"pure stripped", false, false, []string{"-ldflags=-s -w"}},
		{"cgo", true, true, nil},
		{"stripped external PIE", true, false, []string{"-buildmode=pie", "-ldflags=-s -w -linkmode=external"}},
	}
	testprog.Each(t, "TRUESTACK_TEST_GO", "go", func(t *testing.T, toolchain string) {
		version := strings.Fields(testprog.Run(t, "/", toolchain, "version"))[2]
		for _, build := range builds {
			t.Run(version+"/"+build.name, func(t *testing.T) {
				testprog.NeedRoot(t)
				prog := buildGo(t, toolchain, "gostacks", build.cgo, build.args...)
				testGoRuntime(t, prog)
				if build.cgo {
					// Before 1.21 the linker exports every C function, so stripping leaves their names.
					testCgo(t, prog, build.named || goversion.Compare(version, "go1.21") < 0)
				}
			})
		}
	})
}

const goMain = "^;runtime.goexit;runtime.main;main.main;"

func testGoRuntime(t *testing.T, prog string) {
	for _, mode := range []string{"callers", "fault"} {
		t.Run(mode, func(t *testing.T) {
			r := withBPF(t)
			r.Enough = testprog.HoldsAll(100, "main.spin")
			r.Spin(t, prog, mode).With("main.spin").WantShare(t, "^;"+strings.TrimSpace(r.Stdout), 0.99)
		})
	}
	for _, test := range []struct{ mode, marker, want string }{
		{"systemstack", "runtime.callers.func1", goMain + "main.systemStack;runtime.Callers;runtime.callers;runtime.systemstack;runtime.callers.func1"},
		{"morestack", "runtime.newstack;runtime.copystack", "^;runtime.goexit;main.startGrowing;main.grow;*;runtime.morestack;runtime.newstack;runtime.copystack"},
		{"signal", "runtime.sigtramp", goMain + "main.signals;*;runtime.sigtramp"},
		{"vdso", "time.now", goMain + "main.clock;main.running;*;time.now"},
	} {
		t.Run(test.mode, func(t *testing.T) {
			r := withBPF(t, "-F", "4999")
			r.Enough = testprog.HoldsAll(50, test.marker)
			stacks := r.Spin(t, prog, test.mode)
			stacks.With(test.marker).WantShare(t, test.want, 0.9)
			stacks.WantShare(t, "^", 0.99)
		})
	}
}

func testCgo(t *testing.T, prog string, named bool) {
	// A stripped C function is named by its offset, unless it is exported to C.
	run := func(frames string) string {
		if named {
			return frames
		}
		return regexp.MustCompile(`;c_\w+`).ReplaceAllString(frames, ";prog+0x*")
	}
	const intoGo = "crosscall2;runtime.cgocallback;*;"
	nested := "c_outer;goMiddle;" + intoGo + "main.goMiddle;*;runtime.asmcgocall;*;c_inner;goInnermost;" + intoGo + "main.goInnermost;main.spin"
	for mode, want := range map[string]string{
		"callback": goMain + "main.callback;*;runtime.asmcgocall;*;" + nested,
		"c-thread": "^;clone*;start_thread;c_thread;" + nested,
	} {
		t.Run(mode, func(t *testing.T) {
			r := withBPF(t)
			r.Enough = testprog.HoldsAll(200, "main.spin")
			r.Spin(t, prog, mode).With("main.spin").WantShare(t, run(want), 0.99)
		})
	}
	t.Run("crossings", func(t *testing.T) {
		stacks := withBPF(t, "-F", "4999").Spin(t, prog, "crossings")
		stacks.WantShare(t, "^", 0.99)
		wantAll(t, stacks.Exact().With("runtime.cgocallback"), goMain+"main.crossings;*;runtime.asmcgocall;*;crosscall2;runtime.cgocallback")
		wantNone(t, stacks.With("crosscall2;*;crosscall2"), "a callback appears twice")
	})
}

func TestGoLibraryInC(t *testing.T) {
	library := buildGo(t, "go", "goshared", true, "-buildmode=c-shared", "lib.go")
	host := compile(t, "goshared/host.c")
	r := withBPF(t)
	// Where the library keeps its g is known only once it runs, so the first samples are marked as cut.
	r.Enough = testprog.HoldsAll(1000, "main.goSpin")
	stacks := r.Spin(t, host, library).With("main.goSpin")
	const want = startUp + "main;outer;goSpin;crosscall2;runtime.cgocallback;*;main.goSpin"
	stacks.WantShare(t, want, 0.8)
	wantAll(t, stacks.Exact(), want)
}
