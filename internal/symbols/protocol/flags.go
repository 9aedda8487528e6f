package protocol

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/symbols"
)

// A Tool is a program that truestack can stand in for.
type Tool int

// The tools.
const (
	NoTool Tool = iota
	LLVMSymbolizer
	Addr2line
)

// LinkNames are the names to install truestack under.
var LinkNames = []string{"llvm-symbolizer", "addr2line"}

// ToolNamed returns the tool that a program's path stands for.
func ToolNamed(path string) Tool {
	switch name := filepath.Base(path); {
	case strings.HasPrefix(name, "llvm-symbolizer"):
		return LLVMSymbolizer
	case name == "addr2line" || strings.HasSuffix(name, "-addr2line") || strings.HasPrefix(name, "llvm-addr2line"):
		return Addr2line
	}
	return NoTool
}

type style int

const (
	styleLLVM style = iota
	styleGNU
	styleJSON
	styleBinutils // differs from LLVM's GNU style in how it pads addresses and marks the unknown
)

type naming int

const (
	namesNone naming = iota
	namesShort
	namesLinkage
)

// A config is a parsed command line.
type config struct {
	tool                                   Tool
	style                                  style
	names                                  naming
	inlines, demangle, addresses, pretty   bool
	basenames, verbose, relative, keepTags bool
	help, version                          bool
	object, section                        string
	adjust                                 uint64
	contextLines                           int
	options                                symbols.Options
	requests, ignored                      []string
}

// valueFlags take the next argument if they have no "=".
var valueFlags = []string{
	"e", "exe", "obj", "j", "section", "b", "target", "adjust-vma", "build-id", "cache-size", "debug-file-directory",
	"default-arch", "dsym-hint", "dwp", "fallback-debug-path", "output-style", "print-source-context-lines",
}

func parseFlags(tool Tool, args []string) (*config, error) {
	c := &config{tool: tool, style: styleBinutils, object: "a.out"}
	if tool == LLVMSymbolizer {
		c = &config{tool: tool, names: namesLinkage, inlines: true, demangle: true}
		args = append(strings.Fields(os.Getenv("LLVM_SYMBOLIZER_OPTS")), args...)
	}
	args = expandResponseFiles(args)
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			c.requests = append(c.requests, args...)
			break
		}
		if len(arg) < 2 || arg[0] != '-' {
			c.requests = append(c.requests, arg)
			continue
		}
		// Long flags may have one dash, and short ones may be grouped.
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		if arg[1] != '-' && len(name) > 1 && !isFlag(name) {
			name, value, hasValue = arg[1:2], arg[2:], true
			if !slices.Contains(valueFlags, name) {
				args = append([]string{"-" + value}, args...)
				value, hasValue = "", false
			}
		}
		if !hasValue && slices.Contains(valueFlags, name) {
			if len(args) == 0 {
				return nil, fmt.Errorf("%s needs a value", arg)
			}
			value, args = args[0], args[1:]
		}
		if known, err := c.set(name, value); err != nil {
			return nil, fmt.Errorf("%q is no value for %s", value, arg)
		} else if !known {
			c.ignored = append(c.ignored, arg)
		}
	}
	return c, nil
}

func expandResponseFiles(args []string) []string {
	var expanded []string
	for _, arg := range args {
		if path, ok := strings.CutPrefix(arg, "@"); ok {
			if text, err := os.ReadFile(path); err == nil {
				expanded = append(expanded, strings.Fields(string(text))...)
				continue
			}
		}
		expanded = append(expanded, arg)
	}
	return expanded
}

func isFlag(name string) bool {
	known, _ := new(config).set(name, "")
	return known
}

func (c *config) set(name, value string) (known bool, err error) {
	on, valid := value != "false" && value != "0" && value != "none", true
	switch name {
	case "e", "exe", "obj":
		c.object = value
	case "build-id":
		c.object = buildIDPrefix + value
	case "a", "addresses", "print-address":
		c.addresses = on
	case "C", "demangle":
		c.demangle = on
	case "no-demangle":
		c.demangle = false
	case "i", "inlines", "inlining":
		c.inlines = on
	case "no-inlines":
		c.inlines = false
	case "f", "functions":
		c.names, valid = map[string]naming{"": namesLinkage, "linkage": namesLinkage, "short": namesShort, "none": namesNone}[value]
	case "output-style":
		c.style, valid = map[string]style{"LLVM": styleLLVM, "GNU": styleGNU, "JSON": styleJSON}[value]
	case "p", "pretty-print":
		c.pretty = on
	case "s", "basenames":
		c.basenames = on
	case "verbose":
		c.verbose = on
	case "relative-address":
		c.relative = on
	case "no-untag-addresses":
		c.keepTags = true
	case "j", "section":
		c.section = value
	case "adjust-vma":
		c.adjust, err = strconv.ParseUint(value, 0, 64)
	case "print-source-context-lines":
		c.contextLines, err = strconv.Atoi(value)
	case "debug-file-directory", "fallback-debug-path":
		c.options.DebugDirs = append(c.options.DebugDirs, value)
	case "dwp":
		c.options.Package = value
	case "debuginfod", "no-debuginfod":
		c.options.Offline = name != "debuginfod"
	case "h", "H", "help":
		c.help = true
	case "v", "V", "version":
		c.version = true
	case "b", "target", "cache-size", "color", "default-arch", "dia", "dsym-hint", "use-symbol-table", "untag-addresses",
		"r", "R", "recurse-limit", "no-recurse-limit":
		// These change nothing for an ELF file.
	default:
		return false, nil
	}
	if !valid {
		err = strconv.ErrSyntax
	}
	return true, err
}
