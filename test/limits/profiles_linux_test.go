package limits_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/testprog"
)

const (
	million = 1_000_000
	// In megabytes of anonymous memory.
	forAMillion, forLittle = 400, 100
)

// reportWithin runs "truestack report", and fails if its anonymous memory ever passes a bound. The
// kernel keeps only the peak of all resident memory, so the mapped files are taken off that.
func reportWithin(t *testing.T, megabytes int, args ...string) testprog.Result {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testprog.Truestack(t), append([]string{"report"}, args...)...)
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	peak := 0
	for running := true; running; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		kibibytes := func(key string) (size int) {
			_, rest, _ := strings.Cut(string(status), key)
			_, _ = fmt.Sscan(rest, &size) // a process that has ended has none
			return size
		}
		peak = max(peak, (kibibytes("VmHWM:")-kibibytes("RssFile:"))<<10/1e6)
		select {
		case <-ended:
			running = false
		case <-time.After(2 * time.Millisecond):
		}
	}
	t.Logf("%d MB for %s", peak, filepath.Base(args[0]))
	if peak > megabytes {
		t.Errorf("report %v takes %d MB, and may take %d", args, peak, megabytes)
	}
	return testprog.Result{Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
}

func wantSamples(t *testing.T, r testprog.Result, count string) {
	t.Helper()
	if r.Status != 0 || !strings.Contains(r.Stderr, count+" samples") {
		t.Errorf("want %s samples, got status %d and:\n%.500s", count, r.Status, r.Stderr)
	}
}

func zipped(t *testing.T, name string, fill func(w io.Writer)) string {
	t.Helper()
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	out := bufio.NewWriterSize(zipper, 1<<20)
	fill(out)
	if out.Flush() != nil || zipper.Close() != nil {
		t.Fatal("cannot compress")
	}
	return testprog.WriteFile(t, name, packed.String())
}

// repeated returns a file of a head, and some text many times.
func repeated(t *testing.T, name, head, text string, times int) string {
	const batch = 1000
	return zipped(t, name, func(w io.Writer) {
		fmt.Fprint(w, head)
		texts := []byte(strings.Repeat(text, batch))
		for range times / batch {
			_, _ = w.Write(texts)
		}
	})
}

const (
	// One sample type, the strings "", "samples" and "f", and a function at a location.
	pprofHead   = "\x0a\x02\x08\x01" + "\x32\x00\x32\x07samples\x32\x01f" + "\x2a\x04\x08\x01\x10\x02" + "\x22\x06\x08\x01\x22\x02\x08\x01"
	pprofSample = "\x12\x04\x08\x01\x10\x01"
)

func words(values ...uint64) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

// perfData returns the pipe form, with samples that have only a chain of kernel addresses.
func perfData(t *testing.T, samples int, chain func(i uint64) []uint64) string {
	const attr, sample, roundEnd, software, hasChain, inKernel, kernelMarker = 64, 9, 68, 1, 1 << 5, 1, 1<<64 - 128
	record := func(kind uint64, body ...uint64) []byte {
		return words(append([]uint64{kind | inKernel<<32 | uint64(8+8*len(body))<<48}, body...)...)
	}
	return zipped(t, "perf.data", func(w io.Writer) {
		_, _ = w.Write(slices.Concat([]byte("PERFILE2"), words(16), record(attr, software|64<<32, 0, 1000, hasChain, 0, 0, 0, 0)))
		for i := range uint64(samples) {
			addresses := chain(i)
			_, _ = w.Write(record(sample, append([]uint64{uint64(1 + len(addresses)), kernelMarker}, addresses...)...))
			if i%1000 == 999 {
				_, _ = w.Write(record(roundEnd))
			}
		}
	})
}

func distinctStacks(t *testing.T, count int) string {
	return zipped(t, "folded", func(w io.Writer) {
		for i := range count {
			fmt.Fprintf(w, "a%d;b%d;c%d 1\n", i%100, i/100%100, i/10_000)
		}
	})
}

func TestMillionDistinctStacks(t *testing.T) {
	dir := t.TempDir()
	wantSamples(t, reportWithin(t, forAMillion, distinctStacks(t, million), "-o", dir+"/a.pb.gz", "-o", dir+"/a.cpuprofile"), "1,000,000")
	wantSamples(t, reportWithin(t, forAMillion, dir+"/a.pb.gz"), "1,000,000")
}

var stackCount = flag.Int("stacks", million/5, "how many distinct stacks to take through every format")

// Fewer stacks are quicker, and get only their share of the memory.
func TestDistinctStacksInEveryFormat(t *testing.T) {
	dir := t.TempDir()
	check := func(args ...string) {
		t.Helper()
		wantSamples(t, reportWithin(t, forAMillion**stackCount/million, args...), terminal.Number(int64(*stackCount)))
	}
	args := []string{distinctStacks(t, *stackCount), "--tree"}
	for _, suffix := range []string{"pb.gz", "folded", "html", "svg", "txt", "jsonl", "speedscope.json", "cpuprofile"} {
		args = append(args, "-o", dir+"/a."+suffix)
	}
	check(args...)
	check(dir + "/a.jsonl")
	foreign := strings.Replace(testprog.Run(t, "", "gzip", "-dc", dir+"/a.pb.gz"), "#truestack", "#otherwise", 1)
	check(testprog.WriteFile(t, "foreign.pb", foreign), "-o", dir+"/b.pb.gz")
	const kernel = 0xffffffff81000000
	check(perfData(t, *stackCount, func(i uint64) []uint64 { return []uint64{kernel + i%100, kernel + i/100%100, kernel + i/10_000} }), "--no-symbols")
}

