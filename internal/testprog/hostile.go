package testprog

import "testing"

// HostileCommands returns, by name, programs whose frames are costly for a plan to follow, and two whose
// frames are "sound". Each takes a number of seconds, and then prints what testdata/toy/hostile.c says.
func HostileCommands(t testing.TB) map[string][]string {
	source := Testdata("toy", "hostile.c")
	toy := Compile(t, "gcc", "-O2", source)
	library := Compile(t, "gcc", "-O2", "-shared", "-fPIC", "-DLIBRARY", source)
	commands := map[string][]string{}
	for _, shape := range []string{"sound", "cycle", "unmapped", "scattered"} {
		commands["toy-"+shape] = []string{toy, shape}
	}
	for _, shape := range []string{"sound", "deep", "cycle", "huge"} {
		commands["python-"+shape] = []string{Need(t, "/usr/bin/python3"), Testdata("python", "hostile.py"), library, shape}
	}
	return commands
}
