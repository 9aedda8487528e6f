package otlphttp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	profilesPath   = "/v1development/profiles"
	defaultTimeout = 10 * time.Second
	prefix         = "OTEL_EXPORTER_OTLP_"
)

// ErrNoEndpoint reports that neither the caller nor the environment names a store.
var ErrNoEndpoint = errors.New("no endpoint is set")

// setting returns a standard variable and its name. The one for profiles comes before the general one.
func setting(suffix string) (value, name string) {
	for _, name = range []string{prefix + "PROFILES_" + suffix, prefix + suffix} {
		value = strings.TrimSpace(os.Getenv(name))
		if value != "" {
			break
		}
	}
	return value, name
}

// ParsePairs reads a list such as "a=1,b=two%20words". Its error does not repeat the text, which may
// hold a secret.
func ParsePairs(list string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, pair := range strings.Split(list, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, encoded, ok := strings.Cut(pair, "=")
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		key = strings.TrimSpace(key)
		if !ok || key == "" || err != nil {
			return nil, fmt.Errorf("item %d is not KEY=VALUE with a percent-encoded value", i+1)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// New returns a client for the endpoint, or for that of the environment if it is empty.
func New(endpoint, userAgent string) (*Client, error) {
	c := &Client{header: http.Header{"User-Agent": {userAgent}, "Content-Type": {"application/x-protobuf"}}}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	c.http = &http.Client{
		Transport: transport, Timeout: defaultTimeout,
		// A redirect would carry the secrets to a host that the user never named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	err := c.setEndpoint(endpoint)
	if err == nil {
		err = cmp.Or(c.setHeaders(), c.setEncoding(), c.setTimeout())
	}
	if err == nil {
		transport.TLSClientConfig, err = c.tlsConfig()
	}
	return c, err
}

func (c *Client) setEndpoint(endpoint string) (err error) {
	name := "--push"
	if endpoint == "" {
		endpoint, name = setting("ENDPOINT")
		if endpoint == "" {
			return ErrNoEndpoint
		}
	}
	c.url, err = url.Parse(endpoint)
	if err != nil || c.url.Host == "" || c.url.Scheme != "http" && c.url.Scheme != "https" {
		return fmt.Errorf("%s must be a URL that starts with http:// or https://", name)
	}
	isBase := name == prefix+"ENDPOINT" || name == "--push" && strings.Trim(c.url.Path, "/") == ""
	if isBase {
		c.url.Path = strings.TrimSuffix(c.url.Path, "/") + profilesPath
	}
	if user := c.url.User; user != nil {
		password, _ := user.Password()
		c.credentials = append(c.credentials, "user "+user.String())
		c.addSecrets(base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)), cmp.Or(password, user.Username()))
	}
	if c.url.RawQuery != "" {
		c.credentials = append(c.credentials, "query "+c.url.RawQuery)
	}
	for _, values := range c.url.Query() {
		c.addSecrets(values...)
	}
	return nil
}

func (c *Client) setHeaders() error {
	list, name := setting("HEADERS")
	headers, err := ParsePairs(list)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for key, value := range headers {
		if strings.ContainsAny(key, " :\t\r\n") || strings.ContainsAny(value, "\r\n\x00") {
			return fmt.Errorf("%s: a header holds a character that HTTP does not allow", name)
		}
		c.header.Set(key, value)
		c.credentials = append(c.credentials, "header "+strings.ToLower(key)+" "+value)
		c.addSecrets(strings.Fields(value)...)
	}
	return nil
}

func (c *Client) setEncoding() error {
	if protocol, name := setting("PROTOCOL"); protocol != "" && !strings.EqualFold(protocol, "http/protobuf") {
		return fmt.Errorf("%s is %s, but only http/protobuf is spoken; set %sPROFILES_PROTOCOL to that, and use the store's HTTP port", name, protocol, prefix)
	}
	switch compression, name := setting("COMPRESSION"); strings.ToLower(compression) {
	case "", "gzip":
		c.header.Set("Content-Encoding", "gzip")
	case "none":
	default:
		return fmt.Errorf("%s must be gzip or none", name)
	}
	return nil
}

func (c *Client) setTimeout() error {
	if text, name := setting("TIMEOUT"); text != "" {
		milliseconds, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return fmt.Errorf("%s must be a number of milliseconds", name)
		}
		c.http.Timeout = time.Duration(milliseconds) * time.Millisecond
	}
	return nil
}

func (c *Client) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{}
	if path, name := setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s: %s holds no PEM certificate", name, path)
		}
	}
	certificate, certificateName := setting("CLIENT_CERTIFICATE")
	key, keyName := setting("CLIENT_KEY")
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s: %w", certificateName, keyName, err)
		}
		config.Certificates = []tls.Certificate{pair}
		c.credentials = append(c.credentials, "certificate "+string(pair.Certificate[0]))
	}
	return config, nil
}
