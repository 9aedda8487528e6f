package summary

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/truestack-dev/truestack/internal/marks"
	"github.com/truestack-dev/truestack/internal/output/logical"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// Names says how more names can be had.
type Names struct {
	Off bool // the user asked for none
	// Profile is a saved profile that "report" can name, or empty if there is none.
	Profile string
	// Server is the distribution's debuginfod server, or empty if it has none or was already asked.
	Server string
}

// An owner is whose code lacks names, as far as that decides the remedy.
type owner uint8

const (
	distribution owner = iota
	user
	anonymous // a file with no build ID, which no debug file can be matched to
	unread
	runtime
	goneRuntime // a runtime that we read, but too late
	kernel
)

func ownerOf(f *logical.Function, sizesKnown bool) owner {
	isUnder := func(folder string) bool { return strings.HasPrefix(f.Module.Path, folder) }
	switch {
	case f.Kind == stack.KindKernel:
		return kernel
	case marks.IsUnknown(f.Name):
		return goneRuntime
	case f.Kind == stack.KindJIT || f.Kind == stack.KindInterpreted:
		return runtime
	case sizesKnown && !marks.WasRead(f.Module):
		return unread
	case f.Module.BuildID == "":
		return anonymous
	case !isUnder("/usr/local/") && slices.ContainsFunc([]string{"/usr/", "/lib", "/bin/", "/sbin/"}, isUnder):
		return distribution
	}
	return user
}

// addUnnamed counts a stack if its own time is in a function with no name. A wait always ends in the
// kernel, so there the innermost function of the user's counts too.
func (t *tally) addUnnamed(stacks *logical.Stacks, calls []logical.Call, weight int64, waits bool) {
	// A runtime's frame with no name counts wherever it stands, since native code may be all that it has called.
	if i := slices.IndexFunc(calls, stacks.IsUnknown); i >= 0 {
		calls = calls[:i+1]
	}
	for i, call := range slices.Backward(calls) {
		f := stacks.Describe(stacks.Function(call.Frame))
		if waits && f.Kind == stack.KindKernel && i > 0 {
			continue
		}
		// The vdso has no debug file to fetch.
		if f.Module != nil && f.Module.Path != "[vdso]" && (profile.IsAddressName(f.Name, f.Module) || marks.IsUnknown(f.Name)) {
			whose := ownerOf(&f, t.sizesKnown)
			if t.unnamed[whose] == nil {
				t.unnamed[whose] = &share{modules: map[string]int64{}}
			}
			t.unnamed[whose].add(logical.ModuleName(f.Module), weight)
		}
		return
	}
}

func (out printer) unnamed(t *tally, names Names) {
	if names.Off {
		return
	}
	owners := slices.SortedFunc(maps.Keys(t.unnamed), func(a, b owner) int {
		return cmp.Or(cmp.Compare(t.unnamed[b].weight, t.unnamed[a].weight), cmp.Compare(a, b))
	})
	for _, whose := range owners {
		if s := t.unnamed[whose]; s.weight >= max(t.weight/100, 1) {
			out.linef("%s are in functions with no name%s: %s", out.share(terminal.Yellow, s.weight, t), s.blame(), names.remedy(whose))
		}
	}
}

func (n Names) remedy(whose owner) string {
	const indent = "\n          "
	report := "truestack report " + terminal.Command([]string{terminal.Text(cmp.Or(n.Profile, "FILE.pb.gz"))}) + " -o named.html"
	afterwards := "; no new recording is needed:" + indent
	if n.Profile == "" {
		afterwards = "; a profile saved as .pb.gz can get them afterwards:" + indent
	}
	switch {
	case whose == kernel:
		return "the kernel hides its names from this user (see \"truestack doctor\"), or is not the one that was recorded; report takes --kallsyms"
	case whose == runtime:
		return "a JIT made that code and did not announce it; have it write a jitdump file or a perf map"
	case whose == goneRuntime:
		return "the runtime may have freed or moved that code before it could be read; an idle CPU lets truestack read sooner, and an interpreter needs eBPF or --capture ptrace"
	case whose == unread:
		return "the file could not be read; give a copy of it" + afterwards + report + " --elf FILE"
	case whose == anonymous:
		return "the file is stripped and has no build ID; build it without -s, and record again"
	case whose == user:
		return "the file is stripped, or changed after it ran; build it without -s, or give its debug file" + afterwards + report + " --debug-dir DIR"
	case n.Server != "":
		return "the distribution's debug files have them" + afterwards + "DEBUGINFOD_URLS=" + n.Server + " " + report
	}
	return "install the debug package (-dbgsym, -dbg or -debuginfo)" + afterwards + report
}
