package interpreters_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

const (
	debianFPM  = "/usr/sbin/php-fpm8.2"
	phpTurning = "{main};main;turn"
)

// askFPM makes one FastCGI request for a file.
func askFPM(t *testing.T, socket, file string) {
	t.Helper()
	const begin, parameters, input, responder = 1, 4, 5, 1
	var request, pairs []byte
	add := func(kind byte, content []byte) {
		request = binary.BigEndian.AppendUint16(append(request, 1, kind, 0, 1), uint16(len(content)))
		request = append(append(request, 0, 0), content...)
	}
	for name, value := range map[string]string{"SCRIPT_FILENAME": file, "REQUEST_METHOD": "GET"} {
		pairs = binary.BigEndian.AppendUint32(append(pairs, byte(len(name))), 1<<31|uint32(len(value)))
		pairs = append(pairs, name+value...)
	}
	add(begin, []byte{0, responder, 0, 0, 0, 0, 0, 0})
	add(parameters, pairs)
	add(parameters, nil)
	add(input, nil)

	connection, err := net.Dial("unix", socket)
	must(t, err)
	defer connection.Close()
	_, err = connection.Write(request)
	must(t, err)
	response, err := io.ReadAll(connection)
	must(t, err)
	if !bytes.Contains(response, []byte("done\n")) {
		t.Fatalf("%s gives %.500q", file, response)
	}
}

// recordFPM has two workers serve some files in turn. Workers are often replaced, so many meet code that another has compiled.
func recordFPM(t *testing.T, r *testprog.Recording, options []string, requests int, files ...string) testprog.Folded {
	dir := testprog.TempDir(t)
	socket, pidFile := filepath.Join(dir, "s"), filepath.Join(dir, "pid")
	const settings = "[global]\npid=%s\nerror_log=%s/log\n[www]\nlisten=%s\npm=static\npm.max_children=2\npm.max_requests=100\n"
	config := testprog.WriteFile(t, "fpm.conf", fmt.Sprintf(settings, pidFile, dir, socket))
	cmd, folded := r.Command(t, slices.Concat([]string{"--", testprog.Need(t, debianFPM), "--nodaemonize", "--allow-to-run-as-root", "-y", config}, options)...)
	testprog.Start(t, cmd)
	var master int
	testprog.WaitFor(t, "php-fpm to start", func() bool {
		text, _ := os.ReadFile(pidFile)
		master, _ = strconv.Atoi(string(text))
		return master != 0
	})
	func() {
		defer func() { must(t, syscall.Kill(master, syscall.SIGTERM)) }()
		for i := range requests {
			askFPM(t, socket, phpFile(files[i%len(files)]))
		}
	}()
	must(t, cmd.Wait())
	return testprog.ReadFolded(t, folded)
}

func TestPHPServesRequests(t *testing.T) {
	for _, mode := range phpModes() {
		t.Run(mode, func(t *testing.T) {
			r := testprog.WithBPF(t, "-F", "3999")
			stacks := recordFPM(t, &r, phpOptions(t, testprog.DebianPHP, mode), testprog.Scaled(300, 3000), "pages.php")
			checkRealWork(t, stacks, `{main};Shop\serve;*;Shop\Template::render;preg_replace_callback;*;htmlspecialchars`)
		})
	}
}

func TestPHPRequestsLendNoName(t *testing.T) {
	check := func(t *testing.T, r testprog.Recording, mode string, files ...string) {
		testprog.KeepCPUsBusy(t, 1)
		r.Flags = append(r.Flags, "--view", "managed", "-F", "3999")
		stacks := recordFPM(t, &r, phpOptions(t, testprog.DebianPHP, mode), testprog.Scaled(250, 2000), files...)
		stacks.Exact().WantSome(t, "^;{main};via_apple;Apple::apple_work", "^;{main};via_berry;Berry::berry_work")
		stacks.WantNone(t, "via_apple;Berry*", "via_berry;Apple*", "Apple::berry_work", "Berry::apple_work")
	}
	testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) { check(t, r, plain, "apple.php", "berry.php", "apple.php") })
	t.Run("as opcache restarts", func(t *testing.T) {
		apples, berries := slices.Repeat([]string{"apple.php"}, 4), slices.Repeat([]string{"berry.php"}, 4)
		check(t, testprog.WithBPF(t), functionJIT, slices.Concat(apples, []string{"restart.php"}, berries, []string{"restart.php"})...)
	})
}

func TestPHPRealWork(t *testing.T) {
	eachPHPMode(t, []string{functionJIT}, func(t *testing.T, _ string, php []string) {
		r := testprog.WithBPF(t, "-F", "3999")
		workload := testprog.PHPPages(php[0], testprog.Scaled(300, 3000))
		checkRealWork(t, r.Run(t, slices.Concat([]string{"--"}, php, workload[1:])...), `Shop\Listing::distance`)
	})
}

func TestPHPHoweverItIsStarted(t *testing.T) {
	php := testprog.Need(t, testprog.DebianPHP)
	withJIT := slices.Clip(append([]string{php}, phpOptions(t, php, tracingJIT)...))
	t.Run("long before", func(t *testing.T) {
		cmd := phpCommand(withJIT, phpFile("chains.php"), "300")
		testprog.Await(t, cmd)
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) { r.Attach(t, cmd.Process.Pid).WantShare(t, phpTurning, 0.95) })
	})
	t.Run("by a fork", func(t *testing.T) {
		testprog.EachPlanRunner(t, func(t *testing.T, r testprog.Recording) {
			r.Enough = testprog.HoldsAll(100, "child_work", "grandchild_work")
			stacks := r.Spin(t, append(withJIT, phpFile("forks.php"))...)
			stacks.With("grandchild_work").WantShare(t, "{main};in_child;child;in_child;grandchild_work", 0.98)
		})
	})
	t.Run("without root", func(t *testing.T) {
		r := testprog.Recording{Unprivileged: true, Enough: testprog.HoldsAll(100, phpTurning)}
		stacks := r.Spin(t, php, "-n", testprog.WriteFile(t, "chains.php", testprog.ReadFile(t, phpFile("chains.php"))))
		stacks.With("turn").WantShare(t, "^;_start;*;"+phpTurning, 0.98)
	})
}

func TestUnknownPHPSaysWhatItIs(t *testing.T) {
	future := filepath.Join(t.TempDir(), "php")
	program := testprog.ReadFile(t, testprog.Need(t, testprog.DebianPHP))
	must(t, os.WriteFile(future, []byte(strings.ReplaceAll(program, "X-Powered-By: PHP/8.2", "X-Powered-By: PHP/9.7")), 0o755))
	r := testprog.WithBPF(t)
	r.Spin(t, future, "-n", phpFile("chains.php")).WantShare(t, "^;_start;*;zend_execute;execute_ex", 0.8)
	if strings.Count(r.Stderr, "PHP 9.7") != 1 {
		t.Errorf("want one line on the version:\n%s", r.Stderr)
	}
}

func TestPHPUnderTheAgent(t *testing.T) {
	checkUnderTheAgent(t, phpCommand([]string{testprog.Need(t, testprog.DebianPHP), "-n"}, phpFile("chains.php"), "300"), phpTurning)
}
