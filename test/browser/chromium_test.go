package browser_test

import (
	"context"
	"os"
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

	"github.com/truestack-dev/truestack/internal/testprog"
)

var sharedChromium context.Context

func startChromium(t testing.TB) context.Context {
	t.Helper()
	if sharedChromium == nil {
		allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(testprog.Need(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
		ctx, _ := chromedp.NewContext(allocator)
		if err := chromedp.Do(ctx); err != nil {
			stop()
			t.Fatal(err)
		}
		sharedChromium = ctx
		closers = append(closers, func() {
			_ = chromedp.Cancel(ctx)
			stop()
		})
	}
	return sharedChromium
}

type chromiumTab struct{ ctx context.Context }

func chromium(t testing.TB, allowed func(url string) bool) tab {
	t.Helper()
	opened, closeTab := chromedp.NewContext(startChromium(t))
	ctx, cancel := context.WithTimeout(opened, 3*time.Minute)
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
	return chromiumTab{ctx}
}

func (c chromiumTab) navigate(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromiumTab) reload() error { return chromedp.Do(c.ctx, chromedp.Reload()) }

func (c chromiumTab) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromiumTab) evaluate(script string) ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[[]byte](script, chromedp.EvalAwaitPromise))
}

func (c chromiumTab) press(key rune, held modifier) error {
	events := kb.Encode(key)
	if len(events) == 3 {
		// A real key carries its character, so that a page which handles the key also stops the typing.
		events[0].Text = events[1].Text
		events = slices.Delete(events, 1, 2)
	}
	for _, event := range events {
		switch held {
		case shift:
			event.Modifiers |= int64(kb.ModifierShift)
		case control:
			event.Modifiers |= int64(kb.ModifierCtrl)
			event.Text = ""
		case none:
		}
		if _, err := chromedp.Call(c.ctx, input.DispatchKeyEvent, *event); err != nil {
			return err
		}
	}
	return nil
}

func (c chromiumTab) hover(at point) error {
	return chromedp.Do(c.ctx, chromedp.MouseEvent("mouseMoved", at.X, at.Y))
}

func (c chromiumTab) drag(from, to point) error {
	held := func(kind input.DispatchMouseEventType, at point) chromedp.Action[chromedp.Void] {
		return chromedp.MouseEvent(kind, at.X, at.Y, chromedp.ButtonLeft, chromedp.ClickCount(1))
	}
	if from == to {
		return chromedp.Do(c.ctx, chromedp.MouseClickXY(to.X, to.Y))
	}
	return chromedp.Do(c.ctx, held("mousePressed", from), held("mouseMoved", from.halfwayTo(to)), held("mouseMoved", to), held("mouseReleased", to))
}

func (c chromiumTab) screenshot() ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.CaptureScreenshot())
}
