// Exceptions that pass destructors, are thrown again, and come out of the standard library.
#include <map>
#include <memory>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <unistd.h>

static volatile long sink;

struct Guard {
	__attribute__((noinline)) ~Guard() { sink = sink + 1; }
};

struct Shape {
	virtual ~Shape() = default;
	virtual long area(long n) = 0;
};

struct Broken : Shape {
	long area(long n) override
	{
		Guard guard;
		if (n == 0)
			throw std::runtime_error("no area: " + std::to_string(n));
		return n;
	}
};

__attribute__((noinline)) long rethrows(Shape &shape, long n)
{
	Guard guard;
	try {
		return shape.area(n);
	} catch (const std::runtime_error &) {
		sink = sink + 2;
		throw;
	}
}

static void *work(void *)
{
	std::unique_ptr<Shape> shape = std::make_unique<Broken>();
	std::map<long, std::string> names = {{0, "zero"}, {1, "one"}};
	for (long n = 0; n < 3; n++) {
		try {
			sink = rethrows(*shape, n) + names.at(n).size();
		} catch (const std::exception &) {
			sink = sink + 3;
		}
	}
	return nullptr;
}

// The first round binds the libraries' symbols, which would otherwise be most of the instructions.
int main()
{
	pthread_t thread;
	work(nullptr);
	pthread_create(&thread, nullptr, work, nullptr);
	pthread_join(thread, nullptr);
	_exit(0);
}
