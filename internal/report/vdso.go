package report

import (
	stdelf "debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/truestack-dev/truestack/internal/capture"
	"github.com/truestack-dev/truestack/internal/capture/machine"
	"github.com/truestack-dev/truestack/internal/process/objfile"
)

var ownMachine = map[string]stdelf.Machine{"amd64": stdelf.EM_X86_64, "arm64": stdelf.EM_AARCH64, "riscv64": stdelf.EM_RISCV}

// ownVDSO gives this process's vdso, if that is the same.
func (b *binaries) ownVDSO(w wanted, modules *objfile.Modules) (*objfile.Module, error) {
	if m, err := machine.Find(ownMachine[runtime.GOARCH], 8); modules == nil && err == nil {
		modules = b.modulesFor(m.CPU)
	}
	if modules != nil && (w.buildID != "" || b.sameBoot()) {
		module, err := modules.LiveOpener(capture.Thread{}, time.Time{})(capture.Mapping{Path: capture.VDSO, End: ^uint64(0)})
		if err == nil && (w.buildID == "" || sameBuild(w.buildID, module.Code.Module().BuildID)) {
			return module, nil
		}
	}
	return nil, errors.New("it is not known to be this kernel's; 'perf archive' saves a copy")
}

// sameBoot reports whether the profile was recorded on this machine since it last started.
func (b *binaries) sameBoot() bool {
	var seconds float64
	uptime, _ := os.ReadFile("/proc/uptime")
	_, err := fmt.Sscan(string(uptime), &seconds)
	return err == nil && b.recordedHere && (b.recorded.IsZero() || time.Since(b.recorded).Seconds() < seconds)
}
