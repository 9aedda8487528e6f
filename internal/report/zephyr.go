package report

import (
	"errors"

	"github.com/truestack-dev/truestack/internal/firmware"
	"github.com/truestack-dev/truestack/internal/profile"
)

func readZephyr(in *input) (*profile.Profile, error) {
	if len(in.ELFs) != 1 {
		return nil, errors.New("it is a Zephyr log, which holds only addresses; name the build's zephyr.elf with one --elf")
	}
	modules := in.Modules
	modules.Warn = in.warnOfSamples
	image, err := firmware.Open(in.ELFs[0], modules)
	if err != nil {
		return nil, err
	}
	defer image.Close()
	return image.ReadPerf(in)
}
