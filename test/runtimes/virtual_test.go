package runtimes_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/runtime/hotspot"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// Between safepoints the JVM's own tables can give the wrong one of two inlined copies of a method, and so another depth.
const noRecursiveInlining = "-XX:MaxRecursiveInlineLevel=0 -XX:C1MaxRecursiveInlineLevel=0"

// eachCollector runs a test on the JDKs that have virtual threads. It gives a command that lacks only its arguments.
func eachCollector(t *testing.T, test func(t *testing.T, command []string)) {
	testprog.Each(t, "TRUESTACK_TEST_VIRTUAL_JAVA", testprog.Tool(t, "jdk21/bin/java"), func(t *testing.T, java string) {
		classes := testprog.VirtualThreads(t, java)
		collectors := []string{"-XX:+UseG1GC", "-XX:+UseZGC"}
		if *testprog.Full && strings.Contains(testprog.Run(t, "", java, "--version"), " 21.") {
			collectors = append(collectors, "-XX:+UseZGC -XX:+ZGenerational")
		} else if *testprog.Full {
			collectors = append(collectors, "-XX:+UseSerialGC -XX:+UseCompactObjectHeaders")
		}
		for _, flags := range collectors {
			t.Run(flags, func(t *testing.T) {
				test(t, slices.Concat([]string{java}, strings.Fields(flags), strings.Fields(hotspot.InlineOptions+" "+noRecursiveInlining), []string{"-Xmx96m", "-cp", classes, "Virtual"}))
			})
		}
	})
}

func TestJVMThatIsRecordedFromItsStartHasFrozenCallers(t *testing.T) {
	eachCollector(t, func(t *testing.T, command []string) {
		testprog.NeedRoot(t)
		r := testprog.Recording{Flags: []string{"-F", "3999"}, Enough: func(f testprog.Folded) bool { return f.With("Virtual.burn").Total() > 2000 }}
		// The plan that copies frozen frames comes only after the first of them.
		r.Spin(t, command...).With("Virtual.berryWork;Virtual.burn").WantShare(t, "Virtual.berry;Virtual.berryDown", 0.5)
	})
}

func TestJVMVirtualThreadsHaveTheirFrozenCallers(t *testing.T) {
	chains := map[string]string{
		"apple": "Virtual.apple;" + strings.Repeat("Virtual.appleDown;", 3) + "Virtual.appleLoop;Virtual.appleWork;Virtual.burn",
		"berry": "Virtual.berry;" + strings.Repeat("Virtual.berryDown;", 60) + "Virtual.berryLoop;Virtual.berryWork;Virtual.burn",
	}
	own := regexp.MustCompile(`^Virtual\.(apple|berry|burn)`)
	calls := regexp.MustCompile(`^(Virtual\.lambda\$main\$\d>Virtual\.(apple|berry)|Virtual\.(apple|berry)(>Virtual\.(apple|berry)Down|Down>Virtual\.(apple|berry)(Down|Loop)|Loop>Virtual\.(apple|berry)Work|Work>Virtual\.burn))$`)
	eachCollector(t, func(t *testing.T, command []string) {
		testprog.NeedRoot(t)
		cmd := exec.Command(command[0], append(command[1:], "300")...)
		testprog.Await(t, cmd)
		r := testprog.Recording{Flags: []string{"--view", "managed", "-F", "3999"}}
		r.Enough = func(f testprog.Folded) bool { return f.With("Virtual.burn").Total() >= testprog.Scaled(6000, 30_000) }
		stacks := r.Attach(t, cmd.Process.Pid)
		for kind, chain := range chains {
			stacks.With("Virtual."+kind+"Work;Virtual.burn").WantShare(t, "java.util.concurrent.ForkJoinWorkerThread.run;*;java.lang.VirtualThread.run;*;"+chain, 0.99)
		}
		for folded := range stacks.Without("[guessed]") {
			names := strings.Split(folded, ";")
			for i := 1; i < len(names); i++ {
				isOwnCall := own.MatchString(names[i]) && !strings.HasPrefix(names[i-1], "[")
				if isOwnCall && !calls.MatchString(names[i-1]+">"+names[i]) {
					t.Fatalf("%s does not call %s: %s", names[i-1], names[i], folded)
				}
			}
			if strings.Contains(folded, "apple") && strings.Contains(folded, "berry") || strings.Count(folded, "appleDown") > 3 || strings.Count(folded, "berryDown") > 60 {
				t.Fatalf("this cannot happen: %s", folded)
			}
		}
	})
}

