//go:build linux

package agent

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/profile"
)

func TestQueueGivesUpOnlyOnAFileThatOthersPass(t *testing.T) {
	for _, outage := range []bool{false, true} {
		q, start := queue{troubles: map[string]trouble{}}, time.Now()
		files := []file{{path: "unwelcome"}}
		var givenUpAfter time.Duration
		for elapsed := time.Duration(0); elapsed < time.Hour && givenUpAfter == 0; elapsed += time.Second {
			if len(files) == 1 {
				files = append(files, file{path: "welcome"})
			}
			i := q.next(files, start.Add(elapsed))
			if i == 1 && !outage {
				q.noteAccepted()
				files = files[:1]
			} else if trouble, _ := q.noteFailure(files[i].path, start.Add(elapsed)); trouble.strikes >= maxStrikes {
				givenUpAfter = elapsed
			}
		}
		if want := map[bool]time.Duration{false: 11 * time.Minute}[outage]; givenUpAfter.Truncate(time.Minute) != want {
			t.Errorf("in an outage (%v) it gave up after %v, want %v", outage, givenUpAfter, want)
		}
	}
}

func TestEachKindOfWarningIsLoggedOnceAnHour(t *testing.T) {
	var text strings.Builder
	a, start := agent{warnings: warningLog{log: slog.New(slog.NewTextHandler(&text, nil))}}, time.Now()
	for minute := range 61 {
		p := &profile.Profile{Start: start.Add(time.Duration(minute) * time.Minute)}
		p.Warn(fmt.Sprintf("%v of CPU time (%d%%) was not sampled", time.Duration(minute+1)*70*time.Millisecond, minute))
		if minute == 30 {
			p.Warn("mappings were lost")
		}
		a.deliver(p)
	}
	if log := text.String(); strings.Count(log, "not sampled") != 2 || strings.Count(log, "were lost") != 1 || !strings.Contains(log, "unlogged=59") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestOldRefusedProfileGetsAHint(t *testing.T) {
	var text strings.Builder
	var c counts
	c.drop(slog.New(slog.NewTextHandler(&text, nil)), droppedRefused, time.Now().Add(-2*time.Hour))
	if log := text.String(); !strings.Contains(log, "age=2h0m") || !strings.Contains(log, "reject-older-than") {
		t.Errorf("the log is:\n%s", log)
	}
}

// FuzzSpoolFile wants the parts of any file to be its start, and each to be whole.
func FuzzSpoolFile(f *testing.F) {
	file := joinParts([][]byte{[]byte("a request"), bytes.Repeat([]byte("another"), 100)})
	f.Add(file)
	f.Add(file[:len(file)-3])
	f.Fuzz(func(t *testing.T, file []byte) {
		parts, damage := splitParts(file)
		kept := bytes.Join(parts, nil)
		if !bytes.HasPrefix(file, kept) || damage == nil && len(kept) != len(file) {
			t.Fatalf("%d of %d bytes are kept, with the damage %v", len(kept), len(file), damage)
		}
		for _, part := range parts {
			if again, damage := splitParts(part); len(again) != 1 || damage != nil {
				t.Errorf("a part has %d parts, and the damage %v", len(again), damage)
			}
		}
	})
}
