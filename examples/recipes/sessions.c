// Serves requests. Each frees its reply, which is large, and forgets to free its session.
#include <stdlib.h>

enum { REQUESTS = 1000, SESSION_SIZE = 32 << 10, REPLY_SIZE = 96 << 10 };

static void *volatile session, *volatile reply;

static void open_session(void) { session = malloc(SESSION_SIZE); }

static void send_reply(void)
{
	reply = malloc(REPLY_SIZE);
	free(reply);
}

static void handle_request(void)
{
	open_session();
	send_reply();
}

int main(void)
{
	for (int i = 0; i < REQUESTS; i++)
		handle_request();
	return 0;
}
