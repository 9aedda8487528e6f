/* Runs its arguments under an event that asks for build IDs in records of mappings, as
 * "perf record --buildid-mmap" does. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_DUMMY,
		.mmap = 1, .mmap2 = 1, .build_id = 1,
	};

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		int fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
		if (fd < 0 || mmap(NULL, 65 * 4096, PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED) {
			perror("perf_event_open");
			return 1;
		}
	}
	if (fork() == 0)
		return execv(argv[1], argv + 1);
	wait(NULL);
	return 0;
}
