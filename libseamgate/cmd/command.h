// seamgate-c: the commands serve, call and bench, on the public header alone.
#pragma once

#include <seamgate.h>
#include <signal.h>
#include <stdbool.h>

#define SECOND INT64_C(1000000000)
enum { EXIT_USAGE = 2, BATCH = 64 };

struct arguments {
	const char *name; // the service or the target
	const char *dir;
	bool echo, replace, standby, busy_poll, relay_only, one_way, json;
	int64_t timeout_ns, duration_ns, size_bytes, inflight;
};

// Is set by SIGTERM and SIGINT.
extern volatile sig_atomic_t stop_asked;

__attribute__((format(printf, 2, 3))) _Noreturn void quit(int status, const char *format, ...);
int64_t now_ns(void);
sg_client *attach(const struct arguments *a, bool logs);
// Waits for events, or only polls with --busy-poll. It may return none.
int next_events(sg_client *client, const struct arguments *a, const struct sg_event **events);

int serve(const struct arguments *a);
int call(const struct arguments *a);
int bench(const struct arguments *a);
