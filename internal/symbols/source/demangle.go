package source

import (
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// A mangled name can refer back to its own parts, so a short one can stand for gigabytes.
const (
	longestMangled = 1 << 14
	maxLengthBits  = 16
)

// IsMangled reports whether a name looks like that of a C++ or Rust function.
func IsMangled(name string) bool {
	return strings.HasPrefix(name, "_Z") || strings.HasPrefix(name, "_R") && len(name) > 2 && strings.IndexByte("NIMXYC", name[2]) >= 0
}

// QualifiedName demangles a name and leaves out its parameters, as in "ns::Class::method".
func QualifiedName(linkage string) string {
	return demangled(linkage, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoABITags, demangle.LLVMStyle)
}

// Signature demangles a name in full, as in "ns::Class::method(int) const".
func Signature(linkage string) string { return demangled(linkage, demangle.LLVMStyle) }

func demangled(linkage string, options ...demangle.Option) (name string) {
	if !IsMangled(linkage) || len(linkage) > longestMangled {
		return linkage
	}
	defer func() {
		// The demangler panics on some malformed names.
		if recover() != nil {
			name = linkage
		}
	}()
	mangled, isStub := strings.CutSuffix(linkage, "@plt")
	name, err := demangle.ToString(mangled, append(options, demangle.MaxLength(maxLengthBits))...)
	switch {
	case err != nil || name == "":
		return linkage
	case isStub:
		return name + "@plt"
	}
	return name
}

// cloneKinds are what compilers add to the name of a part or a copy of a function.
var cloneKinds = []string{"cold", "part", "constprop", "isra", "lto_priv", "localalias", "llvm", "__uniq", "specialized", "__part", "eh"}

// TrimSuffixes turns "f.isra.0.cold" into "f": the name of the source function.
func TrimSuffixes(name string) string {
	for {
		rest, last := cutLast(name)
		if last != "" && strings.Trim(last, "0123456789ABCDEF") == "" {
			rest, last = cutLast(rest)
		} else if last != "cold" && last != "localalias" && last != "eh" {
			return name
		}
		if rest == "" || !slices.Contains(cloneKinds, last) {
			return name
		}
		name = rest
	}
}

func cutLast(name string) (rest, last string) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[:dot], name[dot+1:]
	}
	return name, ""
}
