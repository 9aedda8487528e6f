// Deadlocks of two and of three threads, through the standard library. Prints the ID and name of each.
#include <barrier>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>

namespace bank {
std::mutex savings, current, audit;
std::recursive_mutex ledger;
std::shared_mutex rates;
}

static std::barrier all(6);

template <class Held, class Wanted> std::thread cross(const char *name, Held &held, Wanted &wanted)
{
	return std::thread([name, &held, &wanted] {
		prctl(PR_SET_NAME, name);
		std::printf("%d %s\n", gettid(), name);
		std::lock_guard first(held);
		all.arrive_and_wait();
		std::lock_guard second(wanted);
	});
}

int main()
{
	using namespace bank;
	std::thread threads[] = {
		cross("pair_a", savings, current), cross("pair_b", current, savings),
		cross("ring_a", audit, ledger), cross("ring_b", ledger, rates), cross("ring_c", rates, audit),
	};
	all.arrive_and_wait();
	prctl(PR_SET_NAME, "main");
	std::printf("%d main\nready\n", gettid());
	std::fflush(stdout);
	threads[0].join();
}
