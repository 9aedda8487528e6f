package php

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func TestOffsetsAreThoseOfTheHeaders(t *testing.T) {
	testprog.Each(t, "TRUESTACK_TEST_PHP", testprog.DebianPHP, func(t *testing.T, php string) {
		config := strings.Replace(filepath.Base(php), "php", "php-config", 1)
		includes := strings.Fields(testprog.Run(t, "", filepath.Join(filepath.Dir(php), config), "--includes"))
		program := testprog.Compile(t, "gcc", append(includes, "-w", "-D_GNU_SOURCE", testprog.Testdata("php", "offsets.c"))...)
		want := map[string]int64{}
		for line := range strings.Lines(testprog.Run(t, "", program)) {
			var name string
			var value int64
			if _, err := fmt.Sscan(line, &name, &value); err != nil {
				t.Fatal(err)
			}
			want[name] = value
		}

		file, err := elf.Open(php)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		l, _, err := layoutOf(file)
		if err != nil {
			t.Fatal(err)
		}
		got := map[string]int64{
			"frameOp": frameOp, "frameFunction": frameFunction, "frameThis": frameThis, "frameFlags": frameFlags, "frameCaller": frameCaller,
			"functionType": functionType, "functionFlags": functionFlags, "functionName": functionName, "functionClass": functionClass,
			"className": className, "stringType": stringType, "stringLength": stringLength, "stringData": stringData,
			"opDetail": opDetail, "opLine": opLine, "opCode": opCode, "opSize": opSize,
			"calledFromC": calledFromC, "isTrampoline": isTrampoline,
			"typeInternal": typeInternal, "typeUser": typeUser, "typeEval": typeEval, "typeString": typeString, "typeBits": typeBits,
			"opCall": opCall, "opCallInternal": opCallInternal, "opCallByName": opCallByName, "opInclude": opInclude,
		}
		for detail, name := range inclusions {
			got[name] = int64(detail)
		}
		for _, f := range l.fields() {
			if *f.value != none {
				got[f.name] = *f.value
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	})
}
