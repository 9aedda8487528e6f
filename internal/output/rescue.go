package output

import (
	"errors"
	"os"

	"github.com/truestack-dev/truestack/internal/output/pprof"
	"github.com/truestack-dev/truestack/internal/profile"
)

// Rescue saves a profile in a new file that only its owner can read, in the first of some usual
// folders that takes it, and returns the file's path.
func Rescue(p *profile.Profile) (path string, err error) {
	dirs := []string{os.TempDir(), "/var/tmp"}
	if home, err := os.UserHomeDir(); err == nil {
		dirs = append(dirs, home)
	}
	for _, dir := range append(dirs, ".") {
		path, err = saveIn(dir, p)
		if err == nil {
			break
		}
	}
	return path, err
}

func saveIn(dir string, p *profile.Profile) (string, error) {
	file, err := os.CreateTemp(dir, "truestack-*.pb.gz")
	if err != nil {
		return "", err
	}
	if err := errors.Join(pprof.Write(file, p), file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
