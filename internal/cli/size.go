package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A byteSize is a flag such as 4096, 256K or 8MiB.
type byteSize int

var sizeUnits = []string{"K", "M", "G"}

func (s *byteSize) Set(text string) error {
	number, shift := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I"), 0
	for i, unit := range sizeUnits {
		if digits, ok := strings.CutSuffix(number, unit); ok && shift == 0 {
			number, shift = digits, 10*(i+1)
		}
	}
	n, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return errors.New("it is not a size such as 4096, 256K, 8M or 1G")
	}
	*s = byteSize(n << shift)
	return nil
}

func (s *byteSize) String() string {
	n, suffix := *s, ""
	for _, unit := range sizeUnits {
		if n == 0 || n%1024 != 0 {
			break
		}
		n, suffix = n/1024, unit
	}
	return fmt.Sprintf("%d%s", n, suffix)
}

func (*byteSize) Type() string { return "size" }
