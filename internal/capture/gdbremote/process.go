package gdbremote

import (
	"encoding/xml"
	"strconv"

	"github.com/truestack-dev/truestack/internal/format/elf"
)

func (c *Client) readAuxv(wordSize int) { c.auxv = elf.ParseAuxv(c.transfer("auxv", ""), wordSize) }

// IsProcess reports whether the target is a process of an operating system, as gdbserver's is.
func (c *Client) IsProcess() bool { return len(c.auxv) > 0 }

// Aux returns an entry of a process's auxiliary vector, or 0.
func (c *Client) Aux(key uint64) uint64 { return c.auxv[key] }

// A Library is a shared library that a process has loaded.
type Library struct {
	Path string
	Bias uint64
}

// Libraries lists those of a halted process.
func (c *Client) Libraries() (libraries []Library) {
	var list struct {
		Libraries []struct {
			Name string `xml:"name,attr"`
			Bias string `xml:"l_addr,attr"`
		} `xml:"library"`
	}
	_ = xml.Unmarshal(c.transfer("libraries-svr4", ""), &list) // a static program has no list
	for _, l := range list.Libraries {
		if bias, err := strconv.ParseUint(l.Bias, 0, 64); err == nil {
			libraries = append(libraries, Library{l.Name, bias})
		}
	}
	return libraries
}
