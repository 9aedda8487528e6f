package browser_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/stack"
)

// phases has a second of parsing and then a second of flushing, and a worker that runs beside the latter.
func phases() *profile.Profile {
	p := profiletest.Parse("main;serve;parse 1000", "main;flush;write 500", "start;work;write 500 thread=worker")
	plan := slices.Concat(slices.Repeat([]int32{0}, 1000), slices.Repeat([]int32{1, 2}, 500))
	p.FindSource = func(frame *stack.Frame) profile.Source {
		lines := slices.Repeat([]string{"\t// a comment"}, 20)
		lines[9] = "\tthe_tenth_line_of(" + frame.Function + ");"
		return profile.Source{Path: frame.File, Lines: lines}
	}
	return profiletest.Schedule(p, plan...)
}

func TestEveryViewInEveryLook(t *testing.T) {
	inBoth(t, func(t *testing.T, b browser) {
		p := b.open(t, phases())
		for _, width := range []int{1400, 700} {
			for range 2 {
				var theme string
				p.eval(`document.documentElement.dataset.theme`, &theme)
				name := fmt.Sprintf("%s-%d-%s", strings.TrimPrefix(t.Name(), "TestEveryViewInEveryLook/"), width, theme)
				t.Run(fmt.Sprint(width, theme), func(t *testing.T) {
					p := page{t, p.tab}
					p.did(p.tab.resize(width, 800))
					tourByMouse(p, name)
					tourByKeys(p)
					p.press("d")
				})
			}
		}
	})
}

func tourByMouse(p page, look string) {
	shows := func(view string) {
		p.Helper()
		p.screenshot(look + "-" + view)
		p.expectReadable()
	}
	p.dragTime(0.55, 0.95)
	p.hover(0.25, 3)
	p.expect("#tooltip", "write")
	p.hover(0.25, 2)
	p.expectNo("#tooltip", "serve")
	shows("graph")
	p.clickOn("#inverted")
	p.click(0.5, 1)
	p.expect("#selection", "write", "self 100%")
	p.clickOn("#reset")

	p.clickOn("#show-functions")
	p.expectStart("#function-rows", "100%")
	p.expectNo("#function-rows", "parse")
	p.expect("#callers", "% flush", "% work")
	shows("functions")
	p.clickOn("#sort-name")
	p.clickOn("#function-rows tr")
	p.expectSelected("flush")
	p.expect("#callers", "main")
	p.clickOn("#callees button")
	p.clickOn("#sort-self")

	p.clickOn("#show-source")
	p.expect("#source .hottest", "100%", "10", "the_tenth_line_of(write);")
	shows("source")
	p.clickOn("#time-clear")
	p.expect("#source .hottest", "50.0% 1,000")
	p.clickOn("#track-labels :nth-child(3)")
	p.expect("#source .hottest", "100% 500")
	p.clickOn("#track-labels :first-child")
	p.clickOn("#top-down")
}

func tourByKeys(p page) {
	p.press("r" + kb.ArrowRight)
	p.expect("#time-flags", "--from 0s --to 0.1s")
	p.pressWith(shift, kb.ArrowRight)
	p.press(kb.ArrowRight + kb.Escape)
	p.expect("#time-flags", "--from 0.1s --to 0.3s")
	p.press(kb.Home + kb.End)
	p.expect("#tooltip", "parse", "Total 100%", "200 samples")
	p.press("i" + kb.ArrowDown)
	p.expect("#tooltip", "parse", "Self 100%")
	p.press("f")
	p.expectSelected("parse")
	p.expect("#callers", "100% serve")
	p.press(kb.ArrowDown + kb.Enter)
	p.expect("#source", "main.c", "the_tenth_line_of(main);")
	p.press("r" + kb.Backspace + kb.ArrowDown + kb.ArrowDown + kb.Escape)
	p.expect("#source", "No stack of the chosen threads and time holds main")
	p.press("r" + kb.ArrowUp + kb.ArrowUp + kb.Escape + "i" + "i")
	p.expect("#selection", "2,000 samples")
}

// expectReadable wants nothing to stick out of the window or to overlap, and all text to stand out from the page.
func (p page) expectReadable() {
	p.Helper()
	var faults []string
	p.eval(`(() => {
		const faults = [];
		const shown = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
		const parts = shown("h1, #facts, #trust-text > *, #time-bar > *, #tracks, nav button, nav select, nav input, main, #selection, #legend > *");
		parts.forEach((one, i) => {
			const a = one.getBoundingClientRect();
			if (a.left < 0 || a.right > innerWidth || a.bottom > innerHeight + 0.5) faults.push(one.outerHTML.slice(0, 60) + " is off the screen");
			for (const other of parts.slice(0, i)) {
				const b = other.getBoundingClientRect();
				if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1) {
					faults.push(one.outerHTML.slice(0, 60) + " overlaps " + other.outerHTML.slice(0, 60));
				}
			}
		});
		const lightness = (color) => color.match(/[\d.]+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0);
		const page = lightness(getComputedStyle(document.body).backgroundColor);
		for (const e of shown("td, td span, th, code, h2, label, input, button, footer span")) {
			if (Math.abs(lightness(getComputedStyle(e).color) - page) < 0.4) faults.push(e.outerHTML.slice(0, 60) + " is faint");
		}
		return faults;
	})()`, &faults)
	for _, fault := range faults {
		p.Error(fault)
	}
}

