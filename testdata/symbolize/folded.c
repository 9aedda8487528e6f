volatile unsigned sink;

__attribute__((noinline)) void zebra(void) { sink = sink * 31 + 7; } /* in zebra */

__attribute__((noinline)) void ant(void) { sink = sink * 31 + 7; } /* in ant */

int main(void)
{
	zebra();
	ant();
	return 0;
}
