//go:build !linux || !amd64

package main

import (
	"errors"
	"io"
)

func runMain(io.Writer, string) error { return errors.New("this VM runs only on Linux on x86-64") }
