package symbols_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/symbols"
	"github.com/truestack-dev/truestack/internal/symbols/logfilter"
	"github.com/truestack-dev/truestack/internal/symbols/protocol"
)

func FuzzLogFilter(f *testing.F) {
	s := open(f, build(f, "gcc -g"+chainSources), symbols.Options{})
	outer, _ := s.file.LookupSymbol("outer")
	for _, format := range []string{
		"    #0 0x5559a5352f00  (/prog+%#x) (BuildId: " + s.file.BuildID() + ")\n    #1 0x1 in main a.c:1\n",
		"12:00 \x1b[31m#0 <null> <null> (prog+%#x)\x1b[0m\r\n", "./prog(+%#x) [0x55e09c579188]", "./prog(outer+0x9)[%#x]\n", "/prog[%#x]\n",
	} {
		f.Add(fmt.Sprintf(format, outer.Value+4))
	}
	f.Fuzz(func(t *testing.T, log string) {
		if strings.Contains(log, "..") {
			return // it could name a file outside the folder
		}
		files := &symbols.Files{Options: symbols.Options{Root: filepath.Dir(s.file.Path), Offline: true}}
		defer files.Close()
		filter := logfilter.New(files, s.Table)
		for line := range strings.Lines(log) {
			got := string(filter.AppendLine(nil, []byte(line)))
			start, end := strings.IndexAny(line, "#]"), len(strings.TrimRight(line, "\r\n"))
			if start < 0 && got != line || start >= 0 && !strings.HasPrefix(got, line[:start]) || !strings.HasSuffix(got, line[end:]) {
				t.Fatalf("%q became %q", line, got)
			}
		}
	})
}

// FuzzRequests checks what keeps a client from hanging: each line gets one reply.
func FuzzRequests(f *testing.F) {
	path := build(f, "gcc -g"+chainSources)
	f.Add("CODE 0x1150\nDATA 4096\r\nFRAME outer+4\n\n,\n\"prog\" 0x")
	f.Fuzz(func(t *testing.T, requests string) {
		var out bytes.Buffer
		if err := protocol.Run(protocol.LLVMSymbolizer, []string{"--output-style=JSON", "-e", path}, strings.NewReader(requests+"\n"), &out, func(error) {}); err != nil {
			t.Fatal(err)
		}
		if got, want := strings.Count(out.String(), "\n"), strings.Count(requests, "\n")+1; got != want {
			t.Fatalf("%d requests got %d replies", want, got)
		}
		for reply := range bytes.Lines(out.Bytes()) {
			if !json.Valid(reply) {
				t.Fatalf("the reply %q is not JSON", reply)
			}
		}
	})
}
