package debuginfod

import (
	"net/url"
	"strings"
	"testing"
)

// FuzzServers only reads lists, and asks no server.
func FuzzServers(f *testing.F) {
	f.Add("ima:enforcing https://user:secret@one.example/ ima:ignore\ttwo.example:8002 file:/srv ima:other")
	f.Fuzz(func(t *testing.T, list string) {
		for _, server := range parseServers(list) {
			if !strings.Contains(server.URL, ":/") || server.Signed && !strings.Contains(list, "ima:enforcing") {
				t.Errorf("%q gives %+v", list, server)
			}
			if shown, err := url.Parse(server.redacted()); err == nil {
				if password, isSet := shown.User.Password(); isSet && password != "xxxxx" {
					t.Errorf("%q shows its password", server.URL)
				}
			}
		}
	})
}
