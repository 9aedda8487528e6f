package browser_test

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestSpikeIsFoundInThePage(t *testing.T) {
	spike := testprog.RecordSpike(t, 10)
	p := browser(chromium).openFile(t, spike.Page)
	p.press("f")
	p.expectSelected("steady")
	var start, end string
	p.eval(`document.getElementById("from").value`, &start)
	p.eval(`document.getElementById("to").value`, &end)
	length, _ := strconv.ParseFloat(end, 64)
	if start != "0" || length < 9 {
		t.Fatalf("the timeline goes from %s to %s", start, end)
	}
	// A person sees where it is by its colour, which is certain to differ only in a search.
	p.press("/spike")
	var painted []float64
	p.eval(`((canvas) => {
		const row = new Uint32Array(canvas.getContext("2d").getImageData(0, 20, canvas.width, 1).data.buffer);
		const match = row.filter((color) => color === 0xfff5a0f0 || color === 0xffec87e1)[0];
		return [row.indexOf(match) / row.length, row.lastIndexOf(match) / row.length];
	})(document.getElementById("time-canvas"))`, &painted)
	if share := painted[1] - painted[0]; share < 0.01 || share > 0.03 {
		t.Fatalf("the spike is painted at %v", painted)
	}
	p.press(kb.Escape)
	p.dragTime(painted[0], painted[1])
	p.expectSelected("spike")
	p.screenshot("spike")

	// The page offers the flags that give the same samples.
	stacks, _ := testprog.Report(t, append([]string{spike.Saved}, strings.Fields(p.text("#time-flags"))...)...)
	p.expect("#selection", fmt.Sprintf(" %d samples", stacks.With("spike").Total()))
	stacks.WantShare(t, "spike", 0.5)
}

func TestSourceAgreesWithPprof(t *testing.T) {
	dir := t.TempDir()
	prog := testprog.Compile(t, "gcc", "-O2", "-g", testprog.Testdata("report", "work.c"))
	testprog.Succeed(t, "record", "-o", dir+"/a.pb.gz", "-o", dir+"/a.html", "--embed-source", "--", prog, "500", "0")
	p := browser(chromium).openFile(t, dir+"/a.html")
	p.press("f" + kb.Enter)
	p.expect("#source .hottest", "// the hot line")
	p.screenshot("source")
	var rows [][3]string
	p.eval(`[...document.querySelectorAll("#source tbody tr")].map(({ cells }) =>
		[cells[0].lastChild?.textContent ?? "0", cells[1].lastChild?.textContent ?? "0", cells[2].textContent])`, &rows)
	got := map[string]testprog.LineWeights{}
	for _, row := range rows {
		if row[1] != "0" {
			got[row[2]] = testprog.LineWeights{Self: row[0], Total: row[1]}
		}
	}
	if want := testprog.PprofList(t, dir+"/a.pb.gz", "parse_rows"); !maps.Equal(got, want) {
		t.Errorf("the page has %v, and pprof %v", got, want)
	}
}
