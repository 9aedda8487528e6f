package testprog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each runs a test with each of the programs that a variable lists, or else with the usual one.
func Each(t *testing.T, variable, usual string, test func(t *testing.T, program string)) {
	for program := range strings.FieldsSeq(cmp.Or(os.Getenv(variable), usual)) {
		name := program
		if filepath.IsAbs(program) {
			name = filepath.Base(filepath.Dir(filepath.Dir(program)))
		}
		t.Run(name, func(t *testing.T) { test(t, Need(t, program)) })
	}
}

// Beside returns another program of the same installation.
func Beside(t testing.TB, program, other string) string {
	t.Helper()
	resolved, err := filepath.EvalSymlinks(program)
	if err != nil {
		t.Fatal(err)
	}
	return Need(t, filepath.Join(filepath.Dir(resolved), other))
}

// TypeScript returns a command in which its compiler checks that many thousand lines.
func TypeScript(t testing.TB, node string, thousands int) []string {
	const unit = `interface Row%[1]d<T> { id: %[1]d; value: T; next?: Row%[1]d<T[]> }
type Keys%[1]d<T> = { [K in keyof T as ` + "`get${Capitalize<K & string>}`" + `]: () => T[K] };
export class Store%[1]d<T extends { name: string }> extends Map<string, Row%[1]d<T>> {
  async load(ids: string[]): Promise<Keys%[1]d<Pick<T, "name">>[]> {
    return (await Promise.all(ids.map(async (id) => this.get(id)!))).filter((r) => r.id > 0).map((r) => ({ getName: () => r.value.name }));
  }
}
`
	var source strings.Builder
	for i := range thousands * 1000 / strings.Count(unit, "\n") {
		fmt.Fprintf(&source, unit, i)
	}
	compiler := Tool(t, "typescript/node_modules/typescript/lib/tsc.js")
	return []string{node, compiler, "--strict", "--target", "es2022", "--outDir", TempDir(t), WriteFile(t, "input.ts", source.String())}
}

// Javac returns a command that compiles that many thousand lines.
func Javac(t testing.TB, java string, thousands int) []string {
	const unit = `class Store%[1]d<T extends Comparable<T>> extends HashMap<String, List<T>> {
  record Row<U>(int id, U value) {}
  Map<Integer, List<T>> load(Collection<String> ids) {
    return ids.stream().flatMap(id -> get(id).stream()).sorted().map(v -> new Row<>(%[1]d, v)).collect(Collectors.groupingBy(Row::id, Collectors.mapping(Row::value, Collectors.toList())));
  }
}
`
	var source strings.Builder
	source.WriteString("import java.util.*;\nimport java.util.stream.*;\n")
	for i := range thousands * 1000 / strings.Count(unit, "\n") {
		fmt.Fprintf(&source, unit, i)
	}
	return []string{Beside(t, java, "javac"), "-d", TempDir(t), WriteFile(t, "Input.java", source.String())}
}

// JVM compiles the programs in testdata/jvm, and returns a command that lacks only a class to run.
func JVM(t testing.TB, java string) []string {
	dir := buildOnce(t, "programs of "+java, func(dir string) {
		javac := Beside(t, java, "javac")
		sources, _ := filepath.Glob(Testdata("jvm", "*.java"))
		Run(t, "", javac, append(sources, "-d", dir)...)
		include := filepath.Join(filepath.Dir(javac), "..", "include")
		Run(t, "", "gcc", "-O2", "-shared", "-fPIC", "-I", include, "-I", include+"/linux", Testdata("jvm", "calls.c"), "-o", dir+"/libcalls.so")
	})
	return []string{java, "-Xmx64m", "-XX:CompressedClassSpaceSize=16m", "-XX:ReservedCodeCacheSize=32m", "-Djava.library.path=" + dir, "-cp", dir}
}

// VirtualThreads returns a folder with the class Virtual, which needs JDK 21 or later.
func VirtualThreads(t testing.TB, java string) string {
	return buildOnce(t, "virtual threads of "+java, func(dir string) {
		Run(t, "", Beside(t, java, "javac"), "-d", dir, Testdata("jvm", "virtual", "Virtual.java"))
	})
}

// Gcore returns a core file of a running process.
func Gcore(t testing.TB, pid string) string {
	t.Helper()
	core := filepath.Join(t.TempDir(), "core")
	Run(t, "", "gdb", "-nx", "-batch", "-readnever", "-p", pid, "-ex", "gcore "+core)
	return core
}

// PythonLibrary returns a command in which Python compiles the top of its own library, some times over.
func PythonLibrary(python string, times int) []string {
	const script = `import compileall, os, sys, tempfile
with tempfile.TemporaryDirectory() as sys.pycache_prefix:
    for _ in range(int(sys.argv[1])):
        compileall.compile_dir(os.path.dirname(os.__file__), maxlevels=0, force=True, quiet=2, optimize=[0, 1, 2])`
	return []string{python, "-c", script, fmt.Sprint(times)}
}
