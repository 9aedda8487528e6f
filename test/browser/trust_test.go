package browser_test

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile/profiletest"
)

func TestForeignStacksAreNotCalledComplete(t *testing.T) {
	foreign := server()
	foreign.Unchecked = true
	p := open(t, foreign)
	p.expect("#trust", "90.0% not checked", "10.0% truncated")
	var green int
	p.eval(`document.querySelectorAll("#trust .exact").length`, &green)
	if text := p.text("header"); green > 0 || strings.Contains(text, "exact") {
		t.Errorf("the header has %d green parts, and says %q", green, text)
	}
	p.screenshot("unchecked")
}

func TestSharesOfEndsGoByWeight(t *testing.T) {
	waits := profiletest.Parse("main;read 999", "sleep 1 end=no-rule")
	waits.Event, waits.Samples[1].Value = "offcpu", waits.Samples[0].Value
	open(t, waits).expect("#trust", "50.0% exact", "50.0% truncated")
	picture := visit(t, "file://"+write(t, waits, "a.svg"), isLocal)
	var text string
	picture.eval(`document.documentElement.textContent`, &text)
	if !strings.Contains(text, "50.0% in complete stacks") {
		t.Errorf("the picture says %q", text)
	}
}

func TestWarningsAreShownAsText(t *testing.T) {
	recorded := server()
	recorded.Warnings = []string{strings.Repeat("some CPU time was not sampled, ", 8) + "so record as root", profiletest.HostileNames[0], profiletest.HostileNames[2]}
	p := open(t, recorded)
	p.expect("#warnings", recorded.Warnings...)
	p.screenshot("warnings")
	picture := visit(t, "file://"+write(t, recorded, "a.svg"), isLocal)
	picture.screenshot("warnings-svg")
	var drawn string
	picture.eval(`document.documentElement.textContent`, &drawn)
	if !strings.Contains(drawn, "so record as root") || !strings.Contains(drawn, profiletest.HostileNames[0]) {
		t.Errorf("the picture says %q", drawn)
	}
	if text := open(t, server()).text("#warnings"); text != "" {
		t.Errorf("a profile with no warnings has %q", text)
	}
}
