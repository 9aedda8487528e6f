package dwarf_test

import (
	"iter"
	"os"
	"slices"
	"testing"

	"github.com/truestack-dev/truestack/internal/format/dwarf"
	"github.com/truestack-dev/truestack/internal/format/elf"
	"github.com/truestack-dev/truestack/internal/testprog"
)

// selfLinks offers a file as its own supplement and split unit, so that those paths run too.
type selfLinks struct{ file *elf.File }

func (l selfLinks) Supplement(_, _ string) *elf.File      { return l.file }
func (l selfLinks) Split(_, _ string) iter.Seq[*elf.File] { return slices.Values([]*elf.File{l.file}) }

// FuzzSection replaces one debug section of a sound program.
func FuzzSection(f *testing.F) {
	var images [][]byte
	for _, command := range [][2]string{{"gcc", "-gdwarf-3"}, {"gcc", "-gdwarf-5"}, {"clang-19", "-gdwarf-5"}} {
		image, err := os.ReadFile(testprog.Compile(f, command[0], command[1], "-O2", testprog.Testdata("symbolize", "chain.c"), testprog.Testdata("symbolize", "leaf.c")))
		if err != nil {
			f.Fatal(err)
		}
		file, err := elf.Parse("seed", image)
		if err != nil {
			f.Fatal(err)
		}
		for i, s := range file.Sections {
			if s.Addr == 0 && s.Size > 0 {
				f.Add(uint8(len(images)), uint8(i), file.RawData(&s))
			}
		}
		images = append(images, image)
	}
	f.Fuzz(func(t *testing.T, which, section uint8, contents []byte) {
		image := images[int(which)%len(images)]
		file, err := elf.Parse("prog", slices.Concat(image, contents))
		if err != nil {
			t.Fatal(err)
		}
		replaced := &file.Sections[int(section)%len(file.Sections)]
		replaced.Offset, replaced.Size = uint64(len(image)), uint64(len(contents))
		data := dwarf.New(file, selfLinks{file}, &elf.Inflater{}, func(error) {})
		defer data.Close()
		for _, addr := range data.AppendBounds(nil) {
			for _, frame := range data.AppendFrames(nil, addr) {
				if frame.Function != nil {
					frame.Function.Qualified()
					data.ChecksumOf(frame.Function.DeclFile(), addr)
				}
			}
			data.RulesOutTailCall(addr, addr+2)
			data.Locals(addr)
			data.Global(addr)
		}
	})
}
