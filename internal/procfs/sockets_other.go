//go:build !linux

package procfs

func unixPeer(string) string { return "" }
