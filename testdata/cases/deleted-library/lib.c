void run(void (*callback)(double), double seconds)
{
	volatile char pad[100];

	pad[0] = 1;
	callback(seconds);
}