func TestJVMDumpEqualsThatOfJcmdForVirtualThreads(t *testing.T) {
	count := testprog.Scaled(1000, 10_000)
	eachCollector(t, func(t *testing.T, command []string) {
		cmd := exec.Command(command[0], append(command[1:], "block", strconv.Itoa(count))...)
		testprog.Await(t, cmd)
		pid := strconv.Itoa(cmd.Process.Pid)
		dumps := []testprog.Dumped{testprog.Dump(t, "--view", "managed", pid)} // before jcmd mends any pointer
		if *testprog.Full && slices.Contains(command, "-XX:+UseG1GC") {
			dumps = append(dumps, testprog.Dump(t, "--view", "managed", testprog.Gcore(t, pid)))
		}
		want := tracesOfJcmd(t, command[0], pid)
		for _, dumped := range dumps {
			if len(dumped.Tasks) != count {
				t.Fatalf("it lists %d of %d, with the notes %q", len(dumped.Tasks), count, dumped.Notes)
			}
			for _, task := range dumped.Tasks {
				got := []string{task.Name}
				for _, f := range task.Frames {
					got = append(got, fmt.Sprintf("%s(%s:%d)", f.Function, f.File, f.Line))
				}
				if !slices.Equal(got, want[task.ID]) || task.End != "complete" || task.State != "parked" {
					t.Fatalf("task %d is %s and %s, with\n%q\nwant\n%q", task.ID, task.State, task.End, got, want[task.ID])
				}
			}
		}
	})
}

// tracesOfJcmd returns each thread's name and then its frames, by its ID.
func tracesOfJcmd(t *testing.T, java, pid string) map[int][]string {
	path := filepath.Join(t.TempDir(), "threads.json")
	testprog.Run(t, "", testprog.Beside(t, java, "jcmd"), pid, "Thread.dump_to_file", "-format=json", path)
	var listing struct {
		ThreadDump struct {
			ThreadContainers []struct {
				Threads []struct {
					TID   json.Number
					Name  string
					Stack []string
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(testprog.ReadFile(t, path)), &listing); err != nil {
		t.Fatal(err)
	}
	traces := map[int][]string{}
	for _, container := range listing.ThreadDump.ThreadContainers {
		for _, thread := range container.Threads {
			id, _ := strconv.Atoi(thread.TID.String())
			traces[id] = []string{thread.Name}
			for _, frame := range thread.Stack {
				traces[id] = append(traces[id], frame[strings.LastIndex(frame, "/")+1:]) // without its module
			}
		}
	}
	return traces
}

func TestJVMThreadsHaveWholeNamesAndLambdasNoAddress(t *testing.T) {
	const name = "a name that is longer than the kernel's 线程"
	source := testprog.WriteFile(t, "Named.java", `public class Named {
    static volatile long sink;
    static void spin() { while (true) sink++; }
    public static void main(String[] args) throws Exception {
        new Thread(() -> { System.out.println("ready"); spin(); }, "`+name+`").start();
    }
}`)
	testprog.Each(t, "TRUESTACK_TEST_JAVA", "java", func(t *testing.T, java string) {
		testprog.Run(t, "", testprog.Beside(t, java, "javac"), "-encoding", "UTF-8", source)
		for _, collector := range []string{"-XX:+UseG1GC", "-XX:+UseZGC"} {
			t.Run(collector, func(t *testing.T) {
				cmd := exec.Command(java, collector, "-Xmx32m", "-cp", filepath.Dir(source), "Named")
				testprog.Await(t, cmd)
				pid := strconv.Itoa(cmd.Process.Pid)
				if threads := testprog.Dump(t, pid).Threads; !slices.ContainsFunc(threads, func(th testprog.DumpedThread) bool { return th.Name == name }) {
					t.Errorf("no thread has the name: %.2000v", threads)
				}
				saved := filepath.Join(t.TempDir(), "a.pb.gz")
				r := testprog.Recording{Flags: []string{"-o", saved}, Enough: func(f testprog.Folded) bool { return f.With("Named.spin").Total() > 50 }}
				r.Attach(t, cmd.Process.Pid).With("Named.spin").WantShare(t, "java.lang.Thread.run;*;Named$$Lambda.run;Named.lambda$main$0;Named.spin", 0.95)
				managed, _ := testprog.Report(t, saved, "--thread", name, "--view", "managed")
				managed.With("Named.spin").WantShare(t, "^;java.lang.Thread.run;Named.lambda$main$0;Named.spin", 0.95)
			})
		}
	})
}
