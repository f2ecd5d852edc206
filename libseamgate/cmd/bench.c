#include "command.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// How long the first call may take, and others beyond the end of the run.
#define FINISH_TIME (30 * SECOND)
// So many bits of a time are kept, and a quantile errs by under 1%.
enum { PRECISION_BITS = 8, MAX_INFLIGHT = 1 << 16 };

// One call, or one round of messages with its flush.
struct slot {
	char *request;
	int64_t began;
};

struct run {
	const struct arguments *a;
	sg_client *client;
	int64_t each; // calls or messages in a slot
	size_t slot_count;
	struct slot *slots, **idle, *sending;
	size_t idle_count;
	int64_t unsent; // of the round that is being sent
	uint64_t number;
	int64_t count, errors, longest;
	char failure[2048];
	int64_t buckets[(64 - PRECISION_BITS) << PRECISION_BITS];
};

static void record(struct run *r, int64_t time) {
	int shift = 64 - PRECISION_BITS - __builtin_clzll((uint64_t)time | 1 << (PRECISION_BITS - 1));
	r->buckets[(int64_t)shift << PRECISION_BITS | time >> shift]++;
	r->count++;
	if (time > r->longest)
		r->longest = time;
}

// Rounds up to the end of a bucket, but never past the longest.
static double quantile_micros(const struct run *r, int percent) {
	int64_t left = (r->count * percent + 99) / 100, i = 0;
	while ((left -= r->buckets[i]) > 0)
		i++;
	int64_t time = ((i % (1 << PRECISION_BITS) + 1) << (i >> PRECISION_BITS)) - 1;
	return (double)(time < r->longest ? time : r->longest) / 1e3;
}

static void fail(struct run *r, const char *text) {
	if (r->errors++ == 0)
		snprintf(r->failure, sizeof r->failure, "%s", text);
}

static void check(const struct run *r, int code) {
	if (code)
		quit(code == SG_EINVAL ? EXIT_USAGE : EXIT_FAILURE, "%s", sg_last_error(r->client));
}

// Rounds follow each other. The flush comes after a loss too: it reports that, and lets the next round through.
static void send_round(struct run *r) {
	for (; r->unsent > 0; r->unsent--) {
		int code =
		    sg_send(r->client, r->a->name, &(struct iovec){r->sending->request, (size_t)r->a->size_bytes}, 1, NULL);
		if (code == SG_EAGAIN)
			return;
		if (code == SG_ENOTDELIVERED)
			break;
		check(r, code);
	}
	check(r, sg_flush(r->client, r->a->name, SG_FOREVER, r->sending, NULL));
	r->sending = NULL;
}

// A request is numbered, so that the reply to an earlier one does not pass.
static void begin(struct run *r, int64_t now) {
	struct slot *slot = r->idle[--r->idle_count];
	size_t size = (size_t)r->a->size_bytes;
	slot->began = now;
	if (r->a->one_way) {
		r->sending = slot;
		r->unsent = r->each;
		send_round(r);
		return;
	}
	r->number++;
	memcpy(slot->request, &r->number, size < sizeof r->number ? size : sizeof r->number);
	check(r, sg_call(r->client, r->a->name, &(struct iovec){slot->request, size}, 1, NULL, slot, NULL));
}

static void take(struct run *r, const struct sg_event *e, int64_t now) {
	struct slot *slot = e->user;
	if (e->type == SG_EVENT_WRITABLE && r->sending)
		send_round(r);
	if (e->type != SG_EVENT_REPLY && e->type != SG_EVENT_FLUSHED)
		return;
	r->idle[r->idle_count++] = slot;
	if (e->status != SG_OK)
		fail(r, e->text);
	else if (e->type == SG_EVENT_REPLY &&
	         (e->size != (size_t)r->a->size_bytes || memcmp(e->data, slot->request, e->size) != 0))
		fail(r, "the reply differs from the request: bench needs a service like `seamgate serve --echo`");
	else
		record(r, now - slot->began);
}

