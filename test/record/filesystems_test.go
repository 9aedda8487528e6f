package record_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// Each layout leaves the programs $1 and $2 where one could be taken for the other, and writes a script
// "both" that runs each for the time that it is given.
var layouts = map[string]struct{ fileSystem, script string }{
	"subvolumes": {"btrfs", btrfs + `
		btrfs subvolume create disk/b; cp "$2" disk/b/app
		echo 'disk/a/app $1; disk/b/app $1; disk/a/app $1' >both`},
	"subvolumes as roots": {"btrfs", btrfs + `
		btrfs subvolume create disk/b; cp "$2" disk/b/app
		echo 'chroot disk/a /app $1; chroot disk/b /app $1' >both`},
	// The inode's number and generation, the path and the time are all the same.
	"snapshot mounted in place": {"btrfs", btrfs + `
		btrfs subvolume snapshot disk/a disk/b; cat "$2" >disk/b/app; touch -r disk/a/app disk/b/app; mkdir here
		echo 'mount --bind disk/a here; here/app $1; mount --bind disk/b here; here/app $1' >both`},
	"overlays on subvolumes": {"btrfs", btrfs + `
		btrfs subvolume create disk/b; cp "$2" disk/b/app; mkdir empty a b
		for each in a b; do mount -t overlay -o lowerdir=disk/$each:empty none $each; done
		echo 'chroot a /app $1; chroot b /app $1' >both`},
	"overlay that copies up": {"overlay", `
		mkdir lower upper work merged; cp "$1" lower/app; cp "$2" second
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none merged
		echo 'merged/app $1; cp second merged/new; mv merged/new merged/app; sleep 0.05; merged/app $1' >both`},
	"overlay of two file systems": {"overlay", `
		mkdir a b merged; for each in a b; do mount -t tmpfs none $each; done; cp "$1" a/one; cp "$2" b/two
		mount -t overlay -o lowerdir=a:b,xino=off none merged
		echo 'merged/one $1; merged/two $1' >both`},
	"bind mounts": {"ext4", `
		cp "$1" a; cp "$2" b; touch app
		echo 'mount --bind a app; ./app $1; mount --bind b app; ./app $1' >both`},
	"reused inode": {"ext4", `
		truncate -s 32M image; mkfs.ext4 -q image; mkdir disk; mount -o loop image disk; cp -p "$1" a; cp -p "$2" b
		echo 'cp -p a disk/app; disk/app $1; rm disk/app; cp -p b disk/app; disk/app $1; rm disk/app' >both`},
}

const btrfs = `truncate -s 128M image; mkfs.btrfs -q image; mkdir disk; mount -o loop image disk
	btrfs subvolume create disk/a; cp "$1" disk/a/app`

func TestFilesKeepTheirOwnNamesOnEveryFileSystem(t *testing.T) {
	testprog.NeedRoot(t)
	testprog.Need(t, "mkfs.btrfs")
	first, second := spinner(t, "in_one", "-static"), spinner(t, "in_two", "-static")
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(testprog.ReadFile(t, "/proc/filesystems"), "\t"+layout.fileSystem+"\n") {
				t.Skip("this kernel has no " + layout.fileSystem)
			}
			script := "set -e; {\n" + layout.script + "\n} >/dev/null 2>errors || { cat errors >&2; exit 1; }\n" + `"$0" record -o - --format folded -- sh -e both "$3"`
			stacks := testprog.Until(t, 0.2, testprog.HoldsAll(50, "in_one", "in_two"), func(seconds float64) testprog.Folded {
				cmd := exec.Command("unshare", "-m", "sh", "-c", script, testprog.Truestack(t), first, second, fmt.Sprint(seconds))
				cmd.Dir = t.TempDir()
				return testprog.ParseFolded(t, testprog.Output(t, cmd))
			})
			stacks.With("spin").WantShare(t, "^;_start;*;main;in_*;spin", 1)
			stacks.WantShare(t, "^", 0.95)
		})
	}
}
