package browser_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
)

// Each weight is a percentage.
func server() *profile.Profile {
	return profiletest.Parse(
		"main;serve+parse;memcpy@libc.so.6 40",
		"main;serve 10",
		"main;flush;sys_write@vmlinux/kernel 20",
		"start_thread;(*T).work/go;memcpy@libc.so.6 20 thread=worker",
		"?asm_loop;hash 10 end=no-rule thread=worker",
	)
}

func TestHover(t *testing.T) {
	p := open(t, server())
	p.expect("header", "app --serve", "100 samples", "90.0% exact 10.0% truncated")
	p.expect("#legend", "native go kernel inlined truncated guessed")
	p.hover(0.1, 2)
	p.expect("#tooltip", "serve", "Total 50.0%", "50 samples", "Self 10.0%", "serve.c:10", "/opt/app")
	p.screenshot("hover")
	p.hover(0.1, 3)
	p.expect("#tooltip", "parse", "inlined into its caller", "parse.c:10")
	p.hover(0.95, 1)
	p.expect("#tooltip", "[truncated: no-rule]", "Nothing describes")
	p.hover(0.95, 3)
	p.expect("#tooltip", "[guessed]", "a caller may be missing")
	p.hover(0.45, 3)
	if text := p.text("#tooltip"); text != "" {
		t.Errorf("empty space has the tooltip %q", text)
	}
}

func TestKindsAndWarningsLookDifferent(t *testing.T) {
	p := open(t, server())
	native, inlined, kernel, golang, nothing := p.colors(0.3, 2), p.colors(0.3, 3), p.colors(0.65, 3), p.colors(0.85, 2), p.colors(0.45, 3)
	all := slices.Concat(native, inlined, kernel, golang, nothing)
	if len(all) != 5 || len(slices.Compact(slices.Sorted(slices.Values(all)))) != 5 {
		t.Errorf("want five distinct flat colours, got %v", all)
	}
	if len(p.colors(0.97, 1)) < 2 || len(p.colors(0.97, 3)) < 2 {
		t.Error("the truncated and guessed markers are not striped")
	}
}

func TestZoom(t *testing.T) {
	p := open(t, server())
	p.click(0.6, 2)
	p.expectSelected("flush")
	p.hover(0.05, 3)
	p.expect("#tooltip", "sys_write", "Total 20.0%", "Of zoom 100%")
	p.press(kb.Backspace)
	p.hover(0.95, 2)
	p.expect("#tooltip", "flush")
	p.press(kb.Escape)
	p.hover(0.95, 2)
	p.expect("#tooltip", "asm_loop")
}

func TestKeysMove(t *testing.T) {
	p := open(t, server())
	for _, step := range [][2]string{
		{kb.ArrowDown, "main"}, {kb.ArrowDown, "serve"}, {kb.ArrowRight, "flush"}, {kb.ArrowRight, "(*T).work"},
		{kb.ArrowUp, "start_thread"}, {kb.ArrowLeft, "main"}, {kb.End, "memcpy"}, {kb.Enter, "memcpy"}, {kb.Home, "all"},
	} {
		p.press(step[0])
		p.expectSelected(step[1])
	}
	p.press("?")
	p.expect("#help", "Zoom out one step")
}

func TestSearch(t *testing.T) {
	p := open(t, server())
	before := p.colors(0.3, 4)
	for query, want := range map[string]string{"MEMCPY": "60.0%", "serve": "50.0%", "(*T)": "20.0%", "absent": "No match"} {
		p.press("/" + query)
		p.expect("#matches", want)
		p.press(kb.Escape)
	}
	p.press("/memcpy" + kb.Enter)
	p.expect("#selection", "memcpy", "40.0%")
	if slices.Equal(before, p.colors(0.3, 4)) {
		t.Error("a match is not highlighted")
	}
	p.press("n")
	p.expect("#selection", "memcpy", "20.0%")
	p.press("n")
	p.expect("#selection", "memcpy", "40.0%")
}

