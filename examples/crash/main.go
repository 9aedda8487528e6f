// Crash prints the stack that app/app.c has saved in the current folder as it crashed.
//
//	cc -O2 -g examples/crash/app/app.c -o /tmp/app
//	/tmp/app
//	go run ./examples/crash
package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/truestack-dev/truestack"
)

func main() {
	log.SetFlags(0)
	snapshot, err := readStack("crash.stack")
	if err != nil {
		log.Fatal(err)
	}
	snapshot.Mappings, err = readMaps("crash.maps")
	if err != nil {
		log.Fatal(err)
	}
	stacks, err := truestack.Walk(snapshot, truestack.Options{Warn: func(err error) { log.Print(err) }})
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range stacks[0].Frames {
		fmt.Printf("%s %s:%d\n", frame.Name(), frame.File, frame.Line)
	}
	fmt.Println(stacks[0].End)
}

// A savedStack is memory that has only the bytes from one address on.
type savedStack struct {
	start int64
	bytes io.ReaderAt
}

func (s savedStack) ReadAt(to []byte, addr int64) (int, error) {
	return s.bytes.ReadAt(to, addr-s.start)
}

func readStack(path string) (truestack.Snapshot, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return truestack.Snapshot{}, err
	}
	var header struct {
		CPU           [8]byte
		PC, SP, Count uint64
		Registers     [32]uint64
	}
	size, err := binary.Decode(data, binary.LittleEndian, &header)
	if err != nil {
		return truestack.Snapshot{}, fmt.Errorf("%s: %w", path, err)
	}
	thread := truestack.Registers{PC: header.PC, Values: map[int]uint64{}}
	for number, value := range header.Registers[:min(header.Count, 32)] {
		thread.Values[number] = value
	}
	return truestack.Snapshot{
		CPU:     strings.TrimRight(string(header.CPU[:]), "\x00"),
		Threads: []truestack.Registers{thread},
		Memory:  savedStack{int64(header.SP), bytes.NewReader(data[size:])},
	}, nil
}

// readMaps leaves out the kernel's own code, which the handler has not saved.
func readMaps(path string) (code []truestack.Mapping, err error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		var m truestack.Mapping
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s %x", &m.Start, &m.End, &rights, &m.Offset); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if start := strings.IndexByte(line, '/'); start >= 0 && strings.Contains(rights, "x") {
			m.Path = strings.TrimSuffix(line[start:], "\n")
			code = append(code, m)
		}
	}
	return code, err
}
