// Two threads wait, and the third faults in a leaf. With HANG it spins there instead.
#include "firmware.h"

static struct k_thread sensor, logger, parser;
static STACK(sensor_stack);
static STACK(logger_stack);
static STACK(parser_stack);
static volatile long sink;

KEEP void wait_for_data(void)
{
	thread_switch(&logger);
	sink++;
}

KEEP void sensor_main(void)
{
	wait_for_data();
	sink++;
}

KEEP void flush(int pending)
{
	char line[sink + 8]; // so that the walk needs the saved frame pointer

	sink = (word)line & 7;
	if (pending > 0)
		flush(pending - 1);
	else
		thread_switch(&parser);
	sink++;
}

KEEP void logger_main(void)
{
	flush(1);
	sink++;
}

KEEP void read_field(void)
{
#ifdef HANG
	while (sink >= 0)
		;
#endif
	__asm__ volatile(FAULT);
	sink++;
}

INLINE void parse_header(void)
{
	read_field();
	sink++;
}

KEEP void parse(void)
{
	parse_header();
	sink++;
}

KEEP void parser_main(void)
{
	print("*** Booting the truestack fixture ***\n");
	parse();
	sink++;
}

int main(void)
{
	thread_create(&parser, "parser", parser_stack, parser_main);
	thread_create(&logger, "logger", logger_stack, logger_main);
	thread_create(&sensor, "sensor", sensor_stack, sensor_main);
	thread_switch(&sensor);
	return 0;
}
