// Package browser_test uses the HTML flame graph in Chromium, with the mouse and keys as a person would.
package browser_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/truestack-dev/truestack/internal/output/html"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

const rowHeight = 21

var (
	browser      context.Context
	closeBrowser = func() {}
)

func TestMain(m *testing.M) {
	m.Run()
	closeBrowser()
}

// startBrowser starts the one browser that all tests share.
func startBrowser(t testing.TB) context.Context {
	t.Helper()
	if browser == nil {
		allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(testprog.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
		ctx, _ := chromedp.NewContext(allocator)
		if err := chromedp.Do(ctx); err != nil {
			stop()
			t.Fatal(err)
		}
		browser, closeBrowser = ctx, func() {
			_ = chromedp.Cancel(ctx)
			stop()
		}
	}
	return browser
}

type page struct {
	testing.TB
	ctx context.Context
}

// open shows a profile in a new tab. The test fails if the page throws or asks for anything more.
func open(t testing.TB, p *profile.Profile) page {
	t.Helper()
	var content bytes.Buffer
	if err := html.Write(&content, p, stack.Filter{}); err != nil {
		t.Fatal(err)
	}
	path := testprog.WriteFile(t, "graph.html", content.String())
	return visit(t, "file://"+path, func(url string) bool { return url == "file://"+path })
}

// visit shows a page in a new tab. The test fails if the page throws or asks for what is not allowed.
func visit(t testing.TB, url string, allowed func(url string) bool) page {
	t.Helper()
	tab, closeTab := chromedp.NewContext(startBrowser(t))
	ctx, cancel := context.WithTimeout(tab, 3*time.Minute)
	exceptions, requests := chromedp.Events(ctx, runtime.ExceptionThrown), chromedp.Events(ctx, network.RequestWillBeSent)
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for e, err := range exceptions {
			if err == nil {
				t.Errorf("the page threw: %s", e.ExceptionDetails.Exception.Description)
			}
		}
	})
	watchers.Go(func() {
		for e, err := range requests {
			if err == nil && !allowed(e.Request.URL) && !strings.HasPrefix(e.Request.URL, "data:") {
				t.Errorf("the page asked for %s", e.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		cancel()
		watchers.Wait()
	})
	pg := page{t, ctx}
	pg.do(chromedp.EmulateViewport(1400, 800), chromedp.Navigate(url))
	return pg
}

// do acts, and waits until the result is painted.
func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.Fatal(err)
	}
	p.eval(`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`, nil)
}

func (p page) eval(script string, result any) {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
	if err == nil && result != nil {
		err = json.Unmarshal(value, result)
	}
	if err != nil {
		p.Fatal(err)
	}
}

func (p page) press(keys string) {
	p.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		if len(events) == 3 {
			// A real key carries its character, so that a page which handles the key also stops the typing.
			events[0].Text = events[1].Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event); err != nil {
				p.Fatal(err)
			}
		}
	}
	p.do()
}

// point returns the place of a row, at a fraction of the graph's width.
func (p page) point(fraction float64, row int) (x, y float64) {
	p.Helper()
	var box struct{ Left, Top, Width float64 }
	p.eval(`document.getElementById("extent").getBoundingClientRect().toJSON()`, &box)
	return box.Left + fraction*box.Width, box.Top + (float64(row)+0.5)*rowHeight
}

func (p page) hover(fraction float64, row int) {
	p.Helper()
	x, y := p.point(fraction, row)
	p.do(chromedp.MouseEvent("mouseMoved", x, y))
}

func (p page) click(fraction float64, row int) {
	p.Helper()
	p.do(chromedp.MouseClickXY(p.point(fraction, row)))
}

// text returns what can be read in an element, on one line.
func (p page) text(selector string) string {
	p.Helper()
	var text string
	p.eval(fmt.Sprintf(`((e) => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector), &text)
	return strings.Join(strings.Fields(text), " ")
}

func (p page) expect(selector string, parts ...string) {
	p.Helper()
	text := p.text(selector)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Errorf("%s says %q, want %q in it", selector, text, part)
		}
	}
}

func (p page) expectSelected(name string) {
	p.Helper()
	if got := p.text("#selection .name"); got != name {
		p.Errorf("selected %q, want %q", got, name)
	}
}

// colors returns the distinct colours in a short strip of the canvas, above any text.
func (p page) colors(fraction float64, row int) []string {
	p.Helper()
	var colors []string
	p.eval(fmt.Sprintf(`{
		const canvas = document.getElementById("canvas");
		const strip = canvas.getContext("2d").getImageData(%g * canvas.width, %d, 12, 1).data;
		[...new Set(new Uint32Array(strip.buffer))].map((color) => color.toString(16));
	}`, fraction, row*rowHeight+2), &colors)
	return colors
}

func (p page) screenshot(name string) {
	p.Helper()
	if *screenshots == "" {
		return
	}
	p.do(chromedp.Sleep(300 * time.Millisecond))
	picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		p.Fatal(err)
	}
}
