package interpreters_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/bench/usage"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// A sampler is a command that the target's is appended to. It writes folded stacks to "out.folded".
type sampler struct {
	name    string
	command []string
}

// A comparison is a language's programs. Gaps and chains take their seconds as a last argument.
type comparison struct {
	peers        []sampler
	gaps, chains []string
	work         []string
	graph        *callGraph
	// peerFrame matches a frame in a peer's output, with groups for its function, file and line.
	peerFrame *regexp.Regexp
}

func BenchmarkPython(b *testing.B) {
	python, spy := testprog.Need(b, debianPython), testprog.Tool(b, "py-spy/bin/py-spy")
	record := spy + " record --rate 999 --format raw --output out.folded --full-filenames "
	comparison{
		peers: []sampler{{"py-spy", strings.Fields(record + "--")}, {"py-spy-nonblocking", strings.Fields(record + "--nonblocking --")}},
		gaps:  []string{python, pythonFile("gaps.py")}, chains: []string{python, pythonFile("chains.py")}, work: testprog.PythonLibrary(python, 6),
		graph: readCallGraph(b, pythonFile("chains.py"), "<module>"), peerFrame: regexp.MustCompile(`^(?P<function>.*) \((?P<file>.*):(?P<line>\d+)\)$`),
	}.run(b)
}

func BenchmarkRuby(b *testing.B) {
	ruby, spy := testprog.Need(b, debianRuby), testprog.Tool(b, "rbspy/bin/rbspy")
	record := spy + " record --rate 999 --silent --format collapsed --file out.folded --raw-file out.raw.gz "
	comparison{
		peers: []sampler{{"rbspy", strings.Fields(record + "--")}, {"rbspy-nonblocking", strings.Fields(record + "--nonblocking --")}},
		gaps:  []string{ruby, rubyFile("gaps.rb")}, chains: []string{ruby, rubyFile("chains.rb")}, work: testprog.RDoc(ruby, 10),
		graph: readCallGraph(b, rubyFile("chains.rb"), "<main>"), peerFrame: regexp.MustCompile(`^(?P<function>.*) - (?P<file>.*):(?P<line>\d+)$`),
	}.run(b)
}

func BenchmarkPHP(b *testing.B) {
	php := testprog.Need(b, testprog.DebianPHP)
	comparison{
		gaps: []string{php, phpFile("gaps.php")}, chains: []string{php, phpFile("chains.php")}, work: testprog.PHPPages(php, 5000),
		graph: readCallGraph(b, phpFile("chains.php"), "{main}"),
	}.run(b)
}

func (c comparison) run(b *testing.B) {
	testprog.NeedRoot(b)
	ours := []string{testprog.Truestack(b), "record", "-o", "truestack.html", "-o", "truestack.pb.gz"}
	samplers := []sampler{{"truestack", slices.Concat(ours, []string{"--"})}, {"truestack-ptrace", slices.Concat(ours, []string{"--capture", "ptrace", "--"})}}
	for i, s := range append(samplers, c.peers...) {
		b.Run(s.name, func(b *testing.B) {
			b.Setenv("TRUESTACK_CACHE", b.TempDir())
			dir := b.TempDir()
			command := func(parts ...[]string) *exec.Cmd {
				args := slices.Concat(parts...)
				cmd := exec.Command(args[0], args[1:]...)
				cmd.Dir = dir
				return cmd
			}
			b.ReportMetric(0, "ns/op")
			var slowed []float64
			for range 3 {
				slowed = append(slowed, stolenShare(b, command(s.command, c.gaps, []string{"2"}))-stolenShare(b, command(c.gaps, []string{"2"})))
			}
			slices.Sort(slowed)
			b.ReportMetric(100*slowed[1], "%-slowed")

			cost := usage.Run(b, command(s.command, c.work))
			b.ReportMetric(cost.CPU.Seconds(), "own-s")
			b.ReportMetric(100*cost.CPU.Seconds()/cost.ChildCPU.Seconds(), "%-of-target")
			b.ReportMetric(cost.Megabytes(), "MB")

			testprog.Output(b, command(s.command, c.chains, []string{"10"}))
			g := c.graph.fresh()
			if i < len(samplers) {
				g.judgeSaved(b, saved{filepath.Join(dir, "truestack.pb.gz")})
			} else {
				g.judgePeer(testprog.ReadFolded(b, filepath.Join(dir, "out.folded")), c.peerFrame)
			}
			b.ReportMetric(100*float64(g.wrong.Total())/float64(g.samples), "%-impossible")
			b.ReportMetric(float64(g.samples), "samples")
		})
	}
}

func stolenShare(b *testing.B, cmd *exec.Cmd) float64 {
	out := testprog.Output(b, cmd)
	match := regexp.MustCompile(`stolen (\S+)`).FindStringSubmatch(out)
	if match == nil {
		b.Fatalf("the target says: %s", out)
	}
	share, _ := strconv.ParseFloat(match[1], 64)
	return share
}

// judgePeer asks only for the last part of each name, since peers do not qualify them.
func (g *callGraph) judgePeer(stacks testprog.Folded, frame *regexp.Regexp) {
	bare := func(name string) string { return name[strings.LastIndexAny(name, ".# ")+1:] }
	calls := map[call]bool{}
	for c := range g.calls {
		calls[call{bare(c.caller), c.line, bare(c.callee)}] = true
	}
	for folded, count := range stacks {
		var last *call
		for text := range strings.SplitSeq(folded, ";") {
			match := frame.FindStringSubmatch(text)
			if match == nil || match[frame.SubexpIndex("file")] != g.file {
				continue
			}
			function := bare(match[frame.SubexpIndex("function")])
			if last != nil && !calls[call{last.caller, last.line, function}] {
				g.wrong[folded] = count
			}
			line, _ := strconv.Atoi(match[frame.SubexpIndex("line")])
			last = &call{caller: function, line: line}
		}
		g.samples += count
	}
}
