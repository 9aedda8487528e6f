// Package firmware_test runs the commands on bare-metal programs in QEMU, and on processes under gdbserver.
package firmware_test

import (
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

func TestMain(m *testing.M) { testprog.Main(m) }

func eachBoard(t *testing.T, test func(*testing.T, testprog.Board)) {
	for _, board := range testprog.Boards {
		t.Run(board.Name, func(t *testing.T) {
			t.Parallel()
			test(t, board)
		})
	}
}
