#include <cstdio>

#define INLINE inline __attribute__((always_inline))
volatile int sink;

__attribute__((cold, noinline)) void complain() { std::puts("rare"); }

namespace shop {
namespace {
INLINE void hidden(int n) { sink += n; }
} // namespace

template <typename T> struct Till {
	INLINE void ring(T n) { sink *= n; hidden(n); sink ^= 1; }
};

struct Cart {
	__attribute__((noinline)) void add(int n) const;
};

void Cart::add(int n) const
{
	Till<int>().ring(n);
	if (__builtin_expect(sink == 99, 0)) {
		complain();
		sink += n;
	}
}
} // namespace shop

int main(int argc, char **) { shop::Cart().add(argc); }
