//go:build linux

package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/truestack-dev/truestack/internal/agent/otlphttp"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A server's Retry-After is obeyed up to this, so that one wrong answer cannot silence a host for good.
	maxRetryAfter = time.Hour
	flushTime     = 10 * time.Second
)

// A pusher empties the spool. A file is deleted only once the store has answered for good.
type pusher struct {
	client *otlphttp.Client
	spool  *folder
	log    *slog.Logger
	counts *counts
	queue  queue

	spooled chan struct{}
	// unspooled holds a profile that the disk had no room for.
	unspooled chan *interval
	held      *interval
}

// An interval is what remains to be sent of one profile.
type interval struct {
	start time.Time
	parts [][]byte
	// spoiled says that a part has been lost, and the interval counted as dropped.
	spoiled bool
}

// run pushes until ending is closed, and then for as long as the store accepts, within flushTime.
func (p *pusher) run(ending <-chan struct{}) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-ending
		time.AfterFunc(flushTime, cancel)
	}()
	for backoff, last := firstBackoff, false; !last; {
		accepted := p.queue.accepted
		retry := p.drain(ctx)
		if retry == nil || p.queue.accepted != accepted {
			backoff = firstBackoff
		}
		wait, spooled := maxBackoff, p.spooled // a file may be resting, or another agent may leave some behind
		if retry != nil {
			wait, spooled = min(max(retry.After, backoff/2+rand.N(backoff/2)), maxRetryAfter), nil
			backoff = min(2*backoff, maxBackoff)
			p.log.Warn("push failed; will retry", "error", retry, "in", wait.Round(time.Millisecond).String())
		}
		waited := time.After(wait)
		select {
		case <-spooled:
		case <-waited:
		case <-ending:
			last = true
			p.flush(ctx, retry, waited)
		}
	}
}

// flush makes one last try, unless the store has asked for more patience than there is time for.
func (p *pusher) flush(ctx context.Context, earlier *otlphttp.RetryError, waited <-chan time.Time) {
	if earlier != nil && earlier.After > 0 {
		select {
		case <-waited:
		case <-ctx.Done():
		}
	}
	log := p.log
	if retry := p.drain(ctx); retry != nil {
		log = log.With("error", retry)
	}
	if files := p.spool.own(); len(files) > 0 {
		log.Warn("profiles stay in the spool for the next start", "count", len(files), "spool", p.spool.path)
	}
	for p.hold() {
		p.counts.drop(p.log, droppedUnwritten, p.held.start)
		p.held = nil
	}
}

// hold reports whether a profile waits in memory, and if so makes it the held one.
func (p *pusher) hold() bool {
	if p.held == nil && len(p.unspooled) > 0 {
		p.held = <-p.unspooled
	}
	return p.held != nil
}

// drain stops at the first failure that is worth another try.
func (p *pusher) drain(ctx context.Context) *otlphttp.RetryError {
	files := p.spool.own()
	p.queue.keepOnly(files)
	for i := p.queue.next(files, time.Now()); i >= 0; i = p.queue.next(files, time.Now()) {
		if retry := p.pushFile(ctx, files[i]); retry != nil {
			p.noteFailure(files[i], retry)
			return retry
		}
		files = slices.Delete(files, i, i+1)
	}
	for p.hold() {
		if retry := p.push(ctx, p.held); retry != nil {
			// The next profile may be more welcome.
			if len(p.unspooled) > 0 {
				p.counts.drop(p.log.With("error", retry), droppedUnwritten, p.held.start)
				p.held = nil
			}
			return retry
		}
		p.held = nil
	}
	return nil
}

func (p *pusher) noteFailure(f file, cause error) {
	switch trouble, struck := p.queue.noteFailure(f.path, time.Now()); {
	case trouble.strikes >= maxStrikes:
		p.counts.drop(p.log.With("error", cause, "tries", trouble.failures), droppedRefused, f.start)
		_ = os.Remove(f.path) // it may have made room meanwhile
	case struck:
		p.log.Warn("the store takes other profiles but not this one, which is set aside", "start", f.start, "until", trouble.restsUntil)
	}
}

func (p *pusher) pushFile(ctx context.Context, f file) *otlphttp.RetryError {
	opened, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it has made room for a newer one, or another agent has sent it
	} else if err != nil {
		return &otlphttp.RetryError{Cause: err}
	}
	defer opened.Close()
	if !claim(opened) {
		return nil
	}
	data, err := io.ReadAll(opened)
	if err != nil {
		return &otlphttp.RetryError{Cause: err}
	}
	parts, damage := splitParts(data)
	pending := &interval{start: f.start, parts: slices.Clone(parts), spoiled: damage != nil || p.queue.troubles[f.path].spoiled}
	if damage != nil {
		p.counts.drop(p.log.With("error", damage, "file", f.path, "whole_parts", len(parts)), droppedDamaged, f.start)
	}
	retry := p.push(ctx, pending)
	if retry == nil {
		_ = os.Remove(f.path) // it may have made room meanwhile
		return nil
	}
	if len(pending.parts) < len(parts) || damage != nil {
		p.queue.noteProgress(f.path, pending.spoiled)
	}
	if rest := slices.Concat(pending.parts...); !bytes.Equal(rest, data) {
		_ = writeFile(f.path, rest) // if it fails, some parts are sent twice, with the same profile IDs
	}
	return retry
}

// claim reports whether a file is ours to send: another agent of the same owner may be at it, or done.
func claim(opened *os.File) bool {
	if errors.Is(unix.Flock(int(opened.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return false
	}
	ours, err := opened.Stat()
	current, currentErr := os.Stat(opened.Name())
	return err == nil && currentErr == nil && os.SameFile(ours, current)
}

// push takes from an interval the parts that the store answers for good. One to be retried goes last.
func (p *pusher) push(ctx context.Context, pending *interval) *otlphttp.RetryError {
	for len(pending.parts) > 0 {
		part := pending.parts[0]
		pending.parts = pending.parts[1:]
		receipt, err := p.client.Push(ctx, part)
		if err == nil {
			p.noteReceipt(pending.start, receipt)
			continue
		}
		p.counts.pushFailures.Add(1)
		if retry, ok := errors.AsType[*otlphttp.RetryError](err); ok {
			pending.parts = append(pending.parts, part)
			return retry
		}
		log := p.log.With("error", err, "bytes", len(part))
		if pending.spoiled {
			log.Error("another part of a dropped profile was refused", "start", pending.start)
		} else {
			p.counts.drop(log, droppedRefused, pending.start)
		}
		pending.spoiled = true
	}
	if !pending.spoiled {
		p.counts.delivered.Add(1)
	}
	return nil
}

func (p *pusher) noteReceipt(start time.Time, receipt otlphttp.Receipt) {
	p.queue.noteAccepted()
	if receipt != (otlphttp.Receipt{}) {
		p.counts.rejected.Add(uint64(max(receipt.Rejected, 0)))
		p.log.Warn("the store accepted an interval only in part, or with a warning", "start", start, "rejected_profiles", receipt.Rejected, "message", receipt.Message)
	}
}
