// The checked load of internal/load/cmd, on the C library: the same flags, commands, messages and reports.
#include "check.h"

#include <inttypes.h>
#include <poll.h>
#include <seamgate.h>
#include <stdbool.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { FIXED = 15, BURST = 8, MAX_SIZE = 100000, MAX_RUNS = 64, REST_MS = 5 };

// One numbering toward one target, of calls or of one-way messages.
static struct sender {
	const char *target;
	uint8_t kind, message[MAX_SIZE + 256];
	size_t size;
	uint64_t run;
	uint32_t number;
	int64_t due_ms, done, errors;
	bool busy, closing;
} senders[16];
static struct numbering {
	uint64_t run;
	uint8_t kind;
	int64_t expected, distinct, disordered, lost;
} runs[MAX_RUNS];
static size_t sender_count, run_count;
static int64_t corrupt;
static char first_error[256];
static const char *name = "load";
static sg_client *client;

static int64_t now_ms(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static uint32_t crc32c(const uint8_t *bytes, size_t size) {
	static uint32_t table[256];
	for (uint32_t i = 0; !table[255]; i++) {
		uint32_t value = i;
		for (int bit = 0; bit < 8; bit++)
			value = value >> 1 ^ (value & 1 ? 0x82f63b78 : 0);
		table[i] = value;
	}
	uint32_t crc = UINT32_MAX;
	while (size-- > 0)
		crc = crc >> 8 ^ table[(uint8_t)(crc ^ *bytes++)];
	return ~crc;
}

static struct iovec next_message(struct sender *s) {
	long roll = random() % 100;
	size_t length = strlen(name), size = FIXED + length +
	                                     (size_t)random() % (roll < 70   ? 256
	                                                         : roll < 95 ? 20 << 10
	                                                                     : MAX_SIZE);
	s->message[0] = s->kind;
	s->message[1] = s->closing;
	memcpy(s->message + 2, &s->run, 8);
	memcpy(s->message + 10, &s->number, 4);
	s->message[14] = (uint8_t)length;
	memcpy(s->message + FIXED, name, length);
	for (size_t i = FIXED + length; i < size; i++)
		s->message[i] = (uint8_t)((i + s->number) * 2654435761U >> 11);
	uint32_t crc = crc32c(s->message, size);
	memcpy(s->message + size, &crc, 4);
	s->number++;
	s->size = size + 4;
	return (struct iovec){s->message, s->size};
}

static void operate(struct sender *s, bool stopping) {
	s->busy = true;
	s->closing = stopping;
	if (s->kind == 0 || stopping) {
		struct iovec part = next_message(s);
		CHECK(sg_call(client, s->target, &part, 1, NULL, s, NULL) == 0);
		return;
	}
	for (int i = 0; i < BURST; i++) {
		struct iovec part = next_message(s);
		int code = sg_send(client, s->target, &part, 1, NULL);
		CHECK(code == 0 || code == SG_ENOTDELIVERED);
	}
	CHECK(sg_flush(client, s->target, SG_FOREVER, s, NULL) == 0);
}

static void ended(const struct sg_event *e) {
	struct sender *s = e->user;
	bool same = e->type == SG_EVENT_FLUSHED ? e->handled == BURST
	                                        : e->size == s->size && memcmp(e->data, s->message, e->size) == 0;
	s->busy = false;
	s->due_ms = now_ms() + REST_MS;
	if (e->status == SG_OK && same)
		s->done += s->closing ? 0 : s->kind ? BURST : 1;
	else if (s->errors++ == 0)
		snprintf(first_error, sizeof first_error, "%.*s", (int)strcspn(e->text, "\"\\\n"), e->status ? e->text : "");
}

static void handle(const struct sg_event *e) {
	const uint8_t *bytes = e->data;
	uint32_t crc = e->size >= FIXED + 4 ? crc32c(bytes, e->size - 4) : 0, number;
	if (e->size < FIXED + 4 || memcmp(&crc, bytes + e->size - 4, 4) != 0) {
		corrupt++;
	} else {
		struct numbering *n = runs;
		while (n < runs + run_count && memcmp(&n->run, bytes + 2, 8) != 0)
			n++;
		run_count += n == runs + run_count;
		CHECK(run_count < MAX_RUNS);
		memcpy(&n->run, bytes + 2, 8);
		memcpy(&number, bytes + 10, 4);
		n->kind = bytes[0];
		if (number < n->expected) {
			n->disordered++;
		} else {
			n->lost += number - n->expected;
			n->expected = number + 1;
			n->distinct += !bytes[1];
		}
	}
	CHECK(sg_reply(e->request, &(struct iovec){(void *)bytes, e->size}, 1) == 0);
}

static void report(bool started) {
	printf("{\"sent\":{");
	for (const struct sender *s = senders; started && s < senders + sender_count; s += 2)
		printf("%s\"%s\":{\"calls\":%" PRId64 ",\"messages\":%" PRId64 ",\"errors\":%" PRId64
		       ",\"first_error\":\"%s\"}",
		       s == senders ? "" : ",", s->target, s[0].done, s[1].done, s[0].errors + s[1].errors, first_error);
	printf("},\"received\":{\"\":{\"corrupt\":%" PRId64 "}", corrupt);
	for (const struct numbering *n = runs; n < runs + run_count; n++)
		printf(",\"%" PRIx64 "\":{\"%s\":%" PRId64 ",\"lost\":%" PRId64 ",\"reordered\":%" PRId64 "}", n->run,
		       n->kind ? "messages" : "calls", n->distinct, n->lost, n->disordered);
	printf("}}\n");
	fflush(stdout);
}

static void read_flags(int argc, char **argv) {
	const char *service = NULL;
	struct sg_options options = {.size = sizeof options};
	for (int i = 1; i + 1 < argc; i += 2) {
		if (strcmp(argv[i], "-dir") == 0)
			options.dir = argv[i + 1];
		if (strcmp(argv[i], "-name") == 0)
			name = argv[i + 1];
		if (strcmp(argv[i], "-serve") == 0)
			service = argv[i + 1];
		for (char *target; strcmp(argv[i], "-targets") == 0 && (target = strsep(&argv[i + 1], ",")) && *target;) {
			for (uint8_t kind = 0; kind < 2; kind++) {
				struct sender *s = &senders[sender_count++];
				s->target = target;
				s->kind = kind;
				CHECK(getrandom(&s->run, 8, 0) == 8);
			}
		}
	}
	CHECK(sg_open(&options, &client) == 0 && sg_serve(client, service, NULL, NULL, NULL) == 0);
}

int main(int argc, char **argv) {
	read_flags(argc, argv);
	for (bool started = false, stopping = false, stopped = false;;) {
		const struct sg_event *events[16];
		for (int i = 0, count = sg_poll(client, events, 16); i < count; i++) {
			CHECK(events[i]->type != SG_EVENT_STOPPED);
			if (events[i]->type == SG_EVENT_SERVING)
				report(false);
			if (events[i]->type == SG_EVENT_CALL || events[i]->type == SG_EVENT_MESSAGE)
				handle(events[i]);
			if (events[i]->type == SG_EVENT_REPLY || events[i]->type == SG_EVENT_FLUSHED)
				ended(events[i]);
		}
		bool resting = false, over = stopping;
		for (struct sender *s = senders; started && s < senders + sender_count; s++) {
			if (!s->busy && !s->closing && now_ms() >= s->due_ms)
				operate(s, stopping);
			resting |= !s->busy && !s->closing;
			over &= !s->busy && s->closing;
		}
		if (over && !stopped)
			report(stopped = true);
		struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {sg_fd(client), POLLIN, 0}};
		poll(fds, 2, sg_arm(client) ? 0 : resting ? REST_MS : sg_timeout_ms(client));
		char line[16] = "";
		if (fds[0].revents && read(STDIN_FILENO, line, sizeof line - 1) <= 0)
			break;
		started |= strcmp(line, "start\n") == 0;
		if (strcmp(line, "stop\n") == 0)
			stopping = true;
		else if (*line)
			report(started);
	}
	sg_close(client);
	return 0;
}
