package firmware

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/truestack-dev/truestack/internal/capture/zephyr"
	"github.com/truestack-dev/truestack/internal/failure"
	"github.com/truestack-dev/truestack/internal/output/terminal"
	"github.com/truestack-dev/truestack/internal/profile"
	"github.com/truestack-dev/truestack/stack"
)

// A rawSample is a distinct list of addresses.
type rawSample struct {
	addrs []uint64
	count int64
}

// ReadPerf makes a profile of the buffers that Zephyr's "perf printbuf" has printed in a log.
func (im *Image) ReadPerf(log io.Reader) (*profile.Profile, error) {
	samples, err := im.readSamples(log)
	if err != nil {
		return nil, err
	}
	p := &profile.Profile{Event: profile.PlainSamples, Unit: "count", Period: 1}
	builder := profile.NewBuilder(p)
	style := im.styleOf(samples)
	var trace stack.Trace
	var total, unfit int64
	for _, s := range samples {
		total += s.count
		if !im.resolve(s.addrs, style, &trace) {
			unfit += s.count
		}
		builder.Add(profile.Sample{Thread: builder.Thread(profile.Thread{}), Stack: builder.Intern(&trace), Count: s.count, Value: s.count})
	}
	mismatch := failure.Of(failure.ErrWrongBinary, fmt.Errorf("%s of the samples have addresses that are no calls or no code in %s; the likely cause is that it is not the ELF file of the build that ran",
		terminal.Percent(unfit, total), im.file.Path))
	if unfit > total/2 {
		return nil, mismatch
	} else if unfit > total/20 {
		im.modules.Warn(mismatch)
	}
	p.Symbolize(nil)
	return p, nil
}

func (im *Image) readSamples(log io.Reader) (samples []rawSample, err error) {
	indexes := map[string]int{}
	var key []byte
	reader := zephyr.PerfReader{
		IsCode: func(addr uint64) bool { return anyContains(im.text, addr) }, Warn: im.modules.Warn,
		Sample: func(addrs []uint64) {
			key = key[:0]
			for _, addr := range addrs {
				key = binary.AppendUvarint(key, addr)
			}
			i, ok := indexes[string(key)]
			if !ok {
				i = len(samples)
				indexes[string(key)] = i
				samples = append(samples, rawSample{addrs: slices.Clone(addrs)})
			}
			samples[i].count++
		},
	}
	err = reader.Read(log)
	return samples, err
}

// styleOf lets the samples vote, since a capture does not say which release made it.
func (im *Image) styleOf(samples []rawSample) linkStyle {
	if style := im.style(); style != linkUnsure {
		return style
	}
	votes := map[linkStyle]int64{}
	for _, s := range samples {
		votes[im.styleShownBy(s.addrs)] += s.count
	}
	switch {
	case votes[linkAlways] > votes[linkCompact]:
		return linkAlways
	case votes[linkAlways] < votes[linkCompact]:
		return linkCompact
	}
	return linkUnsure
}