func TestEqualSamplesTakeNoMemory(t *testing.T) {
	out := filepath.Join(t.TempDir(), "a.pb.gz")
	wantSamples(t, reportWithin(t, forLittle, repeated(t, "pprof", pprofHead, pprofSample, 10*million), "-o", out), "10,000,000")
	// It is longer than one line may be, and has only CR between its lines.
	wantSamples(t, reportWithin(t, forLittle, repeated(t, "folded", "", strings.Repeat("f", 200)+" 1\r", million)), "1,000,000")
}

func TestRefusalsTakeLittleMemory(t *testing.T) {
	const perfHeader, manyIDs = 104, 32 << 20
	// Its one event is the dummy, with four million IDs.
	perf := zipped(t, "perf.data", func(w io.Writer) {
		const entrySize, software, dummy, end = 64 + 16, 1, 9, perfHeader + 64 + 16 + manyIDs
		_, _ = w.Write(slices.Concat([]byte("PERFILE2"), words(perfHeader, entrySize, perfHeader, entrySize, end, 0, 0, 0, 0, 0, 0, 0)))
		_, _ = w.Write(words(software|64<<32, dummy, 0, 0, 0, 0, 0, 0, perfHeader+entrySize, manyIDs))
		for id := range uint64(manyIDs / 8) {
			_, _ = w.Write(binary.LittleEndian.AppendUint64(nil, id))
		}
	})
	for path, want := range map[string]string{
		repeated(t, "long.pb", pprofHead, pprofSample, 90*million):                      "larger than 512 MiB",
		repeated(t, "strings.pb", pprofHead, "\x32\x00", 17*million):                    "over 16,777,216 strings",
		repeated(t, "cut.pb", pprofHead+"\x32\xff\xff\xff\x7f", "x\x00", 100*million):   "not a whole pprof",
		repeated(t, "deep.pb", pprofHead+"\x12\x80\xad\xe2\x04", "\x08\x01", 5*million): "over 4,194,304 frames",
		repeated(t, "long.folded", "a 1\n", "x", 70*million):                            "longer than 64 MiB",
		repeated(t, "countless.folded", "a 1\n", "x;", 30*million):                      "not in a whole number",
		repeated(t, "long.jsonl", `{"name": "`, "x", 300*million):                       "longer than 16 MiB",
		repeated(t, "deep.jsonl", `{"frames": [`, "{},", 5*million):                     "over 4,194,304 frames",
		perf: "no event that is sampled",
	} {
		wantLine(t, reportWithin(t, forLittle, path), 1, want)
	}
}

func TestPartsOfAProfileThatAreTooManyOrTooLong(t *testing.T) {
	field := func(tag string, size int) string { return string(binary.AppendUvarint([]byte(tag), uint64(size))) }
	const sample, location, many = "\x12", "\x22", 66_000
	longFrame := `{"function": "f", "other": "` + strings.Repeat("x", 10_000) + `"},`
	for path, want := range map[string]string{
		repeated(t, "mappings.pb", pprofHead, "\x1a\x00", 1_049_000):                                     "over 1,048,576 mappings",
		repeated(t, "types.pb", pprofHead, "\x0a\x00", 1_049_000):                                        "or sample types",
		repeated(t, "comments.pb", pprofHead, "\x68\x01", 1_049_000):                                     "over 1,048,576 comments",
		repeated(t, "entry.pb", pprofHead+field(location, 34*million), "\x08\x02", 17*million):           "larger than 32 MiB",
		repeated(t, "lines.pb", pprofHead+field(location, 2*many), "\x22\x00", many):                     "over 65,536 lines",
		repeated(t, "labels.pb", pprofHead+field(sample, 4+2*many)+"\x08\x01\x10\x01", "\x1a\x00", many): "over 65,536 labels",
		repeated(t, "inlined.jsonl", `{"frames": [`, `{"pc": "0x1", "inlined": true},`, many):            "over 65,536 calls",
		repeated(t, "sample.jsonl", `{"frames": [`, longFrame, 27_000):                                   "longer than 256 MiB",
	} {
		wantLine(t, reportWithin(t, forLittle, path), 1, want)
	}
}

func TestLongCommandLineIsCut(t *testing.T) {
	out := filepath.Join(t.TempDir(), "a.jsonl")
	testprog.Succeed(t, "record", "-o", out, "--", "sh", "-c", `i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done`, strings.Repeat("x", 5000))
	if text := testprog.ReadFile(t, out); !strings.Contains(text, "xxx…") || strings.Contains(text, strings.Repeat("x", 4096)) {
		t.Errorf("it is not cut: %.300s", text)
	}
}
