package firmware_test

import (
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/truestack-dev/truestack/internal/procfs"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestRemoteDump(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		firmware := board.Build(t, "crash.c", "-O2", "-DHANG")
		machine := firmware.Boot(t)
		machine.Await(t, "Booting")
		testprog.WaitFor(t, "the hang", func() bool {
			return testprog.Fold(testprog.Dump(t, "--remote", machine.Stub, "--elf", firmware.ELF).Threads...).With("read_field").Total() > 0
		})
		checkThreads(t, testprog.Dump(t, "--remote", machine.Stub, "--elf", firmware.ELF))
		testprog.Refuse(t, "does not match the code", "dump", "--remote", machine.Stub, "--elf", board.Build(t, "shapes.c", "-O0").ELF)
	})
}

func TestRemoteRecord(t *testing.T) {
	eachBoard(t, func(t *testing.T, board testprog.Board) {
		firmware := board.Build(t, "shares.c", "-O2", "-DSAMPLES=0", "-DPART=2000")
		machine := firmware.Boot(t)
		machine.Await(t, "Booting")
		stacks := testprog.Folded{}
		testprog.WaitFor(t, "enough samples", func() bool {
			r := testprog.Succeed(t, "record", "--remote", machine.Stub, "--elf", firmware.ELF, "-F", "5000", "-d", "500ms", "-o", "-", "--format", "folded")
			for stack, count := range testprog.ParseFolded(t, r.Stdout) {
				stacks[stack] += count
			}
			return stacks.With("spin").Total() >= 1200
		})
		checkShares(t, stacks)
		stacks.WantShare(t, "^", 1)
	})
}

func TestTargetRunsOnAfterADump(t *testing.T) {
	firmware := testprog.BoardNamed("cortex-m").Build(t, "crash.c", "-O2")
	machine := firmware.BootHalted(t)
	testprog.Dump(t, "--remote", machine.Stub, "--elf", firmware.ELF)
	machine.Await(t, "Halting system")
}

// relay passes a stub's answers on, and calls then after some of them.
func relay(t *testing.T, stub string, answers int64, then func()) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		client, errClient := listener.Accept()
		server, errServer := net.Dial("tcp", stub)
		if errClient != nil || errServer != nil {
			return
		}
		defer client.Close()
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.CopyN(client, server, answers)
		then()
		_, _ = io.Copy(client, server)
	}()
	return listener.Addr().String()
}

func TestFailingStubLeavesTheSamplesSoFar(t *testing.T) {
	firmware := testprog.BoardNamed("riscv32").Build(t, "shares.c", "-O2", "-DSAMPLES=0")
	for message, signal := range map[string]syscall.Signal{"hung up": syscall.SIGKILL, "did not answer": syscall.SIGSTOP} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			machine := firmware.Boot(t)
			machine.Await(t, "Booting")
			address := relay(t, machine.Stub, 100_000, func() { _ = machine.Process.Signal(signal) })
			r := testprog.Try(t, nil, "record", "--remote", address, "--elf", firmware.ELF, "-F", "2000", "-o", "-", "--format", "folded")
			if r.Status != 1 || !strings.Contains(r.Stderr, message) || testprog.ParseFolded(t, r.Stdout).With(work+"*").Total() < 20 {
				t.Errorf("got status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
			}
		})
	}
}

func TestGdbserver(t *testing.T) {
	prog := testprog.Plain(t, "-g")
	target := exec.Command(prog, "600")
	testprog.Start(t, target)
	testprog.WaitFor(t, "it to get past its loader", func() bool { return procfs.RunTime(target.Process.Pid) > 50*time.Millisecond })
	for _, command := range []string{"record", "dump"} {
		// gdbserver would listen on every address, so it speaks on its standard streams.
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := exec.Command(testprog.Need(t, "gdbserver"), "--attach", "-", strconv.Itoa(target.Process.Pid))
		served := make(chan error)
		go func() {
			conn, err := listener.Accept()
			listener.Close()
			if err == nil {
				socket, _ := conn.(*net.TCPConn).File()
				server.Stdin, server.Stdout = socket, socket
				err = server.Start()
				socket.Close()
				conn.Close()
			}
			if err == nil {
				err = server.Wait()
			}
			served <- err
		}()
		var stacks testprog.Folded
		args := []string{"--remote", listener.Addr().String(), "--elf", prog}
		if command == "dump" {
			stacks = testprog.Fold(testprog.Dump(t, args...).Threads...)
		} else {
			stacks = testprog.ParseFolded(t, testprog.Succeed(t, append([]string{command, "-d", "1s", "-o", "-", "--format", "folded"}, args...)...).Stdout)
		}
		stacks.WantShare(t, "^;_start;*;main;outer;spin", 0.9)
		<-served
		if status := testprog.ReadFile(t, procPath(target)+"/status"); !strings.Contains(status, "R (running)") {
			t.Fatalf("after %s the target is not running:\n%.200s", command, status)
		}
	}
}

func procPath(cmd *exec.Cmd) string { return "/proc/" + strconv.Itoa(cmd.Process.Pid) }
