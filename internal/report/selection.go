package report

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/profile"
)

// A Selection chooses samples. The zero Selection takes all.
type Selection struct {
	// Each is an ID, a name, or a pattern with * and ?. A sample must match one of each list that has any.
	Threads, Processes []string
	// Labels has the values or patterns for some keys. A sample must match one for each key.
	Labels map[string][]string
	Window
}

// apply drops the samples of other threads and labels.
func (s *Selection) apply(p *profile.Profile) error {
	if err := s.applyLabels(p); err != nil {
		return err
	}
	if len(s.Threads) == 0 && len(s.Processes) == 0 {
		return nil
	}
	chosen := make([]bool, len(p.Threads))
	for i, t := range p.Threads {
		chosen[i] = matchesAny(s.Threads, t.TID, t.Name) && matchesAny(s.Processes, t.PID, t.Process)
	}
	if !slices.Contains(chosen, true) {
		return fmt.Errorf("no sample matches --thread and --process; it has %s", listThreads(p.Threads))
	}
	p.KeepSamples(func(sample *profile.Sample) bool { return chosen[sample.Thread] })
	return nil
}

func matchesAny(patterns []string, id int, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		return Matches(pattern, name) || pattern == strconv.Itoa(id)
	})
}

var bracketsAsText = strings.NewReplacer(`[`, `\[`, `\`, `\\`)

// Matches reports whether a name equals a pattern, or fits it with * as any text and ? as any letter.
func Matches(pattern, name string) bool {
	// To path.Match a slash is special, and names such as "kworker/0:1" and "net/http.Get" have one.
	flat := func(s string) string { return strings.ReplaceAll(s, "/", "\x00") }
	matches, _ := path.Match(flat(pattern), flat(name))
	// Brackets may mean a choice of letters, but more often they are part of a name, as in "operator[]".
	matchesAsText, _ := path.Match(flat(bracketsAsText.Replace(pattern)), flat(name))
	return matches || matchesAsText || pattern == name
}

func listThreads(threads []profile.Thread) string {
	const shown = 8
	var list []string
	for _, t := range threads[:min(len(threads), shown)] {
		if t != (profile.Thread{}) {
			list = append(list, fmt.Sprintf("thread %d %q of process %d %q", t.TID, t.Name, t.PID, t.Process))
		}
	}
	switch {
	case len(list) == 0:
		return "no threads or processes"
	case len(threads) > shown:
		list = append(list, fmt.Sprintf("and %d more", len(threads)-shown))
	}
	return strings.Join(list, ", ")
}