// Keeps the slots busy until end, and then lets them finish.
static void run_until(struct run *r, int64_t end) {
	int64_t now = now_ns();
	begin(r, now);
	for (uint16_t empty = 0; r->idle_count < r->slot_count;) {
		while (r->idle_count > 0 && !r->sending && now < end && !stop_asked)
			begin(r, now);
		const struct sg_event *events[BATCH];
		int count = next_events(r->client, r->a, events);
		if (count > 0 || !r->a->busy_poll || ++empty == 0)
			now = now_ns();
		for (int i = 0; i < count; i++)
			take(r, events[i], now);
		if (r->idle_count == r->slot_count && now < end && !stop_asked)
			begin(r, now);
		if (now >= end + FINISH_TIME) {
			fail(r, "no answer within 30s");
			return;
		}
	}
}

static void print(const struct run *r, double seconds) {
	const struct arguments *a = r->a;
	int64_t calls = r->count * r->each;
	double rate = (double)calls / seconds, p50 = quantile_micros(r, 50), p99 = quantile_micros(r, 99),
	       longest = (double)r->longest / 1e3;
	const char *unit = a->one_way ? "messages" : "calls";
	if (a->json) {
		printf("{\n  \"calls\": %" PRId64 ",\n  \"errors\": %" PRId64 ",\n  \"calls_per_second\": %.3f,\n", calls,
		       r->errors, rate);
		printf("  \"p50_us\": %.3f,\n  \"p99_us\": %.3f,\n  \"max_us\": %.3f\n}\n", p50, p99, longest);
	} else if (calls > 0) {
		printf("%-11s %" PRId64 " of %" PRId64 " bytes, %" PRId64 " in flight, %" PRId64 " errors\n", unit, calls,
		       a->size_bytes, a->inflight, r->errors);
		printf("rate        %.0f %s/s, %.1f MiB/s%s\n", rate, unit, rate * (double)a->size_bytes / (1 << 20),
		       a->one_way ? "" : " each way");
		printf("%s  p50 %.1f µs, p99 %.1f µs, max %.1f µs\n", a->one_way ? "each round" : "round trip", p50, p99,
		       longest);
	}
}

int bench(const struct arguments *a) {
	static struct run r;
	if (a->size_bytes > SG_MAX_MESSAGE_BYTES)
		quit(EXIT_USAGE, "--size: a message holds at most 64MiB");
	if (a->inflight < 1 || a->inflight > MAX_INFLIGHT)
		quit(EXIT_USAGE, "--inflight: use 1 to %d", MAX_INFLIGHT);
	if (a->size_bytes * a->inflight > INT64_C(4) << 30)
		quit(EXIT_USAGE, "--size times --inflight is over 4GiB: lower one of them");
	if (a->duration_ns == 0)
		quit(EXIT_USAGE, "--duration must be more than 0");
	size_t size = (size_t)a->size_bytes;
	r.a = a;
	r.each = a->one_way && a->inflight > 1 ? a->inflight / 2 : 1;
	r.slot_count = a->one_way && a->inflight > 2 ? 2 : (size_t)a->inflight;
	r.slots = calloc(r.slot_count, sizeof *r.slots);
	r.idle = calloc(r.slot_count, sizeof(struct slot *));
	char *requests = malloc(r.slot_count * size + 1);
	if (!r.slots || !r.idle || !requests)
		quit(EXIT_FAILURE, "out of memory");
	for (size_t i = 0; i < r.slot_count * size; i++)
		requests[i] = (char)(i * 2654435761U >> 13);
	for (; r.idle_count < r.slot_count; r.idle_count++) {
		r.slots[r.idle_count].request = requests + r.idle_count * size;
		r.idle[r.idle_count] = &r.slots[r.idle_count];
	}
	r.client = attach(a, false);

	// The first call makes the link and the channel, so it is not measured.
	run_until(&r, now_ns());
	r.count = r.longest = 0;
	memset(r.buckets, 0, sizeof r.buckets);
	int64_t start = now_ns();
	if (r.errors == 0)
		run_until(&r, start + a->duration_ns);
	print(&r, (double)(now_ns() - start + 1) / SECOND);
	sg_close(r.client);
	free(requests);
	if (r.errors > 0)
		quit(EXIT_FAILURE, "%" PRId64 " of %" PRId64 " calls failed: %s", r.errors, r.errors + r.count * r.each,
		     r.failure);
	return EXIT_SUCCESS;
}
