package limits_test

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestCoreWithTooManyNotes(t *testing.T) {
	const headers, notesSize = 64 + 56, 12 << 21
	header := elf.Header64{Type: uint16(elf.ET_CORE), Machine: uint16(elf.EM_X86_64), Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	core, _ := binary.Append(nil, binary.LittleEndian, header)
	core, _ = binary.Append(core, binary.LittleEndian, elf.Prog64{Type: uint32(elf.PT_NOTE), Off: headers, Filesz: notesSize})
	wantLine(t, capped(t, 200, `truestack dump "$1"`, testprog.WriteFile(t, "core", string(append(core, make([]byte, notesSize)...)))), 1, "over a million notes")
}

func TestCoreWithTooManySegments(t *testing.T) {
	const inSection, segments = 0xffff, 1<<20 + 1 // so large a count is kept in the first section
	header := elf.Header64{Type: uint16(elf.ET_CORE), Machine: uint16(elf.EM_X86_64), Shoff: 64, Shentsize: 64, Shnum: 1, Phoff: 128, Phentsize: 56, Phnum: inSection}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	core, _ := binary.Append(nil, binary.LittleEndian, header)
	core, _ = binary.Append(core, binary.LittleEndian, elf.Section64{Info: segments})
	script := fmt.Sprintf(`truncate -s %d "$1"; truestack dump "$1"`, 128+56*segments)
	wantLine(t, capped(t, 400, script, testprog.WriteFile(t, "core", string(core))), 1, "over a million segments")
}

// A few bytes say how much memory a decoder is to set aside.
func TestCoreThatClaimsAHugeWindow(t *testing.T) {
	withSum := func(data string) string {
		return string(binary.LittleEndian.AppendUint32([]byte(data), crc32.ChecksumIEEE([]byte(data))))
	}
	const fourGiB = "\x28"
	for name, data := range map[string]string{
		"zstd": "\x28\xb5\x2f\xfd\x00\xb0" + "\x21\x00\x00" + elf.ELFMAG,
		"xz":   "\xfd7zXZ\x00" + withSum("\x00\x01") + withSum("\x02\x00\x21\x01"+fourGiB+"\x00\x00\x00") + "\x01\x00\x03" + elf.ELFMAG + "\x00",
	} {
		t.Run(name, func(t *testing.T) {
			wantLine(t, capped(t, 200, `truestack dump "$1"`, testprog.WriteFile(t, "core", data)), 1, "window")
		})
	}
}
