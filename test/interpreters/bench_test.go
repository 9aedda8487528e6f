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
	// work takes a size. Peers get 1, since some slow it tenfold.
	work  func(size int) []string
	size  int
	graph *callGraph
	// peerFrame matches a frame in a peer's output, with groups for its function, file and line.
	peerFrame *regexp.Regexp
}

func BenchmarkPython(b *testing.B) {
	python, spy := testprog.Need(b, debianPython), testprog.Tool(b, "py-spy/bin/py-spy")
	record := spy + " record --rate 999 --format raw --output out.folded --full-filenames "
	comparison{
		peers: []sampler{{"py-spy", strings.Fields(record + "--")}, {"py-spy-nonblocking", strings.Fields(record + "--nonblocking --")}},
		gaps:  []string{python, pythonFile("gaps.py")}, chains: []string{python, pythonFile("chains.py")},
		work: func(size int) []string { return testprog.PythonLibrary(python, size) }, size: 6,
		graph: readCallGraph(b, pythonFile("chains.py"), "<module>"), peerFrame: regexp.MustCompile(`^(?P<function>.*) \((?P<file>.*):(?P<line>\d+)\)$`),
	}.run(b)
}

func BenchmarkRuby(b *testing.B) {
	ruby, spy := testprog.Need(b, debianRuby), testprog.Tool(b, "rbspy/bin/rbspy")
	record := spy + " record --rate 999 --silent --format collapsed --file out.folded --raw-file out.raw.gz "
	comparison{
		peers: []sampler{{"rbspy", strings.Fields(record + "--")}, {"rbspy-nonblocking", strings.Fields(record + "--nonblocking --")}},
		gaps:  []string{ruby, rubyFile("gaps.rb")}, chains: []string{ruby, rubyFile("chains.rb")},
		work: func(size int) []string { return testprog.RDoc(ruby, size) }, size: 10,
		graph: readCallGraph(b, rubyFile("chains.rb"), "<main>"), peerFrame: regexp.MustCompile(`^(?P<function>.*) - (?P<file>.*):(?P<line>\d+)$`),
	}.run(b)
}

func BenchmarkPHP(b *testing.B) {
	php := testprog.Need(b, testprog.DebianPHP)
	comparison{
		gaps: []string{php, phpFile("gaps.php")}, chains: []string{php, phpFile("chains.php")},
		work: func(size int) []string { return testprog.PHPPages(php, size) }, size: 5000,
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
			isPeer := i >= len(samplers)
			b.ReportMetric(0, "ns/op")
			var slowed []float64
			for range 3 {
				slowed = append(slowed, stolenShare(b, dir, s.command, c.gaps)-stolenShare(b, dir, nil, c.gaps))
			}
			slices.Sort(slowed)
			b.ReportMetric(100*slowed[1], "%-slowed")

			work := c.work(c.size)
			if isPeer {
				work = c.work(1)
			}
			cost, _ := measure(b, dir, s.command, work)
			b.ReportMetric(cost.CPU.Seconds(), "own-s")
			b.ReportMetric(100*cost.CPU.Seconds()/cost.ChildCPU.Seconds(), "%-of-target")
			b.ReportMetric(cost.Megabytes(), "MB")

			measure(b, dir, s.command, c.chains, []string{"10"})
			g := c.graph.fresh()
			pairs := 0
			if isPeer {
				pairs = g.judgePeer(testprog.ReadFolded(b, filepath.Join(dir, "out.folded")), c.peerFrame)
			} else {
				g.judgeSaved(b, saved{filepath.Join(dir, "truestack.pb.gz")})
				pairs = g.wrong.Total() // at most
			}
			b.ReportMetric(100*float64(pairs)/float64(g.samples), "%-impossible-pair")
			b.ReportMetric(100*float64(g.wrong.Total())/float64(g.samples), "%-or-wrong-line")
			b.ReportMetric(float64(g.samples), "samples")
		})
	}
}

func measure(b *testing.B, dir string, parts ...[]string) (cost usage.Usage, printed string) {
	args := slices.Concat(parts...)
	var out strings.Builder
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Stdout = &out
	cost, err := usage.Try(b, cmd)
	// py-spy sometimes waits twice for its child, after it has written its output.
	if err != nil && !strings.Contains(cost.Stderr, "No child process") {
		b.Fatalf("%v: %v\n%s", args, err, cost.Stderr)
	}
	return cost, out.String()
}

func stolenShare(b *testing.B, dir string, sampler, gaps []string) float64 {
	_, out := measure(b, dir, sampler, gaps, []string{"2"})
	match := regexp.MustCompile(`stolen (\S+)`).FindStringSubmatch(out)
	if match == nil {
		b.Fatalf("the target says: %s", out)
	}
	share, _ := strconv.ParseFloat(match[1], 64)
	return share
}

// judgePeer asks only for the last part of each name, since peers do not qualify them.
// It returns how many stacks have a pair that cannot happen at any line.
func (g *callGraph) judgePeer(stacks testprog.Folded, frame *regexp.Regexp) (impossible int) {
	bare := func(name string) string { return name[strings.LastIndexAny(name, ".# ")+1:] }
	calls, pairs := map[call]bool{}, map[[2]string]bool{}
	for c := range g.calls {
		calls[call{bare(c.caller), c.line, bare(c.callee)}] = true
		pairs[[2]string{bare(c.caller), bare(c.callee)}] = true
	}
	for folded, count := range stacks {
		var last *call
		isPossible := true
		for text := range strings.SplitSeq(folded, ";") {
			match := frame.FindStringSubmatch(text)
			if match == nil || match[frame.SubexpIndex("file")] != g.file {
				continue
			}
			function := bare(match[frame.SubexpIndex("function")])
			if last != nil && !calls[call{last.caller, last.line, function}] {
				g.wrong[folded] = count
				isPossible = isPossible && pairs[[2]string{last.caller, function}]
			}
			line, _ := strconv.Atoi(match[frame.SubexpIndex("line")])
			last = &call{caller: function, line: line}
		}
		g.samples += count
		if !isPossible {
			impossible += count
		}
	}
	return impossible
}
