//go:build linux

package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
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

// A pusher empties the spool, oldest first. A file is deleted only once the store has answered for good.
type pusher struct {
	client *otlphttp.Client
	spool  *folder
	log    *slog.Logger
	counts *counts

	spooled chan struct{}
	// unspooled holds a profile that the disk had no room for.
	unspooled chan []byte
	held      []byte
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
		retry := p.drain(ctx)
		wait, spooled := maxBackoff, p.spooled // another agent may leave files behind
		if retry == nil {
			backoff = firstBackoff
		} else {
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
	if retry := p.drain(ctx); retry != nil {
		files, _ := p.spool.list()
		p.log.Warn("profiles stay in the spool for the next start", "count", len(files), "spool", p.spool.path, "error", retry)
	}
	if unsent := len(p.unspooled) + min(len(p.held), 1); unsent > 0 {
		p.counts.drop(p.log, droppedUnwritten, unsent)
	}
}

// drain stops at the first failure that is worth another try.
func (p *pusher) drain(ctx context.Context) *otlphttp.RetryError {
	files, _ := p.spool.list()
	for _, file := range files {
		if retry := p.pushFile(ctx, filepath.Join(p.spool.path, file.Name())); retry != nil {
			return retry
		}
	}
	for p.held != nil || len(p.unspooled) > 0 {
		if p.held == nil {
			p.held = <-p.unspooled
		}
		if retry := p.push(ctx, p.held); retry != nil {
			return retry
		}
		p.held = nil
	}
	return nil
}

func (p *pusher) pushFile(ctx context.Context, path string) *otlphttp.RetryError {
	file, err := os.Open(path)
	if err != nil {
		return nil // it has made room for a newer one, or another agent has sent it
	}
	defer file.Close()
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil // another agent is sending it
	}
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(file, p.spool.limit))
	if err != nil {
		return &otlphttp.RetryError{Cause: err}
	}
	retry := p.push(ctx, body)
	if retry == nil {
		_ = os.Remove(path) // it may have made room meanwhile
	}
	return retry
}

func (p *pusher) push(ctx context.Context, body []byte) *otlphttp.RetryError {
	receipt, err := p.client.Push(ctx, body)
	if err != nil {
		p.counts.pushFailures.Add(1)
		retry, ok := errors.AsType[*otlphttp.RetryError](err)
		if !ok {
			p.counts.drop(p.log.With("error", err), droppedRefused, 1)
		}
		return retry
	}
	p.counts.delivered.Add(1)
	if receipt != (otlphttp.Receipt{}) {
		p.counts.rejected.Add(uint64(max(receipt.Rejected, 0)))
		p.log.Warn("the store accepted an interval only in part, or with a warning", "rejected_profiles", receipt.Rejected, "message", receipt.Message)
	}
	return nil
}
