package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/labels"
	"github.com/truestack-dev/truestack/internal/profile"
)

func (s *Selection) applyLabels(p *profile.Profile) error {
	if len(s.Labels) == 0 {
		return nil
	}
	chosen := map[labels.Set]bool{}
	anyChosen := false
	for i := range p.Samples {
		set := p.Samples[i].Labels
		if _, isKnown := chosen[set]; !isKnown {
			chosen[set] = s.wants(maps.Collect(p.AllLabels(set).All()))
			anyChosen = anyChosen || chosen[set]
		}
	}
	if !anyChosen {
		return fmt.Errorf("no sample matches --label; it has %s", listLabels(p))
	}
	p.KeepSamples(func(sample *profile.Sample) bool { return chosen[sample.Labels] })
	return nil
}

func (s *Selection) wants(all map[string]string) bool {
	for key, patterns := range s.Labels {
		value, hasKey := all[key]
		if !hasKey || !slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, value) }) {
			return false
		}
	}
	return true
}

func listLabels(p *profile.Profile) string {
	const shown = 8
	distinct := map[string]bool{}
	for i := range p.Samples {
		for key, value := range p.AllLabels(p.Samples[i].Labels).All() {
			distinct[key+"="+value] = true
		}
	}
	list := slices.Sorted(maps.Keys(distinct))
	switch {
	case len(list) == 0:
		return "no labels"
	case len(list) > shown:
		list = append(list[:shown], fmt.Sprintf("and %d more", len(list)-shown))
	}
	return strings.Join(list, ", ")
}
