package interpreters_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestChainsNeverCrossWhenSeveralCoresWalk(t *testing.T) {
	for name, language := range map[string]struct{ program, file, root, function string }{
		"python": {"/usr/bin/python3", pythonFile("chains.py"), "<module>", "inner_items"},
		"ruby":   {"/usr/bin/ruby", rubyFile("chains.rb"), "<main>", "Object#twice"},
		"php":    {testprog.DebianPHP, phpFile("chains.php"), "{main}", "middle_items"},
	} {
		t.Run(name, func(t *testing.T) {
			g := readCallGraph(t, language.file, language.root)
			for _, path := range testprog.RecordCrowd(t, testprog.Scaled(20_000, 200_000), []string{testprog.Need(t, language.program), g.file, "600"}) {
				g.judgeSaved(t, saved{path})
			}
			g.report(t, 0.01, language.function)
		})
	}
}
