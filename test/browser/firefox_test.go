package browser_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/truestack-dev/truestack/internal/testprog"
)

type object = map[string]any

// A bidi is a session of WebDriver BiDi, the protocol that drives Firefox. One test uses it at a time.
type bidi struct {
	socket  *websocket.Conn
	lastID  int
	onEvent func(method string, params json.RawMessage)
}

var sharedFirefox *bidi

const preferences = `user_pref("network.dns.disabled", true);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("general.smoothScroll", false);
`

func startFirefox(t testing.TB) *bidi {
	t.Helper()
	if sharedFirefox != nil {
		return sharedFirefox
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	program := testprog.Need(t, "firefox-esr")
	home, err := os.MkdirTemp("", "truestack-firefox-")
	check(err)
	check(os.WriteFile(filepath.Join(home, "user.js"), []byte(preferences), 0o600))
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0", "about:blank")
	cmd.Env = append(os.Environ(), "HOME="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	log, err := cmd.StderrPipe()
	check(err)
	check(cmd.Start())
	stop := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	closers = append(closers, func() {
		stop()
		_ = cmd.Wait()
		_ = os.RemoveAll(home)
	})
	defer time.AfterFunc(2*time.Minute, stop).Stop()
	var address string
	for lines := bufio.NewScanner(log); address == "" && lines.Scan(); {
		_, address, _ = strings.Cut(lines.Text(), "WebDriver BiDi listening on ")
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	socket, _, err := websocket.Dial(context.Background(), address+"/session", nil)
	check(err)
	socket.SetReadLimit(-1)
	b := &bidi{socket: socket}
	check(b.call("session.new", object{"capabilities": object{}}, nil))
	check(b.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	sharedFirefox = b
	return b
}

func (b *bidi) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	b.lastID++
	err := wsjson.Write(ctx, b.socket, object{"id": b.lastID, "method": method, "params": params})
	for err == nil {
		var reply struct {
			Type, Method, Message string
			Params, Result        json.RawMessage
		}
		err = wsjson.Read(ctx, b.socket, &reply)
		switch {
		case reply.Type == "event" && b.onEvent != nil:
			b.onEvent(reply.Method, reply.Params)
		case reply.Type == "error":
			return fmt.Errorf("%s: %s", method, reply.Message)
		case reply.Type == "success" && result == nil:
			return nil
		case reply.Type == "success":
			return json.Unmarshal(reply.Result, result)
		}
	}
	return err
}

type firefoxTab struct {
	*bidi
	id string
}

// firefox watches for no requests: the page's security policy would make one an error.
func firefox(t testing.TB, _ func(string) bool) tab {
	t.Helper()
	b := startFirefox(t)
	var created struct{ Context string }
	if err := b.call("browsingContext.create", object{"type": "tab"}, &created); err != nil {
		t.Fatal(err)
	}
	b.onEvent = func(_ string, params json.RawMessage) {
		var entry struct{ Level, Text string }
		if json.Unmarshal(params, &entry) == nil && entry.Level == "error" {
			t.Errorf("the page threw: %s", entry.Text)
		}
	}
	t.Cleanup(func() {
		_ = b.call("browsingContext.close", object{"context": created.Context}, nil)
		b.onEvent = nil
	})
	return firefoxTab{b, created.Context}
}

func (f firefoxTab) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.id, "url": url, "wait": "complete"}, nil)
}

func (f firefoxTab) reload() error {
	return f.call("browsingContext.reload", object{"context": f.id, "wait": "complete"}, nil)
}

func (f firefoxTab) resize(width, height int) error {
	return f.call("browsingContext.setViewport", object{"context": f.id, "viewport": object{"width": width, "height": height}}, nil)
}

func (f firefoxTab) evaluate(script string) ([]byte, error) {
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	wrapped := fmt.Sprintf("Promise.resolve(%s).then((value) => JSON.stringify(value ?? null))", script)
	err := f.call("script.evaluate", object{"expression": wrapped, "target": object{"context": f.id}, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		return nil, errors.New(reply.ExceptionDetails.Text)
	}
	return []byte(reply.Result.Value), err
}

var webDriverKeys = map[string]string{
	kb.Backspace: "\ue003", kb.Tab: "\ue004", kb.Enter: "\ue006", kb.Escape: "\ue00c", kb.End: "\ue010", kb.Home: "\ue011",
	kb.ArrowLeft: "\ue012", kb.ArrowUp: "\ue013", kb.ArrowRight: "\ue014", kb.ArrowDown: "\ue015",
}

func (f firefoxTab) perform(device string, actions ...object) error {
	return f.call("input.performActions", object{"context": f.id, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f firefoxTab) press(key rune, held modifier) error {
	value := string(key)
	if special, isSpecial := webDriverKeys[value]; isSpecial {
		value = special
	}
	down, up := object{"type": "keyDown", "value": value}, object{"type": "keyUp", "value": value}
	if held == none {
		return f.perform("key", down, up)
	}
	other := map[modifier]string{shift: "\ue008", control: "\ue009"}[held]
	return f.perform("key", object{"type": "keyDown", "value": other}, down, up, object{"type": "keyUp", "value": other})
}

func moveTo(at point) object {
	return object{"type": "pointerMove", "x": math.Round(at.X), "y": math.Round(at.Y)}
}

// hover comes from beside the point, since Firefox does not move a pointer to where it is.
func (f firefoxTab) hover(at point) error {
	return f.perform("pointer", moveTo(point{at.X - 1, at.Y}), moveTo(at))
}

func (f firefoxTab) drag(from, to point) error {
	return f.perform("pointer", moveTo(from), object{"type": "pointerDown", "button": 0}, moveTo(from.halfwayTo(to)), moveTo(to), object{"type": "pointerUp", "button": 0})
}

func (f firefoxTab) screenshot() ([]byte, error) {
	var picture struct{ Data []byte }
	err := f.call("browsingContext.captureScreenshot", object{"context": f.id}, &picture)
	return picture.Data, err
}
