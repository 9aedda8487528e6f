package report_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestSpikeIsFoundByItsTimeOfDay(t *testing.T) {
	spike := testprog.RecordSpike(t, 1)
	t.Setenv("TZ", "Etc/GMT-9")
	began := spike.Began.In(time.FixedZone("", 9*3600))
	jsonl, other := spike.Saved+".jsonl", spike.Saved+".other.pb.gz"
	testprog.Succeed(t, "report", spike.Saved, "-o", jsonl)
	testprog.Succeed(t, "record", "-o", other, "--", buildWork(t), "100", "0")
	for _, files := range [][]string{{spike.Saved}, {jsonl}, {other, spike.Saved}} {
		for _, layout := range []string{"15:04:05.000", time.RFC3339Nano} {
			from, to := began.Add(2*time.Millisecond).Format(layout), began.Add(198*time.Millisecond).Format(layout)
			stacks, _ := testprog.Report(t, append(files, "--from", from, "--to", to)...)
			if all, _ := testprog.Report(t, files...); stacks.With("steady").Total() > 0 || stacks.With("spike").Total() < all.With("spike").Total()-7 {
				t.Errorf("%s to %s of %v has%v", from, to, files, stacks)
			}
		}
	}
	testprog.Refuse(t, "its samples span", "report", spike.Saved, "--from", began.Add(time.Hour).Format("15:04"))
	testprog.Refuse(t, "write it as 1.5s, 14:03", "report", spike.Saved, "--from", "noon")
}

func TestFilesAreSummed(t *testing.T) {
	dir, prog := t.TempDir(), buildWork(t)
	want := testprog.Folded{}
	for i, rate := range []string{"999", "999", "199"} {
		testprog.Succeed(t, "record", "-F", rate, "-o", fmt.Sprint(dir, "/", i, ".pb.gz"), "--", prog, fmt.Sprint(300*(1-i/2)), fmt.Sprint(600*(i/2)))
	}
	for _, name := range []string{"/0.pb.gz", "/1.pb.gz"} {
		stacks, _ := testprog.Report(t, dir+name)
		for stack, count := range stacks {
			want[stack] += count
		}
	}
	testprog.Succeed(t, "report", dir+"/0.pb.gz", dir+"/1.pb.gz", "-o", dir+"/sum.pb.gz")
	if got, _ := testprog.Report(t, dir+"/sum.pb.gz", "--to", "1h"); !maps.Equal(got, want) {
		t.Errorf("the sum is%v\nwant%v", got, want)
	}

	// A sample at the lower rate stands for five times as much.
	mixed, _ := testprog.Report(t, dir+"/sum.pb.gz", dir+"/2.pb.gz")
	if share := mixed.Share(mixed.With("build_index")); share < 0.35 || share > 0.65 {
		t.Errorf("half of the time has %.0f%% of the weight", 100*share)
	}
	folded := testprog.WriteFile(t, "a.folded", "main;run 3\n")
	testprog.Refuse(t, "cannot add "+folded, "report", dir+"/0.pb.gz", folded)
	if got, _ := testprog.Report(t, folded, folded); got["main;run"] != 6 {
		t.Errorf("twice a file is%v", got)
	}
}

func TestTotalsByProcessNameEachStep(t *testing.T) {
	dir, prog := t.TempDir(), buildWork(t)
	makefile := fmt.Sprintf("all: slow quick\nslow:\n\t@%[1]s 600 '0 ms'\nquick:\n\t@%[1]s 150 0\n", prog)
	if err := os.WriteFile(dir+"/Makefile", []byte(makefile), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testprog.Truestack(t), "record", "-o", "a.pb.gz", "-o", "a.jsonl", "--", "sh", "-c", `echo $$; exec "$0" -j2`, testprog.Need(t, "make"))
	cmd.Dir = dir
	parent, _, _ := strings.Cut(testprog.Output(t, cmd), "\n")
	for _, name := range []string{"/a.pb.gz", "/a.jsonl"} {
		table := testprog.Succeed(t, "report", dir+name, "--by", "process").Stdout
		row := `.*\n +[\d.]+% +(\d+) .* ` + parent + "  " + regexp.QuoteMeta(prog)
		match := regexp.MustCompile(`^` + row + ` 600 '0 ms'` + row + ` 150 0\n`).FindStringSubmatch(table)
		if match == nil {
			t.Fatalf("with make as process %s, the table is:\n%s", parent, table)
		}
		slow, _ := strconv.Atoi(match[1])
		if all, _ := testprog.Report(t, dir+name, "--process", "prog"); all.Total()-slow > slow/2 {
			t.Errorf("the slow step has %d of %d samples", slow, all.Total())
		}
	}
	if table := testprog.Succeed(t, "report", dir+"/a.pb.gz", "--by", "thread", "--top", "1").Stdout; !regexp.MustCompile(`tid +pid  thread\n.* \d+  prog\nand \d+ more`).MatchString(table) {
		t.Errorf("by thread, the table is:\n%s", table)
	}
}

// The shell lives just long enough for a sample or two, and truestack reads of it only after it has become another program.
func TestNoProcessGetsTheCommandOfItsSuccessor(t *testing.T) {
	path := t.TempDir() + "/a.pb.gz"
	script := `for i in $(seq 30); do sh -c 'exec "$0" 3 0' "$0"; done`
	testprog.Succeed(t, "record", "-F", "9999", "-o", path, "--", "sh", "-c", script, buildWork(t))
	table := testprog.Succeed(t, "report", path, "--by", "process", "--process", "sh", "--top", "0").Stdout
	if regexp.MustCompile(`(?m)\d  /\S+ 3 0$`).MatchString(table) || strings.Count(table, "\n") < 10 {
		t.Errorf("the shells are:\n%s", table)
	}
}
