package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A byteSize is a flag such as 4096, 256K or 8MiB.
type byteSize int

func (s *byteSize) Set(text string) error {
	number, shift := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I"), 0
	if digits, ok := strings.CutSuffix(number, "K"); ok {
		number, shift = digits, 10
	} else if digits, ok := strings.CutSuffix(number, "M"); ok {
		number, shift = digits, 20
	}
	n, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		return errors.New("it is not a size such as 4096, 256K or 8M")
	}
	*s = byteSize(n << shift)
	return nil
}

func (s *byteSize) String() string { return fmt.Sprintf("%dK", *s>>10) }

func (*byteSize) Type() string { return "size" }
