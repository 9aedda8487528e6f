package browser_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
	"github.com/truestack-dev/truestack/internal/profile/wait"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestZoomOutlastsOtherChanges(t *testing.T) {
	recorded := server()
	recorded.Base = server()
	p := open(t, recorded)
	p.click(0.1, 2)
	zoomed := func() {
		t.Helper()
		p.hover(0.99, 2)
		p.expect("#tooltip", "serve", "Of zoom 100%")
	}
	p.press(kb.ArrowRight + kb.ArrowRight)
	zoomed()
	p.press("b")
	zoomed()
	p.press("i")
	p.expect("#selection", "all within serve", "50.0%")
	p.press(kb.ArrowDown)
	p.expect("#selection", "memcpy", "self 40.0%")
	p.press("i")
	zoomed()
}

func TestSearchIsTextAndFindsTheHeaviestFirst(t *testing.T) {
	p := open(t, profiletest.Parse(
		"main;first;hash 5", "main;first 45", "main;second;hash 20", "main;operator() 12", "main;operator|| 8", "main;operators 6", "main;?guess;leaf 4"))
	const padded = " hash "
	for query, want := range map[string]string{
		"[guessed]": "1 function, 4.0%", "operator()": "1 function, 12.0%", "operator||": "1 function, 8.0%",
		"operator": "3 functions, 26.0%", padded: "1 function, 25.0%", "h.sh": "No match",
	} {
		p.press("/" + query)
		p.expect("#matches", want)
		p.press(kb.Escape)
	}
	p.press("/hash" + kb.Enter)
	p.expect("#selection", "hash", "20.0%")
	p.press("/^(hash|second)$" + kb.Tab + kb.Enter)
	p.expect("#matches", "2 functions, 25.0%")
	p.press("(")
	p.expect("#matches", "Not a valid expression")
}

func TestOneFunctionIsOneBox(t *testing.T) {
	p := open(t, profiletest.Parse("main+parse 30", "main;parse 10", "main;render@v8/interpreted 15", "main;render@optimized/jit 45"))
	p.hover(0.8, 2)
	p.expect("#tooltip", "parse", "Total 40.0%", "75.0% native, inlined into its caller", "25.0% native")
	p.hover(0.3, 2)
	p.expect("#tooltip", "render", "Total 60.0%", "75.0% jit", "25.0% interpreted")
	if p.colors(0.2, 2)[0] == p.colors(0.55, 2)[0] || p.colors(0.7, 2)[0] == p.colors(0.95, 2)[0] {
		t.Error("the boxes do not show their mix")
	}
	p.screenshot("mix")
	p.press("i" + kb.ArrowDown + kb.ArrowDown)
	p.expect("#tooltip", "Self, by this path 60.0%")
	p.expectNo("#tooltip", "Total")
}

func TestComparison(t *testing.T) {
	recorded := profiletest.Parse("main;grown 1200", "main;same 410", "main;shrunk 390")
	recorded.Base = profiletest.Parse("main@old;grown@old 200", "main@old;same@old 400", "main@old;shrunk@old 700", "main@old;gone@old 300")
	recorded.Base.File = "old.pb.gz"
	inBoth(t, func(t *testing.T, b browser) {
		p := b.open(t, recorded)
		p.expect("#notes", "old.pb.gz", "+400 ms, from 1.6 s to 2 s, +25.0% ± 9.7%")
		p.hover(0.3, 2)
		p.expect("#tooltip", "grown", "+1 s from 200 ms to 1.2 s", "+47.5 points from 12.5% to 60.0%")
		p.screenshot("comparison")
		grown, same, shrunk := p.colors(0.3, 2)[0], p.colors(0.7, 2)[0], p.colors(0.9, 2)[0]
		if grown == same || shrunk == same || grown == shrunk {
			t.Errorf("the colours are %s, %s and %s", grown, same, shrunk)
		}
		p.press("a")
		if p.colors(0.7, 2)[0] == same || p.colors(0.5, 1)[0] != same {
			t.Error("by shares, it is main that is the same")
		}
		p.press("a" + kb.End + kb.ArrowRight)
		p.expect("#selection", "same", "change ~+10 ms")
		p.press("b")
		p.hover(0.8, 2)
		p.expect("#tooltip", "gone", "−300 ms", "−18.8 points")
		p.press("bf")
		var ranked []string
		p.eval(`[...document.querySelectorAll("#function-rows .name")].map((e) => e.textContent)`, &ranked)
		if got := strings.Join(ranked, " "); got != "grown shrunk gone same main" {
			t.Errorf("the changes are ranked %s", got)
		}
		p.screenshot("comparison-table")
	})
}

