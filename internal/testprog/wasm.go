package testprog

import "testing"

// Wasm builds testdata/node/kernel.c as a WebAssembly module.
func Wasm(t testing.TB, flags ...string) string {
	t.Helper()
	return Compile(t, "clang-19", append(flags, "--target=wasm32", "-O2", "-nostdlib", "-fuse-ld=lld", "-Wl,--no-entry", Testdata("node", "kernel.c"))...)
}
