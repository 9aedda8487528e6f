// Counts the distinct words of a made-up text, by a search that is too slow. words-new also ignores the case of letters.
#include <stdio.h>

enum { WORDS = 24000, VOCABULARY = 4000, LENGTH = 32 };

static char known[VOCABULARY][LENGTH];
static int distinct;

static int same_word(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	return *a == *b;
}

#ifdef IGNORE_CASE
static const char *lower_case(const char *word, char *copy)
{
	for (int i = 0; (copy[i] = word[i]); i++)
		if (copy[i] >= 'A' && copy[i] <= 'Z')
			copy[i] += 'a' - 'A';
	return copy;
}

#define same_word(a, b) same_word(lower_case(a, (char[LENGTH]){0}), lower_case(b, (char[LENGTH]){0}))
#endif

static int find_word(const char *word)
{
	for (int i = 0; i < distinct; i++)
		if (same_word(known[i], word))
			return i;
	return -1;
}

int main(void)
{
	for (int i = 0; i < WORDS; i++) {
		char word[LENGTH];

		snprintf(word, LENGTH, "Paragraph%d", i % VOCABULARY);
		if (find_word(word) < 0)
			snprintf(known[distinct++], LENGTH, "%s", word);
	}
	printf("%d distinct words\n", distinct);
	return 0;
}
