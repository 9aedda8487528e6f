package firmware_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/internal/testprog/findings"
	"github.com/truestack-dev/truestack/internal/verify"
)

var update = flag.Bool("update", false, "with -full, write the table into docs/accuracy.md")

var levels = []string{"-O0", "-O2", "-Os"}

// A build is one row of the table.
type build struct {
	board testprog.Board
	name  string
	flags string
	// tables is what the image keeps: "all", "index" for only .ARM.exidx, or "none".
	tables string
	// short is the level that is also part of the short run, if any is.
	short string
}

const framePointers = "-fno-omit-frame-pointer"

func builds() (all []build) {
	for i, board := range testprog.Boards {
		all = append(all,
			build{board, "gcc", "", "all", levels[(i+1)%3]},
			build{board, "gcc, frame pointers", framePointers, "none", levels[(i+2)%3]},
			build{board, "gcc, no frame pointers", "-fomit-frame-pointer", "none", ""},
			build{board.WithClang(), "clang", "", "all", levels[i%3]},
			build{board.WithClang(), "clang, frame pointers", framePointers, "none", ""})
		both := func(name, flags, short string) {
			all = append(all, build{board, name, flags, "all", ""}, build{board, name, flags, "none", short})
		}
		switch board.Name {
		case "riscv32", "riscv64":
			both("gcc -msave-restore", "-msave-restore", "-Os")
		case "arm64":
			both("gcc, signed return addresses", "-mbranch-protection=pac-ret+leaf", "-O2")
		case "cortex-m":
			both("gcc, Cortex-M0", "-mcpu=cortex-m0", "-Os")
			all = append(all, build{board, "gcc", "", "index", "-O2"}, build{board.WithClang(), "clang", "", "index", ""})
		}
	}
	return all
}

func (b build) verify(t *testing.T, level string) verify.Counts {
	firmware := b.board.Build(t, "shapes.c", append(strings.Fields(b.flags), level)...)
	image, goal := firmware, 0.999
	switch b.tables {
	case "index":
		image = firmware.Without(t, ".debug_*")
	case "none":
		image, goal = firmware.WithoutTables(t), 0.98
	}
	// The full run takes the program's loop through every case of its switch.
	steps := int64(1200)
	if *testprog.Full {
		steps = map[string]int64{"-O0": 20000, "-O2": 10000, "-Os": 10000}[level]
	}
	report := verifyRemote(t, firmware.BootHalted(t).Stub, image.ELF, "--steps", fmt.Sprint(steps))
	if byTable := report.Via["table"] != nil; byTable != (b.tables != "none") {
		t.Errorf("a table was used: %t", byTable)
	}
	if report.Steps != steps || report.Wrong > 0 || float64(report.Exact) < goal*float64(steps) {
		t.Errorf("want %d steps, %g%% exact and none wrong:\n%s", steps, 100*goal, findings.Describe(&report))
	} else if report.Exact != steps {
		t.Log(findings.Describe(&report))
	}
	return report.Counts
}

func TestAccuracy(t *testing.T) {
	all := builds()
	counts := make([][3]verify.Counts, len(all))
	t.Run("of", func(t *testing.T) {
		for i, b := range all {
			for j, level := range levels {
				if *testprog.Full || level == b.short {
					t.Run(fmt.Sprintf("%s,%s,%s,tables=%s", b.board.Name, b.name, level, b.tables), func(t *testing.T) {
						t.Parallel()
						counts[i][j] = b.verify(t, level)
					})
				}
			}
		}
	})
	if !*update || t.Failed() {
		return
	}
	var table strings.Builder
	for _, heading := range []string{"With tables", "Without tables"} {
		fmt.Fprintf(&table, "| %s | build | instructions | exact, %s | flagged | wrong |\n| --- | --- |%s\n",
			heading, strings.Join(levels, " | "), strings.Repeat(" ---: |", 6))
		for i, b := range all {
			if (b.tables == "none") != (heading == "Without tables") {
				continue
			}
			if slices.Contains(counts[i][:], verify.Counts{}) {
				t.Fatal("-update needs every row")
			}
			var total verify.Counts
			var shares []string
			for _, c := range counts[i] {
				findings.Add(&total, c)
				shares = append(shares, verify.Percent(c.Exact, c.Steps))
			}
			if b.tables == "index" {
				b.name += ", `.ARM.exidx` only"
			}
			fmt.Fprintf(&table, "| %s | %s | %d | %s | %d | %d |\n", b.board.Name, b.name, total.Steps, strings.Join(shares, " | "), total.Flagged, total.Wrong)
		}
		table.WriteString("\n")
	}
	testprog.WriteFigures(t, "accuracy.md", "accuracy-firmware", table.String())
}
