package limits_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// Each input is a few bytes and then no end, so only a limit can stop its reading.
func TestEndlessInputIsRefused(t *testing.T) {
	for name, test := range map[string]struct{ input, want string }{
		"a folded line":   {`echo 'a 1'; tr '\0' a </dev/zero`, "longer than 64 MiB"},
		"a zipped pprof":  {`{ for type in 1 2 3; do printf '\012\004\010\001\020\002'; done; cat /dev/zero; } | gzip -1`, "larger than 512 MiB"},
		"a sample's name": {`printf '{"value":1,"end":"complete","frames":[]}\n{"name":"'; tr '\0' a </dev/zero`, "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			wantLine(t, capped(t, 400, "("+test.input+") 2>/dev/null | truestack report -"), 1, test.want)
		})
	}
}

// The line is longer than the memory that truestack has.
const longLine = `head -c 400000000 /dev/zero | tr '\0' x; echo`

func TestLongLineOfALogIsCopiedThrough(t *testing.T) {
	r := capped(t, 200, `log() { echo first; `+longLine+`; echo last; }; log | cksum; log | truestack symbolize | cksum`)
	if before, after, _ := strings.Cut(r.Stdout, "\n"); before+"\n" != after || r.Stderr != "" {
		t.Errorf("the checksums are\n%s%s", r.Stdout, r.Stderr)
	}
}

func TestEndlessBlankLinesAreCopiedThrough(t *testing.T) {
	if r := capped(t, 200, `yes "$(printf %100s)" | head -c 300000000 | truestack symbolize | wc -c`); r.Stdout != "300000000\n" {
		t.Errorf("got %s%s", r.Stdout, r.Stderr)
	}
}

func TestLongRequestGetsOneReply(t *testing.T) {
	r := capped(t, 200, `truestack symbolize --install-links . >/dev/null; (`+longLine+`; echo 0x1) | capped ./addr2line -e "$1"`, compile(t, "deep.c"))
	if r.Stdout != "??:0\n??:0\n" {
		t.Errorf("got %.200q\n%s", r.Stdout, r.Stderr)
	}
}

func TestLongLineInAZephyrLogLosesNoSample(t *testing.T) {
	firmware := testprog.BoardNamed("riscv32").Build(t, "shares.c", "-O2", "-fno-omit-frame-pointer", "-DSAMPLES=100")
	log := firmware.Capture(t)
	want, _ := testprog.Report(t, log, "--elf", firmware.ELF)
	r := capped(t, 200, `(head -n 20 "$1"; `+longLine+`; tail -n +21 "$1") | truestack report - --elf "$2" --format folded`, log, firmware.ELF)
	if got := testprog.ParseFolded(t, r.Stdout); got.Total() != want.Total() || want.Total() == 0 {
		t.Errorf("got %d samples of %d\n%s", got.Total(), want.Total(), r.Stderr)
	}
}

func TestZephyrSampleThatClaimsTooManyWords(t *testing.T) {
	firmware := testprog.BoardNamed("riscv32").Build(t, "shares.c", "-O2", "-DSAMPLES=1")
	r := capped(t, 200, `(echo Perf buf length 20000001; printf '%016x\n' 20000000; yes 0000000080000010 | head -n 20000000) | truestack report - --elf "$1"`, firmware.ELF)
	if !strings.Contains(r.Stderr, "garbled") {
		t.Errorf("got:\n%s%s", r.Stdout, r.Stderr)
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestEndlessPacketIsRefused(t *testing.T) {
	stub, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stub.Close()
	go func() {
		if conn, err := stub.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("+$"), endless('a'))) // until truestack hangs up
		}
	}()
	wantLine(t, capped(t, 200, `truestack dump --remote "$1" --elf "$2"`, stub.Addr().String(), compile(t, "deep.c")), 1, "1 MiB")
}
