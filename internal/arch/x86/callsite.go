package x86

import "github.com/truestack-dev/truestack/internal/arch"

// FollowsCall implements arch.CPU. Instructions cannot be decoded backwards, so it accepts any
// bytes that would be a call ending exactly at addr.
func FollowsCall(text arch.Text, addr uint64) bool {
	data, start := text.Loaded(addr - 1)
	if len(data) == 0 {
		return true
	}
	before := data[:addr-start]
	const callRelative, relativeLen, longestIndirect = 0xe8, 5, 7
	if len(before) >= relativeLen && before[len(before)-relativeLen] == callRelative {
		return true
	}
	for n := 2; n <= min(longestIndirect, len(before)); n++ {
		if indirectCallLen(before[len(before)-n:]) == n {
			return true
		}
	}
	return false
}

// indirectCallLen returns the length of the "call r/m" that code starts with, or 0. A prefix
// would not change where it ends.
func indirectCallLen(code []byte) int {
	mod, operation, rm := code[1]>>6, code[1]>>3&7, code[1]&7
	if code[0] != 0xff || operation != 2 {
		return 0
	}
	n := 2
	if mod != 3 && rm == 4 {
		if len(code) < 3 {
			return 0
		}
		n, rm = 3, code[2]&7
	}
	switch {
	case mod == 1:
		n++
	case mod == 2 || mod == 0 && rm == 5:
		n += 4
	}
	return n
}
