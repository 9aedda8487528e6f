package procfs

import "os"

// Memory reads a running process at its addresses. It takes a descriptor only while it is in use.
type Memory struct {
	PID  int
	file *os.File
}

// ReadAt implements io.ReaderAt.
func (m *Memory) ReadAt(p []byte, addr int64) (int, error) {
	if m.file == nil {
		tid, err := LiveThread(m.PID)
		if err != nil {
			return 0, err
		}
		m.file, err = os.Open(Path(tid, "mem"))
		if err != nil {
			return 0, err
		}
	}
	return readAt(m.file, p, addr)
}

// Close gives up the descriptor, which is tied to the program that the process ran when it was
// opened. A later read opens another.
func (m *Memory) Close() error {
	if m.file == nil {
		return nil
	}
	defer func() { m.file = nil }()
	return m.file.Close()
}
