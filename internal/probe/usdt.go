//go:build linux

package probe

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/truestack-dev/truestack/internal/capture/bpf"
	"github.com/truestack-dev/truestack/internal/format/elf"
)

// USDT returns a probe on every site of a statically defined tracing point.
func USDT(r Request) (*bpf.Probe, error) {
	wanted := r.Group + ":" + r.Name
	return r.inFirstFile("USDT probe", wanted, func(file *elf.File, others *suggestions) (sites []bpf.Site, err error) {
		for point := range file.TracingPoints() {
			name := point.Provider + ":" + point.Name
			// DTrace shows two underscores as a dash.
			if strings.ReplaceAll(name, "__", "-") != strings.ReplaceAll(wanted, "__", "-") {
				others.consider(name)
				continue
			}
			site := bpf.Site{Weight: bpf.CountsOne}
			site.Offset, err = fileOffset(file, point.Addr)
			if err == nil && point.Semaphore != 0 {
				site.Semaphore, err = fileOffset(file, point.Semaphore)
			}
			if err == nil && r.Weight != "" {
				site.Weight, err = r.usdtWeight(file, point.Addr, point.Arguments)
			}
			if err != nil {
				return nil, err
			}
			sites = append(sites, site)
		}
		return sites, nil
	})
}

// An argument is its size in bytes, negative if it is signed, and an operand in the assembler's syntax.
var usdtArgument = regexp.MustCompile(`(-?)(\d+)(f?)@(\[[^\]]*\]|\S+)`)

func (r *Request) usdtWeight(file *elf.File, site uint64, list string) (bpf.Weight, error) {
	n, err := r.argument()
	if err != nil {
		return bpf.Weight{}, err
	}
	arguments := usdtArgument.FindAllStringSubmatch(list, -1)
	if n >= len(arguments) {
		return bpf.Weight{}, fmt.Errorf("%s has %d arguments, so there is no %s; arg0 is the first", r.Name, len(arguments), r.Weight)
	}
	signed, isFloat, text := arguments[n][1] != "", arguments[n][3] != "", arguments[n][4]
	size, _ := strconv.Atoi(arguments[n][2])
	weight, ok := operandWeight(text, func(name string) (int64, bool) {
		symbol, found := file.LookupSymbol(name)
		return int64(symbol.Value - site), found
	})
	if !ok || isFloat || size < 1 || size > 8 {
		return weight, fmt.Errorf("%s is %s, which cannot be read as an integer; weigh another argument", r.Weight, arguments[n][0])
	}
	weight.Size, weight.Signed = size, signed
	return weight, nil
}
