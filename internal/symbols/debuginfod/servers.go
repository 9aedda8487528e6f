package debuginfod

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
)

// A Server is one of those that DEBUGINFOD_URLS names.
type Server struct {
	URL string
	// Signed says that the user wants the IMA signatures of its files checked, which we cannot do.
	Signed bool
}

// parseServers reads a list as elfutils does. A word that starts with "ima:" sets the policy for the
// servers after it, and is skipped if it names none. With no scheme, a server speaks HTTP.
func parseServers(list string) (servers []Server) {
	signed := false
	for word := range strings.FieldsSeq(list) {
		switch {
		case word == "ima:enforcing":
			signed = true
		case word == "ima:ignore":
			signed = false
		case strings.HasPrefix(word, "ima:"):
		case strings.Contains(word, "://") || strings.HasPrefix(word, "file:/"):
			servers = append(servers, Server{word, signed})
		default:
			servers = append(servers, Server{"http://" + word, signed})
		}
	}
	return servers
}

func (s Server) redacted() string {
	u, err := url.Parse(s.URL)
	if err != nil {
		return "a server with a malformed URL"
	}
	return u.Redacted()
}

// warned holds the servers whose signatures the user knows to be unchecked.
var warned sync.Map

// warnIfSigned goes with using a file all the same, as an elfutils that was built without IMA does.
func (c *Client) warnIfSigned(servers ...Server) {
	for _, server := range servers {
		if !server.Signed {
			continue
		}
		if _, known := warned.LoadOrStore(server.URL, true); !known {
			c.Warn(fmt.Errorf("DEBUGINFOD_URLS says ima:enforcing for %s, but truestack cannot check IMA signatures: it uses "+
				"debug files whose build ID matches, and runs nothing in them; leave the server out to do without", server.redacted()))
		}
	}
}
