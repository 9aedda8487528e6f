/* Unwinds the first thread of a core file with libdw, warm, and prints its frames and the nanoseconds for a walk. */
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

static int count(Dwfl_Frame *frame, void *frames)
{
	Dwarf_Addr pc;
	*(int *)frames += dwfl_frame_pc(frame, &pc, NULL);
	return DWARF_CB_OK;
}

int main(int argc, char **argv)
{
	enum { WALKS = 2000 };
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf, .find_debuginfo = dwfl_standard_find_debuginfo};
	elf_version(EV_CURRENT);
	Elf *core = elf_begin(open(argv[1], O_RDONLY), ELF_C_READ_MMAP, NULL);
	Dwfl *dwfl = dwfl_begin(&callbacks);
	if (dwfl_core_file_report(dwfl, core, argv[2]) < 0 || dwfl_report_end(dwfl, NULL, NULL) != 0)
		return 1;
	int pid = dwfl_core_file_attach(dwfl, core), frames = 0, ignored = 0;
	dwfl_getthread_frames(dwfl, pid, count, &frames);
	clock_t start = clock();
	for (int i = 0; i < WALKS; i++)
		dwfl_getthread_frames(dwfl, pid, count, &ignored);
	printf("%d %f\n", frames, (clock() - start) * 1e9 / CLOCKS_PER_SEC / WALKS);
}