func TestInverted(t *testing.T) {
	p := open(t, server())
	p.press("i" + kb.ArrowDown)
	p.expect("#selection", "memcpy", "60.0%")
	p.press(kb.ArrowDown + kb.ArrowRight)
	p.expect("#selection", "(*T).work", "20.0%")
	p.press("/truncated" + kb.Enter + kb.ArrowUp)
	p.expectSelected("asm_loop")
}

func TestThreadFilter(t *testing.T) {
	p := open(t, server())
	p.press("t" + kb.ArrowDown + kb.ArrowDown + kb.Escape)
	p.expect("#selection", "30 samples")
	p.expect("#trust", "66.7% exact")
	p.press(kb.ArrowDown)
	p.expectSelected("start_thread")
}

func TestTheme(t *testing.T) {
	p := open(t, server())
	look := func() string {
		var background string
		p.eval(`getComputedStyle(document.body).backgroundColor`, &background)
		return background + p.colors(0.3, 2)[0]
	}
	prefer := func(scheme string) {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		if _, err := chromedp.Call(p.tab.(chromiumTab).ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
			t.Fatal(err)
		}
		p.did(nil)
	}
	prefer("light")
	light := look()
	prefer("dark")
	if look() == light {
		t.Error("the page ignores the system's dark theme")
	}
	p.press("d")
	if look() != light {
		t.Error("the key does not switch back to light")
	}
}

func TestNamesStayText(t *testing.T) {
	names := profiletest.HostileNames
	var frames []string
	for i := range names {
		frames = append(frames, fmt.Sprint("f", i))
	}
	recorded := profiletest.Parse(strings.Join(frames, ";")+" 1", "other 0 thread=other")
	recorded.Title, recorded.Event = "</title>"+strings.Join(names, ""), "cpu"
	recorded.Threads[0].Name = names[0]
	for i, name := range names {
		recorded.Locations[i].Symbols[0].Function, recorded.Locations[i].Symbols[0].File = name, name
	}
	p := open(t, recorded)
	p.expect("h1", terminal.Text(recorded.Title))
	p.expect("#threads", names[0])
	for i, name := range names {
		p.press(kb.ArrowDown)
		p.expectSelected(terminal.Text(name))
		p.hover(0.5, i+1)
		p.expect("#tooltip", terminal.Text(name)+":10")
	}
	var injected bool
	p.eval(`"injected" in window || document.scripts.length !== 3 || document.images.length > 0`, &injected)
	if injected {
		t.Error("a name became markup")
	}
}

func TestEmptyProfile(t *testing.T) {
	p := open(t, profiletest.Parse())
	p.press(kb.ArrowDown + "i/x" + kb.Enter)
	p.expect("#graph", "No samples")
	p.screenshot("empty")
}

func deep() *profile.Profile {
	recursion := "main" + strings.Repeat(";descend", 10_000)
	return profiletest.Parse(recursion+";bottom 9", recursion[:len(recursion)/2+2]+";halfway 1")
}

func TestDeepStack(t *testing.T) {
	p := open(t, deep())
	p.press(kb.End)
	p.expectSelected("bottom")
	p.hover(0.5, 10_002)
	p.expect("#tooltip", "bottom", "90.0%")
	p.screenshot("deep")
	p.press("i" + kb.End)
	p.expectSelected("main")
}

func TestSearchReachesABoxTooNarrowToSee(t *testing.T) {
	p := open(t, profiletest.Parse("main;hay 1000000", "main;straw;needle 1"))
	p.press("/needle" + kb.Enter)
	p.expect("#matches", "<0.1%")
	p.hover(0.5, 3)
	p.expect("#tooltip", "needle")
}

func TestLargeProfile(t *testing.T) {
	p := open(t, profiletest.Large())
	p.expect("#selection", "30,000 samples")
	p.press("d" + strings.Repeat(kb.ArrowDown, 20) + kb.Enter)
	p.screenshot("large")
	p.press("i/pass_")
	p.expect("#matches", "100%")
	p.did(p.tab.resize(500, 700))
	p.screenshot("narrow")
}
