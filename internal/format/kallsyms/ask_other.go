//go:build !linux

package kallsyms

func newPrinter() func(addr uint64) []byte { return nil }
