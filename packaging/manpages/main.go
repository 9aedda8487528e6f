// Manpages writes truestack's manual pages and shell completions below a folder, as below /usr/share.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/truestack-dev/truestack/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages FOLDER")
	}
	in := func(folder, name string) string {
		if err := os.MkdirAll(filepath.Join(os.Args[1], folder), 0o755); err != nil {
			log.Fatal(err)
		}
		return filepath.Join(os.Args[1], folder, name)
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "truestack"}, in("man/man1", "")),
		root.GenBashCompletionFileV2(in("bash-completion/completions", "truestack"), true),
		root.GenZshCompletionFile(in("zsh/vendor-completions", "_truestack")),
		root.GenFishCompletionFile(in("fish/vendor_completions.d", "truestack.fish"), true),
	); err != nil {
		log.Fatal(err)
	}
}
