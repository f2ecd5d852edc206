// The locks that show that an instance lives and which names it holds, as docs/names.md specifies them. Nothing waits
// for a lock.
#pragma once

#include "channel.h"
#include "seamgate.h"

#include <sys/types.h>

// ---- lockfile.c: one opening of instances.lock.

struct lockfile {
	int fd;
	struct id id;
	dev_t device;
	ino_t inode;
};

// These return 0 or an errno: EAGAIN if another instance is in the way, and EBADMSG for what is no lock file of
// format 1.
int lockfile_open(struct lockfile *f, const char *dir);
// Makes the file if it is missing, as it is behind a gateway of release 0.1.0.
int lockfile_join(struct lockfile *f, const char *dir);
int lockfile_lock(const struct lockfile *f, short kind, int64_t offset);
void lockfile_unlock(const struct lockfile *f, int64_t offset, int64_t length);
// Returns the last byte of a lock of another opening between first and last, or 0.
int64_t lockfile_held(const struct lockfile *f, int64_t first, int64_t last);
// Reports whether the directory still has this file.
bool lockfile_current(const struct lockfile *f, const char *dir);
// Returns the kernel's boot id if the gateway saw the same, and otherwise zero.
struct id lockfile_boot(const struct lockfile *f);
// Notes that a name expects a successor for so long, or with 0 that it does not.
bool lockfile_expect(const struct lockfile *f, uint64_t hash, int64_t window);
void lockfile_close(struct lockfile *f);

// ---- claim.c

// Locks outlast a wipe of the directory, since others may still look in the older files.
struct lockfiles {
	struct lockfile all[8];
	size_t count;
}; // the newest last

// Makes sure of the instance's lock in the present file. The proof is zero if that fails.
int instance_lock(struct lockfiles *files, const char *dir, struct id instance, struct proof *proof);
void lockfiles_close(struct lockfiles *files);

// An instance's locks on a name. It has no files where locks cannot be had, and then ranks against nobody.
struct claim {
	struct lockfiles files;
	uint64_t hash;
	int64_t epoch; // 0 after claim_drop
};

int64_t name_offset(uint64_t hash);
// Makes one attempt. It gives ERANGE if no epoch is left.
int claim_take(struct claim *c, const struct lockfiles *instance, const char *dir, enum sg_serve_mode mode);
// Locks the name again if the directory has another file now, and sets whether it did.
int claim_renew(struct claim *c, const char *dir, bool *renewed);
bool claim_supersedes(const struct claim *c);
bool claim_superseded(const struct claim *c);
// Reports, after claim_drop, whether another has claimed the name.
bool claim_followed(const struct claim *c);
// Has gateways hold new work for the name, unless the successor is there already.
bool claim_expect_successor(const struct claim *c, int64_t window);
// Gives up the epoch and stays busy: a plain claim can follow, and a standby cannot yet.
void claim_drop(struct claim *c);

static inline const struct lockfile *claim_file(const struct claim *c) {
	return c->files.count ? &c->files.all[c->files.count - 1] : NULL;
}
