// Package firmware finds the stacks of a program that is one ELF file and runs somewhere else: from
// what it has printed, or through a GDB stub.
package firmware

import (
	stdelf "debug/elf"
	"fmt"
	"slices"
	"sync"

	"github.com/truestack-dev/truestack/internal/arch"
	"github.com/truestack-dev/truestack/internal/arch/cpus"
	"github.com/truestack-dev/truestack/internal/arch/flow"
	"github.com/truestack-dev/truestack/internal/codemap"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/format/exidx"
	"github.com/truestack-dev/truestack/internal/format/mapped"
	"github.com/truestack-dev/truestack/internal/process/objfile"
	"github.com/truestack-dev/truestack/internal/symbols/locate"
	"github.com/truestack-dev/truestack/internal/unwind"
	"github.com/truestack-dev/truestack/internal/unwind/chain"
	"github.com/truestack-dev/truestack/stack"
)

// An Image is an ELF file as an address space. It is an unwind.Space.
type Image struct {
	codemap.Map[*unwind.Code]
	CPU arch.CPU

	file    *elf.File
	modules *objfile.Modules
	module  *objfile.Module
	code    *unwind.Code
	text    []span
	symbols symbolIndex
	roots   []span
	index   *exidx.Table
	walker  *unwind.Walker
	chains  *chain.Checker

	// These are filled in as they are needed.
	analyzer func() *flow.Analyzer
	bodies   map[span]*body
	pointees *pointees
}

// anyTime is when an image's code is loaded and looked up, since it never changes.
const anyTime = 0

type span struct{ start, end uint64 }

func (s span) contains(addr uint64) bool { return s.start <= addr && addr < s.end }

func anyContains(spans []span, addr uint64) bool {
	return slices.ContainsFunc(spans, func(s span) bool { return s.contains(addr) })
}

// Open reads the image at path.
func Open(path string, options objfile.Options) (*Image, error) {
	// A build may well overwrite the file during a long recording, so it is copied, not mapped.
	file, err := copyELF("", path)
	if err != nil {
		return nil, err
	}
	cpu, err := cpus.Of(file)
	if err != nil {
		return nil, err
	}
	options.BareMetal = file.Segment(stdelf.PT_DYNAMIC) == nil
	im := &Image{
		CPU: cpu, file: file, modules: objfile.NewModules(cpu, options), symbols: indexSymbols(file), index: exidx.Of(file),
		bodies: map[span]*body{}, walker: unwind.NewWalker(cpu.Layout()),
	}
	im.analyzer = sync.OnceValue(im.newAnalyzer)
	im.chains = chain.NewChecker(cpu.Layout(), im.walker)
	im.chains.ShapeOf = im.shapeOf
	im.text = im.findText()
	if len(im.text) == 0 {
		return nil, fmt.Errorf("%s holds no code; name the linked program, such as build/zephyr/zephyr.elf", path)
	}
	if im.hasTangledFunctions() {
		return nil, fmt.Errorf("cannot read %s: its functions lie over one another far more than a linker would put them", path)
	}
	im.module, err = im.modules.Add(file, "")
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	module := *im.module.Code.Module()
	rules := imageRules{im.module, im}
	module.Symbols = rules
	im.code = unwind.NewCode(&module, rules)
	im.roots = im.findRoots(options.BareMetal)
	im.load(im.code, im.text, 0)
	return im, nil
}

func copyELF(root, path string) (file *elf.File, err error) {
	original, err := locate.OpenIn(root, path)
	if err != nil {
		return nil, err
	}
	defer original.Close()
	var data []byte
	err = mapped.Guard(func() { data = slices.Clone(original.Data) })
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return elf.Parse(original.Path, data)
}

// Close frees the image. Names that it has given stay valid.
func (im *Image) Close() error { return im.modules.Close() }

// Entry returns the file's address of the first instruction that runs.
func (im *Image) Entry() uint64 { return im.file.FirstInstruction(im.file.Entry) }

func (im *Image) warnf(format string, args ...any) { im.modules.Warn(fmt.Errorf(format, args...)) }

func (im *Image) load(code *unwind.Code, text []span, bias uint64) {
	for _, s := range text {
		im.Add(codemap.Range[*unwind.Code]{Start: s.start + bias, End: s.end + bias, Bias: bias, Code: code}, anyTime)
	}
}

// findText prefers the linker's marks, since firmware often has its vectors and constants in
// executable sections too. Code that is copied to RAM has marks of its own.
func (im *Image) findText() (text []span) {
	for _, name := range []string{"__text_region", "__ramfunc", "__itcm"} {
		start, hasStart := im.file.LookupSymbol(name + "_start")
		end, hasEnd := im.file.LookupSymbol(name + "_end")
		if hasStart && hasEnd && start.Value < end.Value && len(im.file.BytesAt(start.Value)) > 0 {
			text = append(text, span{start.Value, end.Value})
		} else if len(text) == 0 {
			return executableParts(im.file)
		}
	}
	return text
}

func executableParts(file *elf.File) (parts []span) {
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&stdelf.SHF_EXECINSTR != 0 && s.Size > 0 && len(file.BytesAt(s.Addr)) > 0 {
			parts = append(parts, span{s.Addr, s.Addr + s.Size})
		}
	}
	for _, s := range file.Segments {
		if len(file.Sections) == 0 && s.Type == stdelf.PT_LOAD && s.Flags&stdelf.PF_X != 0 {
			parts = append(parts, span{s.Addr, s.Addr + s.FileSize})
		}
	}
	return parts
}

// imageRules adds what is known of a firmware's threads to the rules and names of its file.
type imageRules struct {
	*objfile.Module
	image *Image
}

var rootRule = &unwind.Rule{End: stack.EndComplete}

func (r imageRules) Rule(pc stack.PC) *unwind.Rule {
	rule := r.Module.Rule(pc)
	if !rule.NoCall && anyContains(r.image.roots, pc.Lookup()) {
		return rootRule
	}
	return rule
}
