/* A program that has Python as a library: embed SCRIPT SECONDS. */
#include <Python.h>

__attribute__((noipa)) static int run_script(const char *path)
{
	return PyRun_SimpleFile(fopen(path, "r"), path) != 0;
}

int main(int argc, char **argv)
{
	PyConfig config;

	PyConfig_InitPythonConfig(&config);
	PyConfig_SetBytesArgv(&config, argc, argv);
	Py_InitializeFromConfig(&config);
	int failed = run_script(argv[1]);
	return Py_FinalizeEx() || failed;
}
