// Guest is the first process of a test kernel. It runs each line of /commands, and prints what that
// has written between two marks. The word PID in a line stands for the last command that ended in "&".
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

func main() {
	for folder, kind := range map[string]string{"/proc": "proc", "/sys": "sysfs", "/dev": "devtmpfs", "/tmp": "tmpfs"} {
		os.MkdirAll(folder, 0o755)
		syscall.Mount(kind, folder, kind, 0, "")
	}
	commands, _ := os.ReadFile("/commands")
	var background *exec.Cmd
	for i, line := range strings.Split(string(commands), "\n") {
		if background != nil {
			line = strings.ReplaceAll(line, "PID", fmt.Sprint(background.Process.Pid))
		}
		args := strings.Fields(strings.TrimSuffix(line, "&"))
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Env = []string{"HOME=/tmp"}
		if strings.HasSuffix(line, "&") {
			if background != nil {
				background.Process.Kill()
			}
			background = cmd
			cmd.Start()
			time.Sleep(3 * time.Second)
			continue
		}
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		fmt.Printf("<%d>%s</%d> %v\n", i, out, i, err)
	}
	time.Sleep(time.Second)
	syscall.Reboot(syscall.LINUX_REBOOT_CMD_RESTART)
}
