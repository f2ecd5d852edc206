// A daemon with signal handlers of its own, which loads and unloads the library, and calls "echo" each time. Usage:
// daemon LIBRARY DIR
#include "check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <seamgate.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define FUNCTION(name) ((__typeof__(&name))dlsym(library, #name))

static void die(int signal) { _exit(100 + signal); }

static int entries(const char *path) {
	DIR *dir = opendir(path);
	int count = 0;
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

int main(int argc, char **argv) {
	CHECK(argc == 3 && daemon(0, 1) == 0);
	alarm(60);
	signal(SIGSEGV, die);
	signal(SIGPIPE, die);
	int descriptors = entries("/proc/self/fd"), threads = entries("/proc/self/task");
	for (int round = 0; round < 3; round++) {
		void *library = dlopen(argv[1], RTLD_NOW);
		sg_client *client;
		const struct sg_event *e;
		CHECK(library &&
		      FUNCTION(sg_open)(&(struct sg_options){.size = sizeof(struct sg_options), .dir = argv[2]}, &client) == 0);
		CHECK(FUNCTION(sg_call)(client, "echo", &(struct iovec){"hi", 2}, 1, NULL, NULL, NULL) == 0);
		CHECK(FUNCTION(sg_wait)(client, &e, 1, SG_FOREVER) == 1 && e->size == 2 && memcmp(e->data, "hi", 2) == 0);
		CHECK(entries("/proc/self/task") == threads);
		FUNCTION(sg_close)(client);
		CHECK(dlclose(library) == 0 && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
		CHECK(signal(SIGSEGV, die) == die && signal(SIGPIPE, die) == die && entries("/proc/self/fd") == descriptors);
	}
	puts("called three times");
	return 0;
}
