package stack

import (
	"fmt"
	"path"
)

// Name returns the function's name or, failing that, the best description of where the frame is.
func (f *Frame) Name() string {
	switch {
	case f.Function != "":
		return f.Function
	case f.Module != nil:
		return f.Module.NameAt(f.ModulePC().Addr())
	default:
		return "[unknown]"
	}
}

// NameAt describes one of the module's own addresses without symbols, as in "libz.so.1+0x4a20".
func (m *Module) NameAt(addr uint64) string {
	return fmt.Sprintf("%s+%#x", path.Base(m.Path), addr-m.Base)
}
