#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAGIC "SEAMSHM\n"
enum { MAGIC_BYTES = 8, SHM_VERSION = 1, TICKET_BYTE = 0xd1, BELL_BUFFER_BYTES = 64 << 10 };
enum { MIN_RING_BYTES = 64 << 10, OWN_RING_BYTES = 1 << 20, SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL };

union rights {
	struct cmsghdr align;
	char bytes[CMSG_SPACE(2 * sizeof(int))];
};

static void close_fd(int *fd) {
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int socket_dial(const char *dir, const char *name) {
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int parent = -1;
	if (strlen(dir) + 1 + strlen(name) < sizeof address.sun_path)
		FORMAT(address.sun_path, "%s/%s", dir, name);
	else if ((parent = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) >= 0)
		FORMAT(address.sun_path, "/proc/self/fd/%d/%s", parent, name);
	else
		return -errno;
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int code = fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ? errno : 0;
	close_fd(&parent);
	if (code)
		close_fd(&fd);
	return code ? -code : fd;
}

// The link owns fd from here on, whatever happens.
static bool watch(struct link *link, int *slot, int fd) {
	*slot = fd;
	return epoll_ctl(link->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = link}}) == 0;
}

// Closing alone leaves the socket in epoll, and its peer in the dark, while a forked child has a copy.
static void unwatch(struct link *link, int *slot) {
	if (*slot >= 0) {
		epoll_ctl(link->epoll, EPOLL_CTL_DEL, *slot, NULL);
		shutdown(*slot, SHUT_RDWR);
	}
	close_fd(slot);
}

