#include "client.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM "/run/seamgate"

// It is false for the socket that a killed gateway has left.
static bool answers(const char *dir) {
	int fd = socket_dial(dir, "admin.sock");
	if (fd >= 0)
		close(fd);
	return fd != -ECONNREFUSED && fd != -ENOENT;
}

// Only its owner is led to the system's directory, and only while it has no gateway of its own.
void rundir_find(char dir[PATH_MAX]) {
	const char *runtime = secure_getenv("XDG_RUNTIME_DIR");
	uid_t user = geteuid();
	struct stat info;
	if (runtime && *runtime == '/' && strlen(runtime) < PATH_MAX / 2)
		text_format(dir, PATH_MAX, "%s/seamgate", runtime);
	else
		text_format(dir, PATH_MAX, "/tmp/seamgate-%u", user);
	if (user == 0 ||
	    (stat(SYSTEM, &info) == 0 && info.st_uid == user && !answers(dir) && (stat(dir, &info) < 0 || answers(SYSTEM))))
		text_copy(dir, PATH_MAX, SYSTEM);
}
