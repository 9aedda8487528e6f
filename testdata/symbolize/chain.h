#define INLINE static inline __attribute__((always_inline))
extern volatile unsigned sink;
void leaf(int n);

INLINE void inner(int n)
{
	leaf(n); /* in inner */
	sink += 3;
}
