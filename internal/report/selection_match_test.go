package report

import "testing"

func TestMatches(t *testing.T) {
	for pattern, name := range map[string]string{
		"*operator[]": "Map::operator[]", "*.Map[...]": "net/lists.Map[...]", "worker[12]": "worker2", "k?orker*": "kworker/0:1", `*\Kernel::run`: `App\Kernel::run`,
	} {
		if !Matches(pattern, name) || Matches(pattern, "other") {
			t.Errorf("%s does not tell %s from another", pattern, name)
		}
	}
}
