// Answers requests, stalls once to rebuild an index, and logs from when to when it answered none.
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

static void answer_requests(void)
{
	for (long i = 0; i < 150000000; i++)
		sink = sink * 31 + i;
}

static void rebuild_index(void)
{
	for (long i = 0; i < 80000000; i++)
		sink = sink * 33 ^ i;
}

static void print_time(const char *before)
{
	struct timespec now;
	char text[16];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(text, sizeof(text), "%T", localtime(&now.tv_sec));
	printf("%s%s.%03ld", before, text, now.tv_nsec / 1000000);
}

int main(void)
{
	answer_requests();
	print_time("stalled from ");
	rebuild_index();
	print_time(" to ");
	putchar('\n');
	answer_requests();
	return 0;
}
