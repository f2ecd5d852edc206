#include "command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define USAGE                                                                                                          \
	"usage: seamgate-c serve SERVICE --echo [--replace | --standby] [--busy-poll] [--relay-only]\n"                    \
	"       seamgate-c call TARGET [--timeout DURATION]\n"                                                             \
	"       seamgate-c bench TARGET [--size BYTES] [--inflight N] [--duration DURATION] [--one-way]\n"                 \
	"                               [--busy-poll] [--relay-only] [--json]\n"                                           \
	"Each takes --dir DIR, and does what the seamgate command of its name does.\n"

volatile sig_atomic_t stop_asked;

void quit(int status, const char *format, ...) {
	va_list args;
	va_start(args, format);
	fputs("seamgate-c: ", stderr);
	vfprintf(stderr, format, args);
	fputs("\n", stderr);
	va_end(args);
	fflush(stdout);
	_Exit(status);
}

int64_t now_ns(void) {
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static void log_line(void *user, int level, const char *text) {
	(void)user;
	fprintf(stderr, "%s\t%s\n", level == SG_LOG_INFO ? "INFO" : "WARN", text);
}

static void ask_to_stop(int signal) {
	(void)signal;
	stop_asked = 1;
}

sg_client *attach(const struct arguments *a, bool logs) {
	// A second signal ends the program at once.
	struct sigaction action = {.sa_handler = ask_to_stop, .sa_flags = (int)SA_RESETHAND};
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGINT, &action, NULL);
	struct sg_options options = {.size = sizeof options,
	                             .dir = a->dir,
	                             .flags = a->relay_only ? SG_RELAY_ONLY : 0,
	                             .log = logs ? log_line : NULL};
	sg_client *client;
	int code = sg_open(&options, &client);
	if (code)
		quit(EXIT_FAILURE, "%s", sg_strerror(code));
	if (sg_attach(client, 2 * SECOND))
		quit(EXIT_FAILURE, "%s", sg_last_error(client));
	return client;
}

// The timeout is for a signal that comes just before the sleep.
int next_events(sg_client *client, const struct arguments *a, const struct sg_event **events) {
	return sg_wait(client, events, BATCH, a->busy_poll ? 0 : SECOND);
}

struct unit {
	const char *name;
	double factor;
};

// Reads numbers that are each followed by a unit, and returns their sum.
static int64_t parse_quantity(const char *flag, const char *text, const struct unit *units, const char *example) {
	double total = 0;
	const char *rest = text;
	do {
		char *end = NULL;
		double number = *rest >= '0' && *rest <= '9' ? strtod(rest, &end) : 0;
		size_t length = end ? strcspn(end, "0123456789") : 0;
		const struct unit *unit = units;
		while (end && unit->name && (strlen(unit->name) != length || strncasecmp(unit->name, end, length) != 0))
			unit++;
		total += number * unit->factor;
		if (!end || (!unit->name && strcmp(text, "0") != 0) || total > 4e18)
			quit(EXIT_USAGE, "invalid argument \"%s\" for --%s: write it like %s", text, flag, example);
		rest = end + length;
	} while (*rest);
	return (int64_t)total;
}

static void set_flag(struct arguments *a, int letter, const char *flag) {
	static const struct unit times[] = {{"ns", 1},  {"us", 1e3}, {"µs", 1e3},   {"ms", 1e6},
	                                    {"s", 1e9}, {"m", 6e10}, {"h", 3.6e12}, {NULL, 0}};
	static const struct unit sizes[] = {{"", 1},          {"B", 1},    {"K", 1 << 10}, {"Ki", 1 << 10},
	                                    {"KiB", 1 << 10}, {"KB", 1e3}, {"M", 1 << 20}, {"Mi", 1 << 20},
	                                    {"MiB", 1 << 20}, {"MB", 1e6}, {"G", 1 << 30}, {"Gi", 1 << 30},
	                                    {"GiB", 1 << 30}, {"GB", 1e9}, {NULL, 0}};
	static const struct unit counts[] = {{"", 1}, {NULL, 0}};
	switch (letter) {
	case 'd': a->dir = optarg; break;
	case 'e': a->echo = true; break;
	case 'r': a->replace = true; break;
	case 's': a->standby = true; break;
	case 'b': a->busy_poll = true; break;
	case 'l': a->relay_only = true; break;
	case 'o': a->one_way = true; break;
	case 'j': a->json = true; break;
	case 't': a->timeout_ns = parse_quantity(flag, optarg, times, "500ms or 1m30s"); break;
	case 'u': a->duration_ns = parse_quantity(flag, optarg, times, "500ms or 1m30s"); break;
	case 'z': a->size_bytes = parse_quantity(flag, optarg, sizes, "64 or 4KiB"); break;
	default: a->inflight = parse_quantity(flag, optarg, counts, "64");
	}
}

int main(int argc, char **argv) {
	static const struct option flags[] = {{"dir", 1, 0, 'd'},       {"echo", 0, 0, 'e'},
	                                      {"replace", 0, 0, 'r'},   {"standby", 0, 0, 's'},
	                                      {"busy-poll", 0, 0, 'b'}, {"relay-only", 0, 0, 'l'},
	                                      {"one-way", 0, 0, 'o'},   {"json", 0, 0, 'j'},
	                                      {"timeout", 1, 0, 't'},   {"duration", 1, 0, 'u'},
	                                      {"size", 1, 0, 'z'},      {"inflight", 1, 0, 'i'},
	                                      {"help", 0, 0, 'h'},      {0, 0, 0, 0}};
	static const struct {
		const char *name, *letters;
		int (*run)(const struct arguments *);
	} commands[] = {{"serve", "dersbl", serve}, {"call", "dt", call}, {"bench", "dblojuzi", bench}};
	struct arguments a = {.duration_ns = 5 * SECOND, .size_bytes = 64, .inflight = 1};
	bool given[sizeof flags / sizeof *flags] = {false};
	for (int letter, index = 0; (letter = getopt_long(argc, argv, "h", flags, &index)) != -1;) {
		if (letter == '?')
			quit(EXIT_USAGE, "see --help");
		if (letter == 'h')
			return fputs(USAGE, stdout) < 0;
		set_flag(&a, letter, flags[index].name);
		given[index] = true;
	}
	for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
		if (argc - optind != 2 || strcmp(argv[optind], commands[i].name) != 0)
			continue;
		for (size_t f = 0; flags[f].name; f++) {
			if (given[f] && !strchr(commands[i].letters, flags[f].val))
				quit(EXIT_USAGE, "%s has no flag --%s", commands[i].name, flags[f].name);
		}
		a.name = argv[optind + 1];
		return commands[i].run(&a);
	}
	fputs(USAGE, stderr);
	return EXIT_USAGE;
}
