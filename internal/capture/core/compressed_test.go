package core

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/truestack-dev/truestack/internal/testprog"
)

var plainCore = elf.ELFMAG + strings.Repeat("some text, ", 30) + strings.Repeat("\x00", 70<<10) + "the end"

// compressedCores returns plainCore in each form, with small windows.
func compressedCores(t testing.TB) (cores [][]byte) {
	for _, open := range []func(io.Writer) (io.WriteCloser, error){
		func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithWindowSize(1<<10)) },
		func(w io.Writer) (io.WriteCloser, error) {
			packer := lz4.NewWriter(w)
			return packer, packer.Apply(lz4.BlockSizeOption(lz4.Block64Kb))
		},
		func(w io.Writer) (io.WriteCloser, error) { return xz.WriterConfig{DictCap: 1 << 12}.NewWriter(w) },
		func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	} {
		var packed bytes.Buffer
		packer, err := open(&packed)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.WriteString(packer, plainCore); err != nil || packer.Close() != nil {
			t.Fatal("cannot compress")
		}
		cores = append(cores, packed.Bytes())
	}
	return cores
}

func emptyFile(t testing.TB) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "core"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}

func TestCoreThatDecompressesPastTheLimitIsRefused(t *testing.T) {
	for _, data := range compressedCores(t) {
		out := emptyFile(t)
		err := inflateUpTo(out, data, 1<<20)
		if whole, _ := io.ReadAll(out); err != nil || string(whole) != plainCore {
			t.Errorf("%s gives %d bytes, %v", compressionOf(data).name, len(whole), err)
		}
		if err := inflateUpTo(out, data, 64<<10); err == nil || !strings.Contains(err.Error(), "decompress it yourself") {
			t.Errorf("past the limit, %s gives %v", compressionOf(data).name, err)
		}
	}
}

func TestWindowOfEachXZBlockIsChecked(t *testing.T) {
	packed := func(dictionary string) string { // with threads, the header of a block has its sizes too
		cmd := exec.Command(testprog.Need(t, "xz"), "--threads=2", "--lzma2=preset=0,dict="+dictionary)
		cmd.Stdin = strings.NewReader(plainCore)
		return testprog.Output(t, cmd)
	}
	largest := packed("64MiB")
	if err := Inflate(emptyFile(t), []byte(largest)); err != nil {
		t.Error(err)
	}
	if err := Inflate(emptyFile(t), []byte(largest+packed("65MiB"))); err == nil || !strings.Contains(err.Error(), "over 64 MiB") {
		t.Errorf("a later block with a larger window gives %v", err)
	}
}

func FuzzCompressed(f *testing.F) {
	for _, data := range compressedCores(f) {
		f.Add(data)
	}
	out := emptyFile(f)
	f.Fuzz(func(_ *testing.T, data []byte) {
		if IsCompressed(data) {
			_ = inflateUpTo(out, data, 1<<20) // only a panic or a hang is wrong
		}
	})
}
