package report_test

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// recordAs has perf sample three clocks, and relabels them as hardware events of some kinds of core,
// which few test machines have. It returns the file, and the sum that perf finds for each event.
func recordAs(t *testing.T, names [3]string, configs [3]uint64) (data []byte, sums [3]int) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "perf.data")
	args := []string{"record", "-q", "-N", "--no-bpf-event", "--call-graph", "dwarf,1024", "-o", path}
	standIn := func(i int) string { return fmt.Sprintf("e%d%s", i, strings.Repeat("x", len(names[i])-2)) }
	for i := range names {
		args = append(args, "-e", fmt.Sprintf("cpu-clock/period=%d,name=%s/", (i+2)*1_000_000, standIn(i)))
	}
	testprog.Run(t, "", testprog.Need(t, "perf"), append(args, build(t), "0.3")...)
	script, text := testprog.Run(t, "", "perf", "script", "-i", path, "-G", "-F", "event"), testprog.ReadFile(t, path)
	for i, name := range names {
		sums[i] = strings.Count(script, standIn(i)) * (i + 2) * 1_000_000
		text = strings.ReplaceAll(text, standIn(i), name)
	}
	data = []byte(text)
	entrySize, attrs := binary.LittleEndian.Uint64(data[16:]), binary.LittleEndian.Uint64(data[24:])
	for i, config := range configs {
		attr := data[attrs+uint64(i)*entrySize:]
		binary.LittleEndian.PutUint32(attr, 0) // PERF_TYPE_HARDWARE
		binary.LittleEndian.PutUint64(attr[8:], config)
	}
	return data, sums
}

func TestEventOnEachKindOfCoreIsSummed(t *testing.T) {
	const instructions = 1
	for name, test := range map[string]struct {
		names   [3]string
		configs [3]uint64
	}{
		"Intel": {[3]string{"cpu_atom/cycles/P", "cpu_atom/instructions/", "cpu_core/cycles/P"}, [3]uint64{10 << 32, 10<<32 | instructions, 4 << 32}},
		"Arm":   {[3]string{"armv8_cortex_a53/cycles/", "armv8_cortex_a72/instructions/", "armv8_cortex_a72/cycles/"}, [3]uint64{7 << 32, 8<<32 | instructions, 8 << 32}},
	} {
		t.Run(name, func(t *testing.T) {
			data, sums := recordAs(t, test.names, test.configs)
			path := testprog.WriteFile(t, "perf.data", string(data))
			for event, want := range map[string]int{"": sums[0] + sums[2], "cycles": sums[0] + sums[2], "instructions": sums[1], test.names[2]: sums[2]} {
				if got, stderr := testprog.Report(t, path, "-e", event); got.Total() != want || want == 0 {
					t.Errorf("-e %q gives %d, and perf %d:\n%s", event, got.Total(), want, stderr)
				}
			}
			wantIn(t, convert(t, path, "a.html"), "which are left out: "+test.names[1])

			// A file that is cut short has lost the names.
			end := binary.LittleEndian.Uint64(data[40:]) + binary.LittleEndian.Uint64(data[48:])
			if got, stderr := testprog.Report(t, testprog.WriteFile(t, "cut", string(data[:end]))); got.Total() != sums[0]+sums[2] {
				t.Errorf("without names it gives %d of %v:\n%s", got.Total(), sums, stderr)
			}
		})
	}
}

func TestRecordsThatPerfLostAreOwnedUpTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "perf.data")
	// The command stops perf, its parent, until the ring has overflowed.
	script := `kill -STOP $PPID; "$0" 0.1; kill -CONT $PPID; "$0" 0.2`
	testprog.Run(t, "", testprog.Need(t, "perf"), "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock", "-m", "16", "--call-graph", "dwarf", "-o", path, "sh", "-c", script, build(t))
	wantIn(t, convert(t, convert(t, path, "a.pb.gz"), "a.svg"), "Warning: perf lost ")
}
