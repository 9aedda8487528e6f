//go:build linux

package record

import (
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/profile"
)

func TestOriginOf(t *testing.T) {
	id := strings.Repeat("0af3", 16)
	for cgroups, want := range map[string]profile.Origin{
		"0::/\n":                           {},
		"0::/system.slice/nginx.service\n": {Service: "nginx"},
		"0::/user.slice/user-1000.slice/user@1000.service/app.slice/editor.scope\n":    {},
		"0::/system.slice/docker-" + id + ".scope\n":                                   {Container: id},
		"4:cpu:/docker/" + id + "\n0::/docker/" + id + "\n":                            {Container: id},
		"0::/system.slice/containerd.service/kubepods:cri-containerd:" + id + "\n":     {Container: id},
		"0::/machine.slice/libpod-" + id + ".scope/container/system.slice/a.service\n": {Container: id, Service: "a"},
		"0::/machine.slice/libpod-conmon-" + id + ".scope\n":                           {},
	} {
		if got := originOf(cgroups); got != want {
			t.Errorf("%q gives %+v, want %+v", cgroups, got, want)
		}
	}
}
