package objfile

import "slices"

// AnotherExports reports whether a file of another name, among all that are open, defines a name for the loader.
func (m *Module) AnotherExports(name string) bool {
	return slices.ContainsFunc(m.owner.all, func(other *Module) bool {
		return other.File.Path != m.File.Path && other.exports(name)
	})
}

func (m *Module) exports(name string) bool {
	for range m.File.Exported(name) {
		return true
	}
	return false
}