func TestAddressHoldsTheView(t *testing.T) {
	inBoth(t, func(t *testing.T, b browser) {
		p := b.open(t, phases())
		p.clickOn("#track-labels :nth-child(2)")
		p.dragTime(0.25, 0.75)
		p.press("/flush" + kb.Enter + kb.Enter)
		same := func(p page) {
			p.Helper()
			p.expect("#matches", "1 function, 33.")
			p.expect("#time-flags", "--from 0.")
			p.expect("#threads option:checked, #track-labels [aria-pressed=true]", "app (100)")
			p.hover(0.9, 3)
			p.expect("#tooltip", "write", "Of zoom 100%")
		}
		same(p)
		p.did(p.tab.reload())
		same(p)
		var link string
		p.eval(`location.pathname + location.hash`, &link)
		p.press("f")
		p.back()
		same(p)
		for range 4 {
			p.back()
		}
		var state []string
		p.eval(`["threads", "search"].map((id) => document.getElementById(id).value)`, &state)
		if strings.Join(state, "") != "" || p.text("#time-flags") != "" {
			t.Errorf("after Back, the controls have %q", state)
		}
		p.press(kb.Home)
		p.expect("#selection", "2,000 samples")
		same(b.openFile(t, link))
	})
}

func TestEditedAddressDoesNoHarm(t *testing.T) {
	path := write(t, phases(), "a.html")
	for _, view := range []string{
		"view=other&zoom=999_-1_0.5&up=x&threads=none&range=9_1&span=1_1e300&sort=-", "view=source&chosen=99&range=50_60&base=true&activity=waiting",
		"view=functions&chosen=-1&search=(&regex=true&span=1_1.000000000000001",
	} {
		p := browser(chromium).openFile(t, path+"#"+view)
		p.press(kb.ArrowDown + kb.Enter + "n" + "g" + kb.Escape + kb.Escape + "r" + kb.ArrowRight)
		p.expect("header", "2,000 samples")
	}
}

func TestTimelineShowsPhasesDoubtsAndMatches(t *testing.T) {
	recorded := phases()
	recorded.Samples[2].Stack.End = stack.EndNoRule
	p := open(t, recorded)
	const allThreads, worker = 20, 2*22 + 20
	at := func(fraction float64, y int) string { return p.colorsAt("time-canvas", fraction, y)[0] }
	parsing, nothing := at(0.25, allThreads), at(0.25, worker)
	if doubtful, flushing := at(0.75, worker), at(0.75, 22+20); nothing != "0" || len(slices.Compact(slices.Sorted(slices.Values([]string{parsing, flushing, doubtful, nothing})))) != 4 {
		t.Errorf("the colours are %s, %s, %s and %s", parsing, flushing, doubtful, nothing)
	}
	p.press("/parse")
	if at(0.25, allThreads) == parsing {
		t.Error("the timeline does not show the search")
	}
	p.press(kb.Escape)
	p.dragTime(0.1, 0.4)
	p.expectStart("#trust", "100% exact")
	p.press("z")
	if at(0.9, allThreads) != parsing {
		t.Error("the timeline is not stretched")
	}
	p.clickOn("#to")
	p.pressWith(control, "a")
	p.press("1.5" + kb.Enter)
	p.expect("#time-flags", "--to 1.5s")
	p.expect("#trust", "truncated")
}

func TestRecursionCountsOnceInTheTable(t *testing.T) {
	p := open(t, profiletest.Parse("main;walk;walk;walk;visit 60", "main;walk;?other;walk 30", "main 10"))
	p.press("f/walk" + kb.Enter)
	p.expect("#function-rows", "30.0% 30 90.0% 90 66.7% walk")
	p.expect("#callers", "90.0% main app 60.0% walk app 30.0% [guessed]")
	p.expect("#callees", "60.0% visit", "60.0% walk", "30.0% other")
	p.press(kb.Enter)
	p.expect("#source", "30.0% 30 90.0% 90 10", "--embed-source")
}

func TestTableReachesEveryFunction(t *testing.T) {
	var lines []string
	for i := range 250 {
		lines = append(lines, fmt.Sprintf("f%03d %d", i, 1+i))
	}
	p := open(t, profiletest.Parse(lines...))
	p.press("f")
	p.expectSelected("f249")
	p.press(kb.End + kb.End + kb.End)
	p.expectSelected("f000")
	p.pressWith(none, kb.Tab+kb.Enter)
	p.expectStart("#function-rows", "<0.1% 1 ")
}
