#include "presence.h"

#include <errno.h>
#include <fcntl.h>

#define INSTANCES_OFFSET (INT64_C(1) << 61)
#define NAMES_OFFSET (INT64_C(1) << 62)
enum { NAME_BITS = 42, BYTES_FOR_A_NAME = 1 << 20, MAX_EPOCH = BYTES_FOR_A_NAME - 2 };

static void add_file(struct lockfiles *files, const struct lockfile *f) {
	if (files->count == COUNT(files->all)) {
		lockfile_close(&files->all[0]);
		memmove(files->all, files->all + 1, --files->count * sizeof *f);
	}
	files->all[files->count++] = *f;
}

void lockfiles_close(struct lockfiles *files) {
	while (files->count > 0)
		lockfile_close(&files->all[--files->count]);
}

int instance_lock(struct lockfiles *files, const char *dir, struct id instance, struct proof *proof) {
	size_t at = 0;
	*proof = (struct proof){0};
	while (at < files->count && !lockfile_current(&files->all[at], dir))
		at++;
	if (at == files->count) {
		struct lockfile f;
		int code = lockfile_join(&f, dir);
		if (code)
			return code;
		if ((code = lockfile_lock(&f, F_RDLCK, INSTANCES_OFFSET + (int64_t)(load_le(instance.bytes, 8) >> 3)))) {
			lockfile_close(&f);
			return code;
		}
		add_file(files, &f);
		at = files->count - 1;
	}
	*proof = (struct proof){.file = files->all[at].id, .boot = lockfile_boot(&files->all[at])};
	return 0;
}

// It is the name's busy byte. The claim of epoch n is n bytes further.
int64_t name_offset(uint64_t hash) {
	return NAMES_OFFSET + (int64_t)((hash >> NAME_BITS ^ hash) & ((UINT64_C(1) << NAME_BITS) - 1)) * BYTES_FOR_A_NAME;
}

static bool any_epoch(const struct lockfile *f, uint64_t hash, int64_t first, int64_t last) {
	return f && lockfile_held(f, name_offset(hash) + first, name_offset(hash) + last) != 0;
}

static int take_in(const struct lockfile *f, uint64_t hash, enum sg_serve_mode mode, int64_t *epoch) {
	int64_t busy = name_offset(hash), highest = 0;
	// The kernel names any one lock in a range, so it is asked until there is none above.
	for (int64_t held; (held = lockfile_held(f, busy + highest + 1, busy + MAX_EPOCH));)
		highest = held - busy;
	if (highest > 0 && mode != SG_SERVE_REPLACE)
		return EAGAIN;
	if (highest == MAX_EPOCH)
		return ERANGE;
	// The busy byte comes first and goes last, so whoever has it exclusively has no rival.
	int code = lockfile_lock(f, mode == SG_SERVE_STANDBY ? F_WRLCK : F_RDLCK, busy);
	if (code || (code = lockfile_lock(f, F_WRLCK, busy + highest + 1)))
		return code;
	if (any_epoch(f, hash, highest + 2, MAX_EPOCH))
		return EAGAIN;
	*epoch = highest + 1;
	return lockfile_lock(f, F_RDLCK, busy);
}

static int take_in_present_file(struct claim *c, const char *dir, enum sg_serve_mode mode, bool only_busy) {
	struct lockfile f;
	int code = lockfile_open(&f, dir);
	if (code)
		return code;
	code = only_busy ? lockfile_lock(&f, F_RDLCK, name_offset(c->hash)) : take_in(&f, c->hash, mode, &c->epoch);
	if (code)
		lockfile_close(&f);
	else
		add_file(&c->files, &f);
	return code;
}

int claim_take(struct claim *c, const struct lockfiles *instance, const char *dir, enum sg_serve_mode mode) {
	// A holder that locked the name in a file that was wiped lives, and has only not come to the new one yet.
	for (size_t i = 0; i < instance->count && mode != SG_SERVE_REPLACE; i++) {
		const struct lockfile *f = &instance->all[i];
		if (any_epoch(f, c->hash, mode == SG_SERVE_STANDBY ? 0 : 1, MAX_EPOCH) && !lockfile_current(f, dir))
			return EAGAIN;
	}
	return take_in_present_file(c, dir, mode, false);
}

int claim_renew(struct claim *c, const char *dir, bool *renewed) {
	*renewed = false;
	if (!claim_file(c) || lockfile_current(claim_file(c), dir))
		return 0;
	// Epochs of two files do not compare, so the old file's ranking is applied first.
	int code = claim_superseded(c) ? EAGAIN : take_in_present_file(c, dir, SG_SERVE_PLAIN, c->epoch == 0);
	*renewed = code == 0;
	return code;
}

bool claim_supersedes(const struct claim *c) { return any_epoch(claim_file(c), c->hash, 1, c->epoch - 1); }

bool claim_superseded(const struct claim *c) {
	return c->epoch > 0 && any_epoch(claim_file(c), c->hash, c->epoch + 1, MAX_EPOCH);
}

bool claim_followed(const struct claim *c) { return any_epoch(claim_file(c), c->hash, 1, MAX_EPOCH); }

bool claim_expect_successor(const struct claim *c, int64_t window) {
	if (claim_superseded(c))
		return true;
	bool noted = lockfile_expect(claim_file(c), c->hash, window);
	// One that came meanwhile may have found nothing to clear.
	return claim_superseded(c) ? lockfile_expect(claim_file(c), c->hash, 0) : noted;
}

void claim_drop(struct claim *c) {
	for (size_t i = 0; i < c->files.count; i++)
		lockfile_unlock(&c->files.all[i], name_offset(c->hash) + 1, MAX_EPOCH);
	c->epoch = 0;
}
