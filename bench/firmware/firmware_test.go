// Package firmware_test measures how the reading of a console log grows with its length.
package firmware_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func BenchmarkConsoleLog(b *testing.B) {
	const captured = 2000
	firmware := testprog.BoardNamed("riscv32").Build(b, "shares.c", "-O2", "-fno-omit-frame-pointer")
	log, out := testprog.ReadFile(b, firmware.Capture(b)), filepath.Join(b.TempDir(), "out.folded")
	read := func(samples int) usage.Usage {
		path := testprog.WriteFile(b, "console.log", strings.Repeat(log, samples/captured))
		u := usage.Median(b, 5, testprog.Truestack(b), "report", path, "--elf", firmware.ELF, "-o", out)
		if got := testprog.ReadFolded(b, out).Total(); got != samples {
			b.Fatalf("read %d of %d samples", got, samples)
		}
		return u
	}
	short, long := read(100_000), read(1_000_000)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(long.CPU.Seconds(), "s-for-a-million")
	b.ReportMetric(long.CPU.Seconds()/short.CPU.Seconds(), "x-for-10x-samples")
	b.ReportMetric(long.Megabytes(), "MB")
}
