package browser_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/internal/profile/profiletest"
)

// BenchmarkMillion times each answer up to the frame after the one that shows it, which adds up to 17 ms.
func BenchmarkMillion(b *testing.B) {
	path := write(b, profiletest.Million(), "million.html")
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	for name, browser := range map[string]browser{"chromium": chromium, "firefox": firefox} {
		b.Run(name, func(b *testing.B) {
			browser.open(b, server()) // the browser has started by the time that a person opens a page
			p := browser.openFile(b, path)
			p.expect("header", "1,000,000 samples")
			var opened float64
			p.eval(`performance.getEntriesByType("navigation")[0].loadEventEnd`, &opened)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(info.Size())/1e6, "MB")
			b.ReportMetric(opened, "ms/open")
			p.screenshot("million")
			p.eval(`(() => {
				window.answers = [];
				for (const type of ["pointermove", "input"]) addEventListener(type, (event) => {
					const start = performance.now();
					if (type === "input" || event.buttons) requestAnimationFrame(() => setTimeout(() => answers.push(performance.now() - start)));
				}, true);
			})()`, nil)
			median := func(unit string) {
				var answers []float64
				p.eval(`new Promise((done) => setTimeout(() => done(answers.splice(0)), 200))`, &answers)
				slices.Sort(answers)
				b.ReportMetric(answers[len(answers)/2], unit)
			}
			for _, view := range [][2]string{{"g", "graph"}, {"i", "inverted"}, {"f", "table"}} {
				p.press(view[0])
				for i := range 6 {
					p.dragTime(0.02*float64(i), 0.95)
				}
				median("ms/drag-" + view[1])
				p.press("/")
				for _, key := range "node_1a" {
					p.press(string(key))
				}
				median("ms/search-" + view[1])
				p.press("\x1b")
			}
		})
	}
}

// wide has 100,000 boxes and none too narrow to paint, which is the most work for a frame.
func wide() *profile.Profile {
	var lines []string
	for column := range 800 {
		var line strings.Builder
		for depth := range 125 {
			fmt.Fprintf(&line, "f%d;", column+depth*31)
		}
		lines = append(lines, line.String()+" 1")
	}
	return profiletest.Parse(lines...)
}

// BenchmarkFrame scrolls, which repaints everything. No frame is shorter than the display's 16.7 ms.
func BenchmarkFrame(b *testing.B) {
	for _, c := range []struct {
		name string
		make func() *profile.Profile
	}{{"compiler", profiletest.Large}, {"all-visible", wide}, {"deep", deep}} {
		b.Run(c.name, func(b *testing.B) {
			p := open(b, c.make())
			var load, invert float64
			p.eval(`performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd`, &load)
			var frames []float64
			for b.Loop() {
				var more []float64
				p.eval(`(async () => {
					const times = [];
					for (let i = 0; i < 60; i++) {
						const start = performance.now();
						document.getElementById("graph").scrollTop = 1 + i;
						await new Promise(requestAnimationFrame);
						times.push(performance.now() - start);
					}
					return times;
				})()`, &more)
				frames = append(frames, more...)
			}
			p.eval(`((start) => (document.getElementById("inverted").click(), performance.now() - start))(performance.now())`, &invert)
			slices.Sort(frames)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(frames[len(frames)/2], "ms/frame")
			b.ReportMetric(frames[len(frames)*95/100], "ms/frame-p95")
			b.ReportMetric(load, "ms/load")
			b.ReportMetric(invert, "ms/invert")
		})
	}
}
