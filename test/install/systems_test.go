package install_test

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/truestack-dev/truestack/internal/testprog"
)

// TestOtherSystemsTypeCheck takes seconds, where compiling for each system would take a minute.
func TestOtherSystemsTypeCheck(t *testing.T) {
	for _, system := range []string{"linux/arm64", "darwin/arm64", "windows/amd64"} {
		t.Run(system, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(system, "/")
			list := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,ImportMap", ".", "./cmd/truestack", "./symbolize", "./vmtrace")
			list.Dir = testprog.Root()
			list.Env = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
			checked := map[string]*types.Package{"unsafe": types.Unsafe}
			for listing := json.NewDecoder(strings.NewReader(testprog.Output(t, list))); listing.More(); {
				p := listedPackage{checked: checked}
				if err := listing.Decode(&p); err != nil {
					t.Fatal(err)
				}
				if checked[p.ImportPath] == nil {
					checked[p.ImportPath] = p.check(t, goarch)
				}
			}
			if checked[module+"/internal/cli"] == nil {
				t.Error("the command was not checked")
			}
		})
	}
}

const module = "github.com/truestack-dev/truestack"

// A listedPackage comes after all that it imports.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles         []string
	ImportMap       map[string]string

	checked map[string]*types.Package
}

func (p *listedPackage) Import(path string) (*types.Package, error) {
	if vendored, ok := p.ImportMap[path]; ok {
		path = vendored
	}
	return p.checked[path], nil
}

func (p *listedPackage) check(t *testing.T, goarch string) *types.Package {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	config := types.Config{Importer: p, Sizes: types.SizesFor("gc", goarch), IgnoreFuncBodies: !strings.HasPrefix(p.ImportPath, module)}
	checked, err := config.Check(p.ImportPath, positions, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	return checked
}
