package testprog

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// RDoc returns a command in which Ruby documents a part of its own library, some times over. The flags are Ruby's.
func RDoc(ruby string, times int, flags ...string) []string {
	const script = `require "rdoc/rdoc"
require "tmpdir"
sources = %w[optparse.rb fileutils.rb net/http.rb].map { |name| File.join(RbConfig::CONFIG["rubylibdir"], name) }
ARGV.first.to_i.times do
  Dir.mktmpdir { |dir| RDoc::RDoc.new.document(["--quiet", "--op", File.join(dir, "doc"), *sources]) }
end`
	return append(append([]string{ruby}, flags...), "-e", script, fmt.Sprint(times))
}

// RubyHeaders returns the flags with which to compile against an interpreter's own headers.
func RubyHeaders(t testing.TB, ruby string) []string {
	t.Helper()
	return strings.Fields(Run(t, "", ruby, "-e", `puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir").map { "-I#{_1}" }`))
}

// RubyExtension builds testdata/ruby/calls.c for an interpreter.
func RubyExtension(t testing.TB, ruby string) string {
	t.Helper()
	library := filepath.Join(TempDir(t), "calls.so") // Ruby finds its entry by that name
	Run(t, "", "gcc", append(RubyHeaders(t, ruby), "-O2", "-shared", "-fPIC", "-o", library, Testdata("ruby", "calls.c"))...)
	return library
}
