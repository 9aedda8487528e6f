// Package html writes a profile as one page that needs no network.
package html

import (
	"bufio"
	"embed"
	"io"
	"strings"

	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

//go:embed page/*.html page/*.css page/*.js
var page embed.FS

var escapeText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Write writes the page. In page/index.html, "{{NAME}}" stands for the title, the data, that of
// the base, or another file of that folder.
func Write(w io.Writer, p *profile.Profile, filter stack.Filter) error {
	index, err := page.ReadFile("page/index.html")
	if err != nil {
		return err
	}
	// The writer keeps the first error for Flush.
	out := bufio.NewWriterSize(w, 64<<10)
	for rest := string(index); rest != ""; {
		var text, name string
		text, rest, _ = strings.Cut(rest, "{{")
		name, rest, _ = strings.Cut(rest, "}}")
		_, _ = out.WriteString(text)
		switch name {
		case "":
		case "title":
			_, err = escapeText.WriteString(out, title(p))
		case "data":
			err = writeData(out, p, filter)
		case "base":
			if p.Base != nil {
				err = writeData(out, p.Base, filter)
			}
		default:
			err = copyFile(out, "page/"+name)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func title(p *profile.Profile) string {
	if p.Title == "" {
		return "Profile"
	}
	return terminal.Text(p.Title)
}

// copyFile joins the script's modules into one: a page that is one file cannot import any.
func copyFile(out *bufio.Writer, name string) error {
	content, err := page.ReadFile(name)
	for line := range strings.Lines(string(content)) {
		if !strings.HasPrefix(line, "import ") {
			_, _ = out.WriteString(strings.TrimPrefix(line, "export "))
		}
	}
	return err
}
