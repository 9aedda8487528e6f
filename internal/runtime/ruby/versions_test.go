package ruby

import (
	stdelf "debug/elf"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

var shared = map[string]int64{
	"contextStack": contextStack, "contextStackWords": contextStackWords, "contextFrame": contextFrame, "contextTag": contextTag,
	"framePC": framePC, "frameSP": frameSP, "frameCode": frameCode, "frameEnvironment": frameEnvironment,
	"specialsEntry": specialsEntry, "entryDefinition": entryDefinition, "entryOwner": entryOwner,
	"definitionCode": definitionCode, "definitionInvoker": definitionInvoker, "definitionID": definitionID, "definitionSerial": definitionSerial,
	"codeBody": codeBody, "bodyLength": bodyLength, "bodyInstructions": bodyInstructions,
	"bodyFile": bodyFile, "bodyLabel": bodyLabel, "bodyFirstLine": bodyFirstLine,
	"linesEntries": linesEntries, "linesCount": linesCount, "linesIndex": linesIndex, "lineEntrySize": lineEntrySize,
	"stringLength": stringLength, "stringText": stringText, "arrayItems": arrayItems, "tableEntries": tableEntries, "tableEnd": tableEnd,
	"stringIsApart": stringIsApart, "arrayIsEmbedded": arrayIsEmbedded,
	"codeType": codeType, "entryType": entryType, "specialsType": specialsType,
	"finishFlag": finishFlag, "cFrameFlag": cFrameFlag, "localFlag": localFlag, "cMethodMagic": cMethodMagic,
	"shapeSize": shapeSize, "shapeName": shapeName, "shapeCount": shapeCount, "shapeType": shapeType,
	"shapeParent": shapeParent, "shapeOfVariable": shapeOfVariable,
}

func TestOffsetsAreThoseOfTheInterpreter(t *testing.T) {
	testprog.Each(t, "TRUESTACK_TEST_RUBY", "ruby", func(t *testing.T, ruby string) {
		ask := func(expression string) string { return testprog.Run(t, "", ruby, "-e", "print "+expression) }
		version := ask("RUBY_VERSION")
		var printed string
		switch {
		case version < "3.3":
			header := filepath.Join(ask(`RbConfig::CONFIG["rubyarchhdrdir"]`), "rb_mjit_min_header-"+version+".h")
			program := testprog.Compile(t, "gcc", "-w", "-O1", "-fwhole-program", "-DMINOR="+version[2:3], "-include", header, testprog.Testdata("ruby", "offsets.c"))
			printed = testprog.Run(t, "", program)
		case version < "4":
			printed = testprog.Run(t, "", ruby, "--rjit", "--rjit-disable", testprog.Testdata("ruby", "offsets.rb"))
		default:
			t.Skip("it installs nothing that describes its structures")
		}

		l, err := layoutOf(version, stdelf.EM_X86_64)
		if err != nil {
			t.Fatal(err)
		}
		listed := map[string]int64{}
		for _, f := range l.fields() {
			listed[f.name] = *f.offset
		}
		if !strings.Contains(printed, "frameSize") {
			t.Fatalf("it printed %q", printed)
		}
		for line := range strings.Lines(printed) {
			var name string
			var want int64
			if _, err := fmt.Sscan(line, &name, &want); err != nil {
				t.Fatal(err)
			}
			got, isListed := listed[name]
			if !isListed {
				got, isListed = shared[name]
			}
			if !isListed || got != want {
				t.Errorf("%s is %d, and listed as %d", name, want, got)
			}
		}
	})
}
