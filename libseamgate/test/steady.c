// Checks that calls and messages allocate nothing once the pools are warm, and that waiting costs no processor time.
// Usage: steady DIR
#include "check.h"

#include <seamgate.h>
#include <time.h>

static long allocations;

// The linker's --wrap sends the library's allocations here.
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size) { return allocations++, __real_malloc(size); }
void *__wrap_calloc(size_t count, size_t size) { return allocations++, __real_calloc(count, size); }
void *__wrap_realloc(void *old, size_t size) { return allocations++, __real_realloc(old, size); }

static void round_trip(sg_client *caller, sg_client *server) {
	static char block[4096];
	struct iovec part = {block, sizeof block};
	const struct sg_event *events[8];
	CHECK(sg_call(caller, "steady", &part, 1, NULL, NULL, NULL) == 0 &&
	      sg_send(caller, "steady", &part, 1, NULL) == 0 && sg_flush(caller, "steady", SG_FOREVER, NULL, NULL) == 0);
	for (int left = 2; left > 0;) {
		for (int i = 0, count = sg_poll(server, events, 8); i < count; i++)
			CHECK(!events[i]->request || sg_reply(events[i]->request, &part, 1) == 0);
		for (int i = 0, count = sg_poll(caller, events, 8); i < count; i++, left--)
			CHECK(events[i]->status == SG_OK);
	}
}

int main(int argc, char **argv) {
	sg_client *caller, *server;
	CHECK(argc == 2);
	struct sg_options options = {.size = sizeof options, .dir = argv[1]};
	const struct sg_event *event;
	CHECK(sg_open(&options, &server) == 0 && sg_serve(server, "steady", NULL, NULL, NULL) == 0 &&
	      sg_wait(server, &event, 1, SG_FOREVER) == 1 && sg_open(&options, &caller) == 0);
	// The direct link comes when it comes, so the rounds go on until a whole one has allocated nothing.
	for (int tries = 0; allocations > 0; tries++) {
		CHECK(tries < 10);
		allocations = 0;
		for (int i = 0; i < 2000; i++)
			round_trip(caller, server);
	}
	clock_t before = clock();
	CHECK(sg_wait(caller, &event, 1, 1000000000) == 0);
	CHECK(clock() - before < CLOCKS_PER_SEC / 100);
	sg_close(caller);
	sg_close(server);
	return 0;
}
