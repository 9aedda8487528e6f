//go:build kernels

package kernels_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// A scene is a script in the guest. It records /one and /two, which spin below in_one and in_two.
type scene struct {
	name, script string
	least        float64 // of all samples in the two, the share that must be exact; the others have no names
	says         string
}

const prelude = `#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp; chmod 755 /
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev; mount -t tmpfs none /tmp
insmod /overlay.ko.xz
echo 2 >/proc/sys/kernel/perf_event_paranoid
export HOME=/tmp
# Under emulation the first stacks take seconds to walk, so the programs wait a while.
rest="sleep 6"
record="/truestack record -F 99 -o /tmp/out/a.folded"
cpu=/sys/devices/system/cpu/cpu1/online
`

// play boots Linux 6.12 and checks each scene.
func play(t *testing.T, cpus int, parameters string, scenes ...scene) {
	t.Helper()
	linux, root := testprog.Tool(t, "newer-linux"), t.TempDir()
	testprog.Run(t, linux, "sh", "-c", `mkdir "$0/bin" && cp bin/busybox "$0/bin" && cp lib/modules/*/kernel/fs/overlayfs/* "$1" "$0"`, root, testprog.Truestack(t))
	for name, args := range map[string]string{
		"one": "cases/plain.c -Douter=in_one", "two": "cases/plain.c -Douter=in_two", "buildids": "guest/buildids.c", "limited": "guest/limited.c",
	} {
		testprog.Run(t, testprog.Testdata(), "gcc", strings.Fields("-O2 -g -static -fno-optimize-sibling-calls -o "+filepath.Join(root, name)+" "+args)...)
	}
	var script strings.Builder
	for i, s := range scenes {
		fmt.Fprintf(&script, "mkdir -m 777 /tmp/out; echo '<%d>'; (set -e; %s) 2>&1 | cat; echo '<stacks>'; cat /tmp/out/a.folded; echo '</%[1]d>'; rm -r /tmp/out\n", i, s.script)
	}
	if err := os.WriteFile(filepath.Join(root, "init"), []byte(prelude+script.String()+"sleep 1; reboot -f\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	kernel, _ := filepath.Glob(linux + "/boot/vmlinuz-*")
	console := testprog.AMD64Guest.Boot(t, kernel[0], root, "loglevel=0 "+parameters, "-smp", fmt.Sprint(cpus), "-m", "3072")
	for i, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			_, rest, _ := strings.Cut(console, fmt.Sprintf("<%d>\n", i))
			out, _, _ := strings.Cut(rest, fmt.Sprintf("</%d>", i))
			summary, folded, _ := strings.Cut(out, "<stacks>\n")
			t.Log(summary)
			stacks := testprog.ParseFolded(t, folded)
			one, two := stacks.With("^;_start;*;main;in_one;spin").Exact().Total(), stacks.With("^;_start;*;main;in_two;spin").Exact().Total()
			// Each runs for as long as the other.
			if min(one, two) < 30 || min(one, two) < max(one, two)/3 || float64(one+two) < s.least*float64(stacks.Total()) || !strings.Contains(summary, s.says) {
				t.Errorf("got %d and %d of:%v", one, two, stacks)
			}
		})
	}
}

const oneThenTwo = `sh -c "$rest; /one 3; /two 3"`

const overlay = `mkdir /tmp/out/layers /tmp/out/root; cd /tmp/out; mount -t tmpfs none layers; mkdir layers/lower layers/upper layers/work
	cp /one layers/lower; mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work none root; cp /two root
	trap 'umount root layers' EXIT; `

// From Linux 6.8 to 6.17, records of mappings name the layer below an overlay, and /proc the overlay.
func TestLinuxWhoseRecordsDifferFromProc(t *testing.T) {
	const both = `sh -c "$rest; root/one 3; root/two 3"`
	play(t, 1, "",
		scene{name: "overlay", script: overlay + "$record -- " + both, least: 0.85},
		scene{name: "overlay without root", script: overlay + "/limited 64 $record -- " + both, least: 0.85},
		scene{name: "overlay as the root", script: overlay + `$record -- sh -c "$rest; chroot root /one 3; chroot root /two 3"`, least: 0.85},
		scene{name: "overlay attached to", script: overlay + "root/one 600 & a=$!; root/two 600 & sleep 1; $record -p $a -p $! -d 6s; kill $a $!; wait", least: 0.85},
		scene{name: "beside a profiler that asks for build IDs", script: "/buildids $record -- " + oneThenTwo, least: 0.85},
	)
}

func TestCPUThatComesOnline(t *testing.T) {
	const late = `sh -c "$rest; /one 4; echo 1 >$cpu; sleep 2; taskset 2 /two 4"`
	const came = "just come online"
	play(t, 2, "maxcpus=1",
		scene{name: "for the first time", script: "$record -- " + late, least: 0.7, says: came},
		scene{name: "with perf events", script: "echo 0 >$cpu; $record --capture perf -- " + late, least: 0.7, says: came},
		scene{name: "under the whole machine", script: "echo 0 >$cpu; $record -a -d 24s & sleep 4; " + late + "; wait", least: 0.3, says: came},
		scene{name: "again", script: `$record -- sh -c "$rest; /one 4; echo 0 >$cpu; echo 1 >$cpu; sleep 2; taskset 2 /two 4"`, least: 0.7, says: came},
	)
}

func TestLockedMemoryOnManyCPUs(t *testing.T) {
	for _, cpus := range []int{1, 5, 16, 64} {
		t.Run(fmt.Sprint(cpus), func(t *testing.T) {
			var scenes []scene
			for _, limit := range []string{"0", "8192"} {
				scenes = append(scenes, scene{name: limit, script: "/limited " + limit + " $record -- " + oneThenTwo, least: 0.85})
			}
			play(t, cpus, "", scenes...)
		})
	}
}
