package mapped

import (
	"os"
	"path"
	"path/filepath"
	"strings"
)

// PathIn returns our own path of the file that OpenIn would open, for those who keep files by their paths,
// and for systems whose kernel cannot keep links inside a root.
// It returns "" if the links lead nowhere.
func PathIn(root, name string) string {
	const maxLinks = 40 // as in Linux
	reached, left := "/", strings.Split(name, "/")
	for links := 0; len(left) > 0; {
		next := path.Join(reached, left[0])
		left = left[1:]
		target, err := os.Readlink(filepath.Join(root, next))
		if err != nil { // it is no link
			reached = next
			continue
		}
		links++
		if links > maxLinks {
			return ""
		}
		if path.IsAbs(target) {
			reached = "/"
		}
		left = append(strings.Split(target, "/"), left...)
	}
	return filepath.Join(root, reached)
}
