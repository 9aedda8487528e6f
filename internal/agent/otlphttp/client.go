// Package otlphttp sends profiles to an OTLP endpoint, as the standard variables configure it.
package otlphttp

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	collector "go.opentelemetry.io/proto/slim/otlp/collector/profiles/v1development"
	"google.golang.org/protobuf/proto"
)

const (
	maxResponse = 4 << 20
	maxMessage  = 512
)

// A Client pushes to one endpoint. Nothing that it returns holds a secret.
type Client struct {
	url     *url.URL
	header  http.Header
	http    *http.Client
	secrets []string
	// credentials are all that a store could tell a tenant by, apart from the endpoint itself.
	credentials []string
}

// String returns the endpoint without its credentials and query.
func (c *Client) String() string {
	return (&url.URL{Scheme: c.url.Scheme, Host: c.url.Host, Path: c.url.Path}).String()
}

// HasCredentials reports whether requests say who sends them: by a header, the URL or a certificate.
func (c *Client) HasCredentials() bool { return len(c.credentials) > 0 }

// Owner returns a digest of the endpoint and of a tenant's name or, if that is empty, of the credentials.
func (c *Client) Owner(tenant string) (uint64, error) {
	identity := slices.Sorted(slices.Values(c.credentials))
	if tenant != "" {
		identity = []string{"tenant " + tenant}
	}
	// It shows in the log and in names of files, where it must not help to guess a password.
	const rounds = 20_000
	digest, err := pbkdf2.Key(sha256.New, fmt.Sprintf("%q", identity), []byte(c.String()), rounds, 16)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(digest), nil
}

// A Receipt is the answer to an accepted request. What it rejects must not be sent again.
type Receipt struct {
	Rejected int64 // profiles
	Message  string
}

// A RetryError is a failure after which the protocol allows the same request again.
type RetryError struct {
	Cause error
	After time.Duration // what the server asked for, or 0
}

func (e *RetryError) Error() string { return e.Cause.Error() }

// Push sends one request, which is given compressed with gzip.
func (c *Client) Push(ctx context.Context, body []byte) (Receipt, error) {
	if c.header.Get("Content-Encoding") == "" {
		plain, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(plain)
		}
		if err != nil {
			return Receipt{}, fmt.Errorf("the profile is damaged: %w", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url.String(), bytes.NewReader(body))
	if err != nil {
		return Receipt{}, errors.New(c.redact(err.Error()))
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // it spells out the whole URL
		return Receipt{}, &RetryError{Cause: errors.New(c.redact(failure.Err.Error()))}
	}
	defer response.Body.Close()
	// The status says what became of the request, even if the rest of the answer is lost.
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxResponse))
	if response.StatusCode/100 == 2 {
		var accepted collector.ExportProfilesServiceResponse
		_ = proto.Unmarshal(answer, &accepted)
		return Receipt{accepted.GetPartialSuccess().GetRejectedProfiles(), c.redact(accepted.GetPartialSuccess().GetErrorMessage())}, nil
	}
	err = fmt.Errorf("status %d %s%s", response.StatusCode, http.StatusText(response.StatusCode), c.explanation(answer))
	retryable := []int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	if slices.Contains(retryable, response.StatusCode) {
		return Receipt{}, &RetryError{Cause: err, After: retryAfter(response.Header.Get("Retry-After"))}
	}
	return Receipt{}, err
}

func (c *Client) explanation(answer []byte) string {
	// A google.rpc.Status starts with a number and a message too. A proxy answers in plain text.
	var status collector.ExportProfilesPartialSuccess
	if proto.Unmarshal(answer, &status) == nil && status.GetErrorMessage() != "" {
		answer = []byte(status.GetErrorMessage())
	}
	if text := c.redact(strings.TrimSpace(string(answer))); text != "" {
		return ": " + text
	}
	return ""
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

func (c *Client) addSecrets(secrets ...string) {
	const shortest = 4 // anything less would match inside ordinary words
	for _, secret := range secrets {
		if len(secret) >= shortest {
			c.secrets = append(c.secrets, secret, url.QueryEscape(secret))
		}
	}
}

// redact takes out the secrets that a server may have echoed, and bounds what it can put in the log.
func (c *Client) redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	return text[:min(len(text), maxMessage)]
}
