package dwarf

import (
	"fmt"
	"math"
	"strings"

	"github.com/truestack-dev/truestack/internal/format/wire"
)

type lineFile struct {
	name value
	dir  uint64
	md5  value
	path string // empty until it is needed
}

// lineTable returns the unit's line table, which is empty if it is missing or damaged.
func (u *unit) lineTable() *lineTable {
	if u.lines != nil {
		return u.lines
	}
	u.lines = &lineTable{unit: u}
	if u.stmtList.present() {
		if err := u.lines.parseHeader(); err != nil {
			u.object.damaged("line table", u.stmtList.n, err)
			u.lines = &lineTable{unit: u}
		}
	}
	return u.lines
}

func (t *lineTable) parseHeader() error {
	o := t.unit.object
	r, offsetSize := o.record(secLine, t.unit.stmtList.n)
	version := r.U16()
	if !r.Failed() && (version < 2 || version > 5) {
		return fmt.Errorf("DWARF version %d is not supported", version)
	}
	f := format{version: uint8(version), addressSize: t.unit.addressSize, offsetSize: offsetSize}
	if version >= 5 {
		r.Skip(2) // sizes of addresses and segments
	}
	headerSize := r.Uint(int(offsetSize))
	program := r
	program.Skip(headerSize)
	t.section, t.program = o.sections[secLine].Upto(0), program.Rest()
	t.minLength = uint64(r.U8())
	if version >= 4 {
		r.Skip(1) // operations in a VLIW instruction
	}
	r.Skip(1) // default is_stmt
	t.lineBase, t.lineRange, t.opcodeBase = int32(int8(r.U8())), r.U8(), r.U8()
	t.operands = r.Bytes(uint64(t.opcodeBase) - 1)
	if r.Failed() || program.Failed() || t.lineRange == 0 || len(t.program) > math.MaxUint32 {
		return errCut
	}
	if version >= 5 {
		for _, dir := range t.readFileTable(&r, f) {
			t.dirs = append(t.dirs, dir.name)
		}
		t.files = t.readFileTable(&r, f)
	} else {
		t.readOldTables(&r, f)
	}
	if !o.data.spend(r.Pos() - t.unit.stmtList.n) {
		return errBudget
	}
	if r.Failed() {
		return errCut
	}
	return nil
}

// affords charges for entries before they are made: one takes far more memory than bytes of the table, of which it may take none.
func (t *lineTable) affords(entries uint64) bool {
	const costOfEntry = 8
	return t.unit.object.data.spend(entries * costOfEntry)
}

func (t *lineTable) readOldTables(r *wire.Reader, f format) {
	t.firstFile, t.dirs = 1, []value{{}}
	for {
		dir := f.readValue(r, classInlineString, encCString)
		if dir.size == 0 || !t.affords(1) {
			break
		}
		t.dirs = append(t.dirs, dir)
	}
	for {
		name := f.readValue(r, classInlineString, encCString)
		if name.size == 0 || !t.affords(1) {
			break
		}
		t.files = append(t.files, lineFile{name: name, dir: r.ULEB()})
		r.ULEB() // time
		r.ULEB() // size
	}
}

// readFileTable reads a DWARF 5 table of folders or files.
func (t *lineTable) readFileTable(r *wire.Reader, f format) []lineFile {
	const contentPath, contentDir, contentMD5 = 1, 2, 5
	type column struct {
		content  uint64
		class    class
		encoding encoding
	}
	columns := make([]column, r.U8())
	for i := range columns {
		columns[i].content = r.ULEB()
		columns[i].class, columns[i].encoding = f.describe(r.ULEB())
	}
	count := r.ULEB()
	if count > uint64(r.Len()) || !t.affords(count) {
		r.Fail()
		return nil
	}
	files := make([]lineFile, count)
	for i := 0; i < len(files) && !r.Failed(); i++ {
		for _, c := range columns {
			switch v := f.readValue(r, c.class, c.encoding); c.content {
			case contentPath:
				files[i].name = v
			case contentDir:
				files[i].dir = v.n
			case contentMD5:
				files[i].md5 = v
			}
		}
	}
	return files
}

// fileName returns the path of a numbered file, or "". It is not cleaned: ".." may cross a link.
func (t *lineTable) fileName(number uint64) string {
	if number-t.firstFile >= uint64(len(t.files)) {
		return ""
	}
	file := &t.files[number-t.firstFile]
	if file.path == "" {
		file.path = t.string(file.name)
		if file.dir < uint64(len(t.dirs)) {
			file.path = inFolder(t.string(t.dirs[file.dir]), file.path)
		}
		// In DWARF 5 the first folder is that of the compilation already.
		if t.firstFile == 1 || file.dir != 0 {
			file.path = inFolder(t.unit.string(t.unit.compDir), file.path)
		}
	}
	return file.path
}

// A Checksum is the MD5 of a source file.
type Checksum [16]byte

// ChecksumOf returns that of a file as it was when the code at addr was compiled. Only DWARF 5 can have one.
func (d *Data) ChecksumOf(path string, addr uint64) (sum Checksum, isKnown bool) {
	u, _ := d.find(addr)
	if u == nil {
		return sum, false
	}
	t := u.lineTable()
	for i, file := range t.files {
		if int(file.md5.size) == len(sum) && t.fileName(t.firstFile+uint64(i)) == path {
			copy(sum[:], wire.Slice(t.section, file.md5.n, uint64(len(sum))))
			// An assembler fills the column with zeros for the files that it was given none for.
			return sum, sum != Checksum{}
		}
	}
	return sum, false
}

func (t *lineTable) string(v value) string {
	if v.class == classInlineString {
		return string(wire.Slice(t.section, v.n, uint64(v.size)))
	}
	return t.unit.string(v)
}

func inFolder(dir, path string) string {
	hasDrive := len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/')
	if dir == "" || path == "" || path[0] == '/' || hasDrive {
		return path
	}
	return strings.TrimSuffix(dir, "/") + "/" + path
}