static bool send_greeting(struct link *link, size_t ring_bytes, size_t message_bytes, const int *fds) {
	uint8_t bytes[GREETING_BYTES] = MAGIC;
	store_be(bytes + 8, 4, SHM_VERSION);
	store_be(bytes + 12, 4, ring_bytes);
	store_be(bytes + 16, 4, message_bytes);
	union rights rights = {.bytes = {0}};
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
	if (fds) {
		message.msg_control = &rights;
		message.msg_controllen = sizeof rights;
		rights.align =
		    (struct cmsghdr){.cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
		memcpy(rights.bytes + CMSG_LEN(0), fds, 2 * sizeof(int));
	}
	return sendmsg(link->control, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof bytes;
}

static bool begin_greeting(struct link *link) {
	link->state = LINK_GREETING;
	return !link->handshake.dialler || send_greeting(link, OWN_RING_BYTES, MAX_MESSAGE_BYTES, NULL);
}

int link_dial(struct link *link, const char *dir, const struct id *ticket) {
	int fd = socket_dial(dir, "link.sock");
	if (fd < 0)
		return -fd;
	if (!watch(link, &link->control, fd))
		return errno;
	if (!ticket)
		return begin_greeting(link) ? 0 : errno;
	uint8_t bytes[1 + sizeof *ticket] = {TICKET_BYTE};
	memcpy(bytes + 1, ticket, sizeof *ticket);
	return send(fd, bytes, sizeof bytes, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
}

// Reads on toward size bytes, and keeps the descriptors that come with them. It reports whether all have come.
static bool receive(struct link *link, size_t size) {
	union rights rights;
	struct iovec rest = {link->greeting.bytes + link->greeting.size, size - link->greeting.size};
	struct msghdr message = {
	    .msg_iov = &rest, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
	ssize_t got = recvmsg(link->control, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (got <= 0) {
		if (got == 0 || (errno != EAGAIN && errno != EINTR))
			link_end(link, "the peer hung up during the set-up");
		return false;
	}
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		close_fd(&link->greeting.fds[0]);
		close_fd(&link->greeting.fds[1]);
		memcpy(link->greeting.fds, CMSG_DATA(header), MIN(header->cmsg_len - CMSG_LEN(0), sizeof link->greeting.fds));
	}
	if (message.msg_flags & MSG_CTRUNC) {
		link_end(link, "descriptors were lost in the set-up: this process may be out of them, so raise `ulimit -n`");
		return false;
	}
	link->greeting.size += (size_t)got;
	return link->greeting.size == size;
}

static int take_fd(int *slot) {
	int fd = *slot;
	*slot = -1;
	return fd;
}

static bool map(struct link *link, size_t ring_bytes, size_t message_bytes) {
	void *segment =
	    mmap(NULL, RING_HEADER_BYTES + 2 * ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, link->greeting.fds[0], 0);
	if (segment == MAP_FAILED)
		return false;
	link->ring = (struct ring){
	    .segment = segment, .ring_bytes = ring_bytes, .message_bytes = message_bytes, .out = !link->handshake.dialler};
	link->handshake.message_bytes = message_bytes;
	return true;
}

static bool watch_bell(struct link *link, int fd) {
	return watch(link, &link->bell, fd) &&
	       setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){BELL_BUFFER_BYTES}, sizeof(int)) == 0;
}

// Without the seals, the peer could truncate the memory under a reader. Huge pages could be missing when touched.
static bool segment_fits(int fd, size_t ring_bytes) {
	struct stat info;
	struct statfs system;
	int seals = fcntl(fd, F_GET_SEALS);
	return seals >= 0 && (seals & SEALS) == SEALS && fstat(fd, &info) == 0 &&
	       (size_t)info.st_size == RING_HEADER_BYTES + 2 * ring_bytes && fstatfs(fd, &system) == 0 &&
	       system.f_type != HUGETLBFS_MAGIC;
}

static bool make_segment(struct link *link, size_t ring_bytes, size_t message_bytes) {
	int *fds = link->greeting.fds, pair[2];
	close_fd(&fds[0]);
	close_fd(&fds[1]);
	fds[0] = memfd_create("seamgate", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fds[0] < 0 || ftruncate(fds[0], (off_t)(RING_HEADER_BYTES + 2 * ring_bytes)) < 0 ||
	    fcntl(fds[0], F_ADD_SEALS, SEALS) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return false;
	fds[1] = pair[1];
	return watch_bell(link, pair[0]) && map(link, ring_bytes, message_bytes) &&
	       send_greeting(link, ring_bytes, message_bytes, fds);
}

static void greeted(struct link *link) {
	const uint8_t *bytes = link->greeting.bytes;
	int *fds = link->greeting.fds;
	bool client = link->handshake.dialler;
	size_t version = load_be(bytes + 8, 4), ring_bytes = load_be(bytes + 12, 4), message_bytes = load_be(bytes + 16, 4);
	if (!client) {
		version = MIN(version, SHM_VERSION);
		ring_bytes = MIN(ring_bytes, OWN_RING_BYTES);
		message_bytes = MIN(message_bytes, MAX_MESSAGE_BYTES);
	}
	if (memcmp(bytes, MAGIC, MAGIC_BYTES) != 0 || version != SHM_VERSION || ring_bytes < MIN_RING_BYTES ||
	    ring_bytes > OWN_RING_BYTES || (ring_bytes & (ring_bytes - 1)) || message_bytes < MIN_MESSAGE_BYTES ||
	    message_bytes > MIN(MAX_MESSAGE_BYTES, ring_bytes / 2 - 8))
		link_end(link, "the peer's greeting is not one of Seamgate's shared memory");
	else if (client && (fds[1] < 0 || !segment_fits(fds[0], ring_bytes)))
		link_end(link, "the peer's shared memory is missing, not sealed, or of another size than it said");
	else if (client ? !map(link, ring_bytes, message_bytes) || !watch_bell(link, take_fd(&fds[1]))
	                : !make_segment(link, ring_bytes, message_bytes))
		link_end(link, "cannot set up shared memory: %s", ERRNO_TEXT(errno));
	else
		link->state = LINK_SHAKING;
	close_fd(&fds[0]);
	close_fd(&fds[1]);
}

void setup_step(struct link *link) {
	if (link->state == LINK_GREETING && receive(link, GREETING_BYTES))
		greeted(link);
	if (link->state != LINK_REDEEMING || !receive(link, 1))
		return;
	unwatch(link, &link->control);
	link->greeting.size = 0;
	if (!watch(link, &link->control, take_fd(&link->greeting.fds[0])) || !begin_greeting(link))
		link_end(link, "no socket came for the ticket");
}

void setup_free(struct link *link) {
	unwatch(link, &link->control);
	unwatch(link, &link->bell);
	close_fd(&link->greeting.fds[0]);
	close_fd(&link->greeting.fds[1]);
	if (link->ring.segment)
		munmap(link->ring.segment, RING_HEADER_BYTES + 2 * link->ring.ring_bytes);
}
