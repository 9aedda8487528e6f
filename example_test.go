package truestack_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/stack"
)

func ExampleMerge() {
	dir, err := os.MkdirTemp("", "profiles")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	var runs []*truestack.Profile
	for _, folded := range []string{"main;parse 3\n", "main;parse 2\nmain;flush 1\n"} {
		path := filepath.Join(dir, "run.folded")
		_ = os.WriteFile(path, []byte(folded), 0o600)
		run, err := truestack.ReadProfile(path, truestack.ReadOptions{})
		if err != nil {
			panic(err)
		}
		runs = append(runs, run)
	}
	sum, err := truestack.Merge(runs...)
	if err != nil {
		panic(err)
	}
	for sample := range sum.Samples(stack.Filter{}) {
		fmt.Println(sample.Stack.Frames[0].Name(), sample.Count, sum.Info().Event)
	}
	fmt.Println(sum.Write(filepath.Join(dir, "sum.html"), stack.Filter{}))
	fmt.Println(errors.Is(sum.Write(filepath.Join(dir, "sum.docx"), stack.Filter{}), truestack.ErrFormat))
	// Output:
	// parse 5 samples
	// flush 1 samples
	// <nil>
	// true
}

// examples/crash walks what a signal handler has saved. Here the file is missing, so the stack ends at once, and says why.
func ExampleWalk() {
	const rsp = 7
	stacks, err := truestack.Walk(truestack.Snapshot{
		CPU:      "x86-64",
		Threads:  []truestack.Registers{{PC: 0x401234, Values: map[int]uint64{rsp: 0x7000}}},
		Memory:   strings.NewReader(""),
		Mappings: []truestack.Mapping{{Start: 0x401000, End: 0x402000, Offset: 0x1000, Path: "/missing/app"}},
	}, truestack.Options{Warn: func(err error) {
		fmt.Println("another build:", errors.Is(err, truestack.ErrWrongBinary))
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stacks[0].Frames[0].Name(), stacks[0].End)
	// Output:
	// another build: false
	// app+0x1234 no-rule
}

// examples/hottest is a whole test that does this.
func ExampleRecordCommand() {
	profile, err := truestack.RecordCommand(context.Background(), exec.Command("make", "-j8"), truestack.RecordOptions{})
	if err != nil {
		log.Fatal(err)
	}
	spent := map[string]time.Duration{}
	for sample := range profile.Samples(stack.Filter{}) {
		spent[sample.Process] += time.Duration(sample.Value)
	}
	fmt.Println(spent)
}

func ExampleRecordProcess() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	profile, err := truestack.RecordProcess(ctx, os.Getppid(), truestack.RecordOptions{Event: "wall"})
	switch {
	case errors.Is(err, truestack.ErrPermission):
		fmt.Println("run this as root")
	case errors.Is(err, truestack.ErrNoProcess):
		fmt.Println("it has ended")
	case err != nil:
		fmt.Println(err)
	default:
		fmt.Println(profile.Write("waits.html", stack.Filter{}))
	}
}
