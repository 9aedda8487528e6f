// Firmware whose sensor thread reads a register at an address where the board has no device.
#include "firmware.h"

enum { SENSOR_BASE = 0xf000000, TEMPERATURE = 4 };

static struct k_thread sensor;
static STACK(sensor_stack);

KEEP static word read_register(word offset) { return REGISTER(word, SENSOR_BASE + offset); }

KEEP static void log_temperature(void)
{
	print_decimal(read_register(TEMPERATURE));
	print(" degrees\n");
}

static void sensor_main(void)
{
	for (;;)
		log_temperature();
}

int main(void)
{
	thread_create(&sensor, "sensor", sensor_stack, sensor_main);
	thread_switch(&sensor);
	return 0;
}
