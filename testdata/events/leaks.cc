// Allocates with each form of new. Each function that leaks is named leak_*.
#include <cstdio>
#include <new>
#include <string>
#include <vector>

#define KEPT extern "C" __attribute__((noinline, noclone))

struct alignas(128) Wide {
	char bytes[384];
};

static void *volatile sink;
static volatile std::size_t too_much = std::size_t(1) << 47;

KEPT void leak_new()
{
	for (int i = 0; i < 300; i++)
		sink = new long;
}

KEPT void leak_array() { sink = new char[1234]; }
KEPT void leak_large_array() { sink = new char[1 << 20]; }
KEPT void leak_nothrow() { sink = new (std::nothrow) char[77]; }
KEPT void leak_aligned() { sink = new Wide; }
KEPT void leak_vector() { sink = new std::vector<int>(1000); }

KEPT void freed_each_way()
{
	delete static_cast<long *>(sink = new long);
	delete[] static_cast<char *>(sink = new char[99]);
	delete static_cast<Wide *>(sink = new Wide);
	std::vector<std::string> words;
	for (int i = 0; i < 100; i++)
		words.emplace_back(100, 'x');
}

KEPT void refused()
{
	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		std::puts("caught");
	}
}

KEPT void leak_after_exception(int depth)
{
	if (depth > 0)
		leak_after_exception(depth - 1);
	else
		sink = new char[4242];
	sink = nullptr;
}

int main(int argc, char **)
{
	leak_new();
	leak_array();
	leak_large_array();
	leak_nothrow();
	leak_aligned();
	leak_vector();
	freed_each_way();
	if (argc > 1) // valgrind cannot throw
		refused();
	leak_after_exception(3);
}
