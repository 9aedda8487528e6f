// Package browser_test uses the HTML page in Chromium and Firefox, with the mouse and keys as a person would.
package browser_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/output/html"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/testprog"
	"github.com/truestack-dev/truestack/stack"
)

var screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")

const rowHeight = 21

// closers end the browsers, which all tests share.
var closers []func()

type suite struct{ *testing.M }

func (s suite) Run() int {
	status := s.M.Run()
	for _, closeBrowser := range closers {
		closeBrowser()
	}
	return status
}

func TestMain(m *testing.M) { testprog.Main(suite{m}) }

// A browser opens a tab. The test fails if its page throws, or asks for what is not allowed.
type browser func(t testing.TB, allowed func(url string) bool) tab

type tab interface {
	navigate(url string) error
	reload() error
	resize(width, height int) error
	// evaluate returns the value of an expression, or of its promise, in JSON.
	evaluate(script string) ([]byte, error)
	press(key rune, held modifier) error
	hover(at point) error
	// drag is a click if it goes nowhere.
	drag(from, to point) error
	screenshot() ([]byte, error)
}

type modifier int

const (
	none modifier = iota
	shift
	control
)

type point struct{ X, Y float64 }

func (p point) halfwayTo(q point) point { return point{(p.X + q.X) / 2, (p.Y + q.Y) / 2} }

func inBoth(t *testing.T, test func(*testing.T, browser)) {
	t.Run("chromium", func(t *testing.T) { test(t, chromium) })
	t.Run("firefox", func(t *testing.T) { test(t, firefox) })
}

type page struct {
	testing.TB
	tab tab
}

// open shows a profile in Chromium.
func open(t testing.TB, p *profile.Profile) page {
	t.Helper()
	return browser(chromium).open(t, p)
}

func (b browser) open(t testing.TB, p *profile.Profile) page {
	t.Helper()
	var content bytes.Buffer
	if err := html.Write(&content, p, stack.Filter{}); err != nil {
		t.Fatal(err)
	}
	return b.openFile(t, testprog.WriteFile(t, "graph.html", content.String()))
}

// openFile takes a path, perhaps with a view after "#".
func (b browser) openFile(t testing.TB, path string) page {
	t.Helper()
	file, _, _ := strings.Cut(path, "#")
	return b.visit(t, "file://"+path, func(url string) bool { return url == "file://"+file })
}

func (b browser) visit(t testing.TB, url string, allowed func(url string) bool) page {
	t.Helper()
	p := page{t, b(t, allowed)}
	if err := p.tab.resize(1400, 800); err != nil {
		t.Fatal(err)
	}
	p.did(p.tab.navigate(url))
	return p
}

func visit(t testing.TB, url string, allowed func(url string) bool) page {
	t.Helper()
	return browser(chromium).visit(t, url, allowed)
}

// did takes the result of an action, and waits until its effect is painted.
func (p page) did(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
	p.eval(`new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`, nil)
}

func (p page) eval(script string, result any) {
	p.Helper()
	value, err := p.tab.evaluate(script)
	if err == nil && result != nil {
		err = json.Unmarshal(value, result)
	}
	if err != nil {
		p.Fatal(err)
	}
}

func (p page) press(keys string) {
	p.Helper()
	p.pressWith(none, keys)
}

func (p page) pressWith(held modifier, keys string) {
	p.Helper()
	for _, key := range keys {
		if err := p.tab.press(key, held); err != nil {
			p.Fatal(err)
		}
	}
	p.did(nil)
}

type bounds struct{ Left, Top, Width, Height float64 }

func (p page) bounds(selector string) (b bounds) {
	p.Helper()
	p.eval(fmt.Sprintf(`document.querySelector(%q).getBoundingClientRect().toJSON()`, selector), &b)
	return b
}

// point returns the place of a row, at a fraction of the graph's width.
func (p page) point(fraction float64, row int) point {
	p.Helper()
	box := p.bounds("#extent")
	return point{box.Left + fraction*box.Width, box.Top + (float64(row)+0.5)*rowHeight}
}

func (p page) hover(fraction float64, row int) {
	p.Helper()
	p.did(p.tab.hover(p.point(fraction, row)))
}

func (p page) click(fraction float64, row int) {
	p.Helper()
	at := p.point(fraction, row)
	p.did(p.tab.drag(at, at))
}

// clickOn clicks where an element is, so it misses one that is covered or off the screen.
func (p page) clickOn(selector string) {
	p.Helper()
	box := p.bounds(selector)
	at := point{box.Left + min(box.Width/2, 40), box.Top + box.Height/2}
	p.did(p.tab.drag(at, at))
}

// dragTime drags between two fractions of the timeline's width.
func (p page) dragTime(from, to float64) {
	p.Helper()
	box := p.bounds("#time-canvas")
	p.did(p.tab.drag(point{box.Left + from*box.Width, box.Top + 10}, point{box.Left + to*box.Width, box.Top + 10}))
}

func (p page) back() {
	p.Helper()
	p.eval(`new Promise((done) => { addEventListener("popstate", () => done(true), { once: true }); history.back(); })`, nil)
	p.did(nil)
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

// expectStart is for the order of rows.
func (p page) expectStart(selector, start string) {
	p.Helper()
	if text := p.text(selector); !strings.HasPrefix(text, start) {
		p.Errorf("%s says %q, want it to start with %q", selector, text, start)
	}
}

func (p page) expectNo(selector, part string) {
	p.Helper()
	if text := p.text(selector); strings.Contains(text, part) {
		p.Errorf("%s says %q, want no %q in it", selector, text, part)
	}
}

func (p page) expectSelected(name string) {
	p.Helper()
	if got := p.text("#selection .name"); got != name {
		p.Errorf("selected %q, want %q", got, name)
	}
}

// colors returns the distinct colours in a short strip of the graph, above any text.
func (p page) colors(fraction float64, row int) []string {
	p.Helper()
	return p.colorsAt("canvas", fraction, row*rowHeight+2)
}

func (p page) colorsAt(id string, fraction float64, y int) (colors []string) {
	p.Helper()
	p.eval(fmt.Sprintf(`((canvas) => {
		const strip = canvas.getContext("2d").getImageData(%g * canvas.width, %d, 12, 1).data;
		return [...new Set(new Uint32Array(strip.buffer))].map((color) => color.toString(16));
	})(document.getElementById(%q))`, fraction, y, id), &colors)
	return colors
}

func (p page) screenshot(name string) {
	p.Helper()
	if *screenshots == "" {
		return
	}
	time.Sleep(300 * time.Millisecond) // a zoom is animated
	picture, err := p.tab.screenshot()
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		p.Fatal(err)
	}
}
