#include "presence.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define MAGIC "SGLOCKS\n"
#define PATH(array, dir, name)                                                                                         \
	char array[PATH_MAX];                                                                                              \
	FORMAT(array, "%s/%s", dir, name)
#define FILE_NAME "instances.lock"

enum {
	MAGIC_BYTES = 8,
	FILE_FORMAT = 1,
	ID_OFFSET = 16,
	BOOT_OFFSET = 32,
	FILE_HEADER_BYTES = 64,
	SLOT_BYTES = 16,
	SLOTS = 256
};

int lockfile_open(struct lockfile *f, const char *dir) {
	PATH(path, dir, FILE_NAME);
	// O_NONBLOCK, because opening a device that is in the file's place might wait.
	int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return errno == EAGAIN ? EBUSY : errno;
	struct stat info;
	uint8_t header[FILE_HEADER_BYTES];
	if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) || pread(fd, header, sizeof header, 0) != sizeof header ||
	    memcmp(header, MAGIC, MAGIC_BYTES) != 0 || load_le(header + MAGIC_BYTES, 4) != FILE_FORMAT) {
		close(fd);
		return EBADMSG;
	}
	*f = (struct lockfile){.fd = fd, .device = info.st_dev, .inode = info.st_ino};
	store_le(f->id.bytes, 8, load_le(header + ID_OFFSET, 8) ^ info.st_ino);
	store_le(f->id.bytes + 8, 8, load_le(header + ID_OFFSET + 8, 8) ^ info.st_dev);
	return 0;
}

// The file gets its name only when it is complete, and is for the users of the gateway's socket.
static int create(const char *dir) {
	PATH(path, dir, FILE_NAME);
	PATH(socket, dir, "link.sock");
	PATH(temporary, dir, ".instances-XXXXXX");
	struct stat like;
	int fd = stat(socket, &like) < 0 ? -1 : mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return errno;
	uint8_t bytes[FILE_HEADER_BYTES + SLOTS * SLOT_BYTES] = MAGIC;
	struct id id = id_new();
	bytes[MAGIC_BYTES] = FILE_FORMAT;
	memcpy(bytes + ID_OFFSET, &id, sizeof id);
	mode_t writers = like.st_mode & 022;
	errno = ENOSPC; // for a short write
	bool made = write(fd, bytes, sizeof bytes) == sizeof bytes && fchmod(fd, 0600 | writers | writers << 1) == 0 &&
	            fchown(fd, like.st_uid, like.st_gid) == 0 && (link(temporary, path) == 0 || errno == EEXIST);
	int code = made ? 0 : errno;
	close(fd);
	unlink(temporary);
	return code;
}

int lockfile_join(struct lockfile *f, const char *dir) {
	int code = lockfile_open(f, dir);
	if (code != ENOENT)
		return code;
	code = create(dir);
	return code ? code : lockfile_open(f, dir);
}

int lockfile_lock(const struct lockfile *f, short kind, int64_t offset) {
	if (fcntl(f->fd, F_OFD_SETLK, &(struct flock){.l_type = kind, .l_start = offset, .l_len = 1}) == 0)
		return 0;
	return errno == EACCES ? EAGAIN : errno;
}

void lockfile_unlock(const struct lockfile *f, int64_t offset, int64_t length) {
	fcntl(f->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_start = offset, .l_len = length});
}

int64_t lockfile_held(const struct lockfile *f, int64_t first, int64_t last) {
	struct flock lock = {.l_type = F_WRLCK, .l_start = first, .l_len = last - first + 1};
	if (first > last || fcntl(f->fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return 0;
	return lock.l_len == 0 ? last : MIN(lock.l_start + (lock.l_len - 1), last);
}

bool lockfile_current(const struct lockfile *f, const char *dir) {
	PATH(path, dir, FILE_NAME);
	struct stat info;
	return lstat(path, &info) == 0 && info.st_dev == f->device && info.st_ino == f->inode;
}

// A container may have a boot id of its own, which would read as a reboot.
struct id lockfile_boot(const struct lockfile *f) {
	char own[64], seen_text[ID_TEXT_BYTES];
	struct id seen;
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return (struct id){0};
	ssize_t size = read(fd, own, sizeof own);
	close(fd);
	size_t digits = 0;
	for (ssize_t i = 0; i < size; i++) {
		if (own[i] != '-' && own[i] != '\n')
			own[digits++] = own[i];
	}
	if (digits != ID_TEXT_BYTES - 1 || pread(f->fd, &seen, sizeof seen, BOOT_OFFSET) != sizeof seen)
		return (struct id){0};
	id_text(seen, seen_text);
	return memcmp(own, seen_text, digits) == 0 ? seen : (struct id){0};
}

// Writes a slot, unless another writer has it or has changed it.
static bool swap_slot(const struct lockfile *f, size_t index, const uint8_t *from, const uint8_t *to) {
	int64_t offset = FILE_HEADER_BYTES + (int64_t)index * SLOT_BYTES;
	uint8_t now[SLOT_BYTES];
	if (lockfile_lock(f, F_WRLCK, offset) != 0)
		return false;
	bool swapped = pread(f->fd, now, SLOT_BYTES, offset) == SLOT_BYTES && memcmp(now, from, SLOT_BYTES) == 0 &&
	               pwrite(f->fd, to, SLOT_BYTES, offset) == SLOT_BYTES;
	lockfile_unlock(f, offset, 1);
	return swapped;
}

bool lockfile_expect(const struct lockfile *f, uint64_t hash, int64_t window) {
	uint8_t slots[SLOTS][SLOT_BYTES], wanted[SLOT_BYTES] = {0};
	struct timespec time;
	if (pread(f->fd, slots, sizeof slots, FILE_HEADER_BYTES) != sizeof slots ||
	    clock_gettime(CLOCK_REALTIME, &time) < 0)
		return false;
	int64_t now_millis = time.tv_sec * 1000 + time.tv_nsec / MILLISECOND;
	if (window > 0) {
		store_le(wanted, 8, hash);
		store_le(wanted + 8, 8, (uint64_t)(now_millis + window / MILLISECOND));
	}
	for (size_t i = 0; i < SLOTS; i++) {
		if (load_le(slots[i], 8) == hash && swap_slot(f, i, slots[i], wanted) && window > 0)
			return true;
	}
	for (size_t i = 0; i < SLOTS && window > 0; i++) {
		if ((int64_t)load_le(slots[i] + 8, 8) <= now_millis && swap_slot(f, i, slots[i], wanted))
			return true;
	}
	return window == 0;
}

// Closing alone would leave the locks with a child that has forked and not yet called exec.
void lockfile_close(struct lockfile *f) {
	lockfile_unlock(f, 0, 0);
	close(f->fd);
}
