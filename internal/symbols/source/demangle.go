package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/truestack-dev/truestack/internal/symbols/itanium"
	"github.com/truestack-dev/truestack/internal/symbols/rust"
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

// QualifiedName demangles a name and leaves out its parameters, as in "ns::Class::method". Code that a
// compiler has made from a function, and that the function may call, keeps its suffix: "f._omp_fn.0".
func QualifiedName(linkage string) string {
	return demangled(linkage, func(mangled string) (string, error) {
		mangled, suffix := cutSuffix(mangled)
		name, err := demangle.ToString(mangled, demangle.NoParams, demangle.NoEnclosingParams, demangle.NoABITags, demangle.LLVMStyle, demangle.NoRust, lengthLimit)
		return name + shownSuffix(suffix), err
	})
}

// Signature demangles a name in full, as in "ns::Class::method(int) const".
func Signature(linkage string) string {
	return demangled(linkage, func(mangled string) (string, error) {
		if signature, ok := itanium.Signature(mangled, 1<<maxLengthBits); ok {
			return signature, nil
		}
		return demangle.ToString(mangled, demangle.LLVMStyle, demangle.NoRust, lengthLimit)
	})
}

var lengthLimit = demangle.MaxLength(maxLengthBits)

func demangled(linkage string, asCxx func(string) (string, error)) (name string) {
	if !IsMangled(linkage) || len(linkage) > longestMangled {
		return linkage
	}
	defer func() {
		// The C++ demangler panics on some malformed names.
		if recover() != nil {
			name = linkage
		}
	}()
	mangled := strings.TrimSuffix(linkage, "@plt")
	stub := linkage[len(mangled):]
	if name, suffix, ok := rust.Demangle(mangled, 1<<maxLengthBits); ok {
		return cmp.Or(name, mangled) + shownSuffix(suffix) + stub
	}
	if strings.HasPrefix(mangled, "_R") {
		return linkage
	}
	name, err := asCxx(mangled)
	if err != nil || name == "" {
		return linkage
	}
	return name + stub
}

// cutSuffix splits a C++ name at the first dot before which it is whole. GCC's coroutines have one inside.
func cutSuffix(name string) (mangled, suffix string) {
	const tries = 8
	end := 0
	for range tries {
		dot := strings.IndexByte(name[end:], '.')
		if dot < 0 {
			break
		}
		end += dot
		if _, err := demangle.ToAST(name[:end]); err == nil {
			return name[:end], name[end:]
		}
		end++
	}
	return name, ""
}

// coroutineParts are what clang splits the body of a coroutine into.
var coroutineParts = []string{".resume", ".destroy", ".cleanup"}

// shownSuffix drops a suffix that stands for the function's own code. A bare number tells copies apart.
func shownSuffix(suffix string) string {
	const stem = "f"
	suffix = TrimSuffixes(stem + suffix)[len(stem):]
	if strings.Trim(suffix, ".0123456789") == "" || slices.Contains(coroutineParts, suffix) {
		return ""
	}
	return suffix
}

// isGlue reports whether a function is one that clang puts between a coroutine and an await_suspend.
func isGlue(linkage string) bool { return strings.Contains(linkage, ".__await_suspend_wrapper") }

// cloneKinds are what compilers add to the name of a part or a copy of a function.
var cloneKinds = []string{"cold", "warm", "part", "constprop", "isra", "lto_priv", "localalias", "llvm", "__uniq", "specialized", "__part", "eh"}

// TrimSuffixes turns "f.isra.0.cold" into "f": the name of the source function.
func TrimSuffixes(name string) string {
	for {
		rest, last := cutLast(name)
		if last != "" && strings.Trim(last, "0123456789ABCDEF") == "" {
			rest, last = cutLast(rest)
		} else if last != "cold" && last != "warm" && last != "localalias" && last != "eh" {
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
