// Package debuginfod downloads debug files and sources from the servers that DEBUGINFOD_URLS names.
package debuginfod

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/truestack-dev/truestack/internal/symbols/cache"
)

// missLifetime is how long the servers are believed not to have a file.
const missLifetime = 10 * time.Minute

var downloads = cache.Folder{Name: "debuginfod", Limit: 8 << 30}

// unreachable holds the servers that have failed, with the time of the failure. A profile has dozens
// of files, and must not wait for a dead server once for each.
var unreachable sync.Map

// A Client downloads into the cache.
type Client struct {
	Servers  []Server
	Timeout  time.Duration // for a server that sends nothing
	MaxTime  time.Duration // for one download
	MaxSize  int64
	Headers  http.Header
	Progress io.Writer   // where to draw a progress bar, or nil
	Warn     func(error) // hears, once for each server, of a signature that was asked for and not checked
}

// FromEnvironment reads the variables that elfutils does. It returns nil if they name no server.
func FromEnvironment(warn func(error)) *Client {
	servers := parseServers(os.Getenv("DEBUGINFOD_URLS"))
	if len(servers) == 0 {
		return nil
	}
	c := &Client{
		Servers: servers,
		Warn:    warn,
		Timeout: time.Duration(limit("DEBUGINFOD_TIMEOUT", 30, math.MaxInt32)) * time.Second,
		MaxTime: time.Duration(limit("DEBUGINFOD_MAXTIME", 1800, math.MaxInt32)) * time.Second,
		MaxSize: limit("DEBUGINFOD_MAXSIZE", downloads.Limit, downloads.Limit),
		Headers: http.Header{"User-Agent": {"truestack"}},
	}
	headers, _ := os.ReadFile(os.Getenv("DEBUGINFOD_HEADERS_FILE"))
	for line := range strings.Lines(string(headers)) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			c.Headers.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return c
}

// limit reads a number from the environment, where zero means as much as possible.
func limit(variable string, usual, most int64) int64 {
	n, err := strconv.ParseInt(os.Getenv(variable), 10, 64)
	switch {
	case err != nil:
		return usual
	case n <= 0:
		return most
	}
	return min(n, most)
}

var errNotFound = errors.New("not found")

// Fetch returns the path of the debug file with a build ID, which is in hex. The path is "" if no
// server has the file. What the matches function refuses is not kept.
func (c *Client) Fetch(buildID string, matches func(path string) bool) (string, error) {
	return c.fetch(artifact{buildID: buildID, route: "debuginfo", key: buildID, suffix: ".debug", what: "debug file " + buildID}, matches)
}

// FetchSource is like Fetch, for a source file of that build, by its absolute path in the debug data.
func (c *Client) FetchSource(buildID, file string) (string, error) {
	file = path.Clean(file)
	wanted := artifact{
		buildID: buildID, route: "source" + (&url.URL{Path: file}).EscapedPath(),
		key: fmt.Sprintf("%s-%.16x", buildID, sha256.Sum256([]byte(file))), suffix: ".source", what: file,
	}
	return c.fetch(wanted, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

// An artifact is one of the files that a server has for a build.
type artifact struct {
	buildID, route string
	key, suffix    string // of its name in the cache
	what           string // for a person
}

func (c *Client) fetch(wanted artifact, matches func(path string) bool) (string, error) {
	name, missName := wanted.key+wanted.suffix, wanted.key+".miss"
	path := downloads.Path(name)
	if matches(path) {
		downloads.Touch(name)
		// Nothing says which server it came from.
		c.warnIfSigned(c.Servers...)
		return path, nil
	}
	// A miss holds only for the same servers. Their addresses can hold passwords, so it has a hash.
	asked := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, c.Servers)))
	if info, err := os.Stat(downloads.Path(missName)); err == nil && time.Since(info.ModTime()) < missLifetime {
		if recorded, _ := os.ReadFile(downloads.Path(missName)); string(recorded) == asked {
			return "", nil
		}
	}
	var failure error
	misses := 0
	for _, server := range c.Servers {
		if since, failed := unreachable.Load(server.URL); failed && time.Since(since.(time.Time)) < missLifetime {
			continue
		}
		err := c.download(server.URL, wanted, name)
		if err == nil && !matches(path) {
			_ = os.Remove(path)
			err = errors.New("it sent another file")
		}
		switch {
		case err == nil:
			c.warnIfSigned(server)
			return path, nil
		case errors.Is(err, errNotFound):
			misses++
		default:
			failure = fmt.Errorf("cannot download %s from %s: %w", wanted.what, server.redacted(), err)
		}
	}
	if misses == len(c.Servers) {
		_ = downloads.Write(missName, func(w io.Writer) error {
			_, err := io.WriteString(w, asked)
			return err
		})
	}
	return "", failure
}

func (c *Client) download(server string, wanted artifact, name string) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	giveUp := func(reason string, after time.Duration) *time.Timer {
		return time.AfterFunc(after, func() {
			unreachable.Store(server, time.Now())
			cancel(fmt.Errorf(reason, after))
		})
	}
	defer giveUp("it took over %v; raise DEBUGINFOD_MAXTIME", c.MaxTime).Stop()
	stall := giveUp("it sent nothing for %v; raise DEBUGINFOD_TIMEOUT", c.Timeout)
	defer stall.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(server, "/")+"/buildid/"+wanted.buildID+"/"+wanted.route, nil)
	if err != nil {
		return err
	}
	request.Header = c.Headers.Clone()
	var client http.Client
	if request.URL.Scheme == "file" {
		client.Transport = http.NewFileTransport(http.Dir("/"))
	}
	response, err := client.Do(request)
	if err != nil {
		unreachable.Store(server, time.Now())
		return cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
	}
	defer response.Body.Close()
	tooLarge := fmt.Errorf("it is over the limit of %d bytes; see DEBUGINFOD_MAXSIZE", c.MaxSize)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return errNotFound
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("it answered %s", response.Status)
	case response.ContentLength > c.MaxSize:
		return tooLarge
	}
	bar := c.newBar(response.ContentLength, wanted.buildID)
	defer bar.Close()
	return downloads.Write(name, func(w io.Writer) error {
		n, err := io.Copy(io.MultiWriter(w, bar, watchdog{stall, c.Timeout}), io.LimitReader(response.Body, c.MaxSize+1))
		if n > c.MaxSize {
			return tooLarge
		}
		return cmp.Or(context.Cause(ctx), err)
	})
}

func (c *Client) newBar(size int64, buildID string) *progressbar.ProgressBar {
	if size <= 0 {
		size = -1 // unknown
	}
	return progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(cmp.Or(c.Progress, io.Discard)),
		progressbar.OptionSetDescription(fmt.Sprintf("downloading debug file %.8s", buildID)),
		progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionClearOnFinish(),
	)
}

// A watchdog restarts a timer whenever bytes arrive.
type watchdog struct {
	timer   *time.Timer
	timeout time.Duration
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	return len(p), nil
}