func TestSlowerAllOverIsAChange(t *testing.T) {
	recorded := profiletest.Parse("main;work 1290")
	recorded.Base = profiletest.Parse("main;work 840")
	p := open(t, recorded)
	p.press(kb.End)
	p.expect("#selection", "work", "change +450 ms")
}

func TestWhatIsLeftOutIsShown(t *testing.T) {
	folded := testprog.WriteFile(t, "in.jsonl", `{"count": 60, "lost": 25, "end": "complete", "frames": [{"function": "leaf"}, {"function": "glue"}, {"function": "run"}, {"function": "main"}]}
		{"count": 40, "end": "no-rule", "frames": [{"function": "astray"}]}`)
	path := folded + ".html"
	testprog.Succeed(t, "report", folded, "-o", path, "--exact-only", "--hide", "^glue$", "--max-depth", "2")
	p := browser(chromium).openFile(t, path)
	p.expect("#choices", "--exact-only --hide '^glue$' --max-depth 2")
	p.expect("#trust", "48.0% exact 32.0% dropped 20.0% lost")
	p.expectNo("header", "· samples")
	p.expectNo("body", "truncated")
	p.hover(0.5, 1)
	p.expect("#tooltip", "as you asked")
	if len(p.colors(0.5, 1)) != 1 {
		t.Error("the cut is striped like a fault")
	}
	p.clickOn("#trust")
	p.expect("#help", "25 samples came faster", "--exact-only has left out", "Compiled code")
	p.screenshot("help")
}

func TestWallTimeTellsWaitingFromRunning(t *testing.T) {
	recorded := profiletest.Parse("main;serve;compute 1", "main;serve;read 1", "start;idle 1 thread=pool")
	recorded.Event, recorded.Every = "wall", 1
	for i, w := range []struct {
		cause         string
		start, length int64
	}{{"", 0, 5e8}, {"network", 5e8, 15e8}, {"lock", 0, 2e9}} {
		recorded.Samples[i].Value = w.length
		if w.cause != "" {
			recorded.Samples[i].Labels = labels.Of([]labels.Pair{{Key: wait.Label, Value: w.cause}})
		}
		recorded.Timeline = append(recorded.Timeline, profile.Tick{Time: uint64(w.start), Value: w.length, Sample: int32(i), Count: 1})
	}
	p := open(t, recorded)
	p.expect("#notes", "4 s is the sum over 2 threads", "87.5% waiting (lock 50.0%, network 37.5%), 12.5% running")
	p.hover(0.2, 2)
	p.expect("#tooltip", "serve", "Waiting 75.0% network 75.0%")
	const foot = 2*rowHeight + 19
	if p.colorsAt("canvas", 0.2, foot)[0] == p.colorsAt("canvas", 0.45, foot)[0] {
		t.Error("the box does not show its waiting part")
	}
	p.screenshot("wall")
	p.clickOn("#only-running")
	p.expect("#selection", "500 ms")
	p.clickOn("#only-both")
	p.press("r" + kb.ArrowLeft)
	p.expect("#notes", "200 ms is the sum", "100% waiting")
}

func TestLongNameCanBeReadAndCopied(t *testing.T) {
	name := "std::vector<" + strings.Repeat("some::long_name::", 20) + "type>::push_back"
	inBoth(t, func(t *testing.T, b browser) {
		recorded := profiletest.Parse("main;long 1")
		recorded.Locations[1].Symbols[0].Function = name
		recorded.Locations[1].Symbols[0].File = strings.Repeat("/a/folder", 30) + "/vector.h"
		p := b.open(t, recorded)
		p.did(p.tab.resize(700, 800))
		p.eval(`(() => {
			const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
			window.painted = [];
			prototype.fillText = function (...args) { painted.push(args[0]); fillText.apply(this, args); };
		})()`, nil)
		p.press(kb.End)
		var painted []string
		p.eval(`painted`, &painted)
		if last := painted[len(painted)-1]; !strings.HasPrefix(last, "std::vector") || !strings.HasSuffix(last, "::push_back") || len(last) >= len(name) {
			t.Errorf("the box says %s", last)
		}
		p.expectSelected(name)
		p.expect("#selected-facts", "vector.h:10")
		var isWhole bool
		p.eval(`((e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)(document.getElementById("selection"))`, &isWhole)
		if !isWhole {
			t.Error("the footer is cut off")
		}
		p.press("c/")
		p.pressWith(control, "v")
		var pasted string
		p.eval(`document.getElementById("search").value`, &pasted)
		if pasted != name {
			t.Errorf("pasting gives %q", pasted)
		}
	})
}
