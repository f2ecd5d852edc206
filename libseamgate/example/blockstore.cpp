// A replica of the block store in examples/blockstore, with the same protocol and the same file.
//
// It serves from its own epoll loop. The writes of one turn share a sync, and are answered after it.
//
//   c++ -std=c++17 blockstore.cpp $(pkg-config --cflags --libs seamgate) -o blockstore
//   ./blockstore /run/seamgate blocks.img
#include <seamgate.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

namespace {

// A request is a block's number and a version, big-endian. With data it is a write, and without a read.
constexpr size_t header_bytes = 4 + 8, block_bytes = 4096, max_blocks = 1 << 16;
enum Code { bad_request = 1, stale_write, damaged };
constexpr int64_t second = 1'000'000'000;

template <typename Number> Number checked(Number result, const char *what) {
	if (result < 0)
		throw std::system_error(errno, std::generic_category(), what);
	return result;
}

uint64_t big_endian(const uint8_t *bytes, size_t size) {
	uint64_t value = 0;
	while (size-- > 0)
		value = value << 8 | *bytes++;
	return value;
}

// A slot in the file is a CRC-32 of the rest, a version and a block.
struct Slot {
	std::array<uint8_t, header_bytes + block_bytes> bytes{};

	uint32_t checksum() const {
		uint32_t crc = UINT32_MAX;
		for (size_t i = 4; i < bytes.size(); i++) {
			crc ^= bytes[i];
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
		}
		return ~crc;
	}

	// One that was never written reads as zeros.
	bool intact() const { return big_endian(bytes.data(), 4) == checksum() || bytes == Slot{}.bytes; }
};

class Replica {
  public:
	explicit Replica(const char *path) : file_(checked(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), path)) {}

	void handle(const sg_event &event) {
		const auto *request = static_cast<const uint8_t *>(event.data);
		if ((event.size != header_bytes && event.size != header_bytes + block_bytes) ||
		    big_endian(request, 4) >= max_blocks)
			return fail(event, bad_request, "the request is neither a read nor a write of a block that exists");
		Slot slot;
		std::string block = "block " + std::to_string(big_endian(request, 4));
		auto offset = static_cast<off_t>(big_endian(request, 4) * slot.bytes.size());
		checked(pread(file_, slot.bytes.data(), slot.bytes.size(), offset), "read");
		if (event.size == header_bytes) {
			if (!slot.intact())
				return fail(event, damaged, block + " is damaged: write it again");
			iovec data{&slot.bytes[header_bytes], block_bytes};
			return finished(sg_reply(event.request, &data, 1));
		}
		// A write whose outcome was unknown may yet arrive, after a newer one.
		if (slot.intact() && big_endian(&slot.bytes[4], 8) > big_endian(request + 4, 8))
			return fail(event, stale_write, block + " has a newer version than this write");
		std::copy(request, request + event.size, slot.bytes.begin());
		uint32_t crc = slot.checksum();
		for (size_t i = 0; i < 4; i++)
			slot.bytes[i] = static_cast<uint8_t>(crc >> (24 - 8 * i));
		if (checked(pwrite(file_, slot.bytes.data(), slot.bytes.size(), offset), "write") <
		    static_cast<ssize_t>(slot.bytes.size()))
			return fail(event, 0, "the disk is full");
		unsynced_.push_back(event.request);
	}

	void commit() {
		if (unsynced_.empty())
			return;
		checked(fdatasync(file_), "sync");
		for (sg_request *request : unsynced_)
			finished(sg_reply(request, nullptr, 0));
		unsynced_.clear();
	}

  private:
	static void finished(int code) {
		if (code < 0)
			throw std::runtime_error(sg_strerror(code));
	}

	static void fail(const sg_event &event, int code, const std::string &text) {
		finished(sg_reply_error(event.request, code, text.c_str()));
	}

	int file_;
	std::vector<sg_request *> unsynced_;
};

int watch_signals() {
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, nullptr);
	return checked(signalfd(-1, &signals, SFD_CLOEXEC), "signalfd");
}

void say(const char *line) {
	std::puts(line);
	std::fflush(stdout);
}

void serve(sg_client *client, Replica &replica) {
	int signals = watch_signals(), epoll = checked(epoll_create1(EPOLL_CLOEXEC), "epoll");
	for (int fd : {signals, sg_fd(client)}) {
		epoll_event interest{EPOLLIN, {}};
		interest.data.fd = fd;
		checked(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &interest), "epoll");
	}
	// As a standby it never has requests beside another process that has the file.
	sg_service *service = nullptr;
	sg_serve_options options{};
	options.size = sizeof options;
	options.mode = SG_SERVE_STANDBY;
	if (sg_attach(client, 2 * second) < 0 || sg_serve(client, "blocks", &options, nullptr, &service) < 0)
		throw std::runtime_error(sg_last_error(client));
	say("standing by");

	for (;;) {
		const sg_event *events[64];
		for (int i = 0, count = sg_poll(client, events, 64); i < count; i++) {
			const sg_event &event = *events[i];
			if (event.type == SG_EVENT_SERVING)
				say("serving");
			else if (event.type == SG_EVENT_CALL || event.type == SG_EVENT_MESSAGE)
				replica.handle(event);
			else if (event.type == SG_EVENT_STOPPED && (event.status == SG_OK || event.status == SG_ESHUTDOWN))
				return;
			else if (event.type == SG_EVENT_STOPPED)
				throw std::runtime_error(event.text);
		}
		replica.commit();

		epoll_event ready[2];
		signalfd_siginfo signal{};
		for (int i = 0, count = epoll_wait(epoll, ready, 2, sg_arm(client) ? 0 : sg_timeout_ms(client)); i < count;
		     i++) {
			if (ready[i].data.fd == signals && read(signals, &signal, sizeof signal) > 0)
				sg_service_shutdown(service, 25 * second);
		}
	}
}

} // namespace

int main(int argc, char **argv) try {
	if (argc != 3) {
		std::fputs("usage: blockstore RUN_DIRECTORY FILE\n", stderr);
		return 2;
	}
	Replica replica(argv[2]);
	sg_options options{};
	options.size = sizeof options;
	options.dir = argv[1];
	sg_client *client = nullptr;
	if (int code = sg_open(&options, &client); code < 0)
		throw std::runtime_error(sg_strerror(code));
	std::unique_ptr<sg_client, void (*)(sg_client *)> owner(client, sg_close);
	serve(client, replica);
	return 0;
} catch (const std::exception &error) {
	std::fprintf(stderr, "blockstore: %s\n", error.what());
	return 1;
}
