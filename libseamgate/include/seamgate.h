/*
 * libseamgate: calls and one-way messages between services, through a Seamgate gateway.
 *
 * The program drives the library. It begins operations, which never wait, and takes their
 * results from sg_poll or sg_wait as events. Only sg_attach and sg_wait can sleep.
 *
 * Threads   The library has no thread, signal handler or global state. A client, with its services
 *           and requests, belongs to one thread at a time. Clients are independent of each other.
 * Forks     Open a client after forking. One that is open at a fork may be used, and closed, in only
 *           one of the two processes, and counts as alive until both have exited or called exec.
 * Errors    A function that returns int gives a negative SG_E... code if it fails. It has then begun
 *           nothing, no event follows, and sg_last_error says why.
 * Options   Zero the struct, and set its size to its sizeof. Zero is each field's default, and NULL
 *           stands for all defaults. A field that is set, and too new for the library, is SG_EINVAL.
 * Buffers   An argument is read only during the function, unless the function says otherwise.
 * Growth    Later releases add functions, codes, event types, and fields at the end of a struct.
 *           Ignore an event of a type that you do not know: it never needs an answer.
 */
#ifndef SEAMGATE_H
#define SEAMGATE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SG_MAX_MESSAGE_BYTES 67108864 /* of a request, a reply or a one-way message: 64 MiB */
#define SG_MAX_METADATA_BYTES 4096    /* keys and values, and up to six bytes more for each pair */
#define SG_MAX_PARTS 1024             /* buffers that one of them is gathered from */
#define SG_MAX_DEPTH 32               /* requests that may wait for each other's calls */

/* As a timeout_ns argument: no limit. */
#define SG_FOREVER (-1)

typedef struct sg_client sg_client;
typedef struct sg_service sg_service;
typedef struct sg_request sg_request;

/* Names a call or a flush to sg_cancel. It is never 0, and a client never uses one twice. */
typedef uint64_t sg_op;

enum sg_error {
	SG_OK = 0,

	/* What became of a call or of messages. */
	SG_ENOTDELIVERED = -1,   /* the service did not get it and never will: try again freely */
	SG_EOUTCOMEUNKNOWN = -2, /* the service may have got it, or may yet */
	SG_EREMOTE = -3,         /* the service answered with an error */

	/* Why. */
	SG_ETIMEDOUT = -4,
	SG_ECANCELED = -5,
	SG_ENOSERVICE = -6, /* the node has no such service; only with SG_ENOTDELIVERED */
	SG_ENONODE = -7,    /* the cluster has no such node; likewise */
	SG_ECLOSED = -8,    /* the client has been shut down */
	SG_ENAMETAKEN = -9, /* another instance on the node holds the name */
	SG_EREPLACED = -10, /* another instance has taken the name over */
	SG_ESHUTDOWN = -11, /* this program has given the name up */
	SG_EREFUSED = -12,  /* the gateway, or the permissions of its socket, said no */

	/* Why a function began nothing. */
	SG_EINVAL = -13,
	SG_ETOOLARGE = -14,
	SG_ETOODEEP = -15,
	SG_EAGAIN = -16, /* a queue is full: take events, and try again */
	SG_ENOMEM = -17,
	SG_ESYSTEM = -18 /* a system call failed, and errno is set */
};

/* Returns a constant text for any code, such as "not delivered". */
const char *sg_strerror(int code);

/* Returns the library's release, such as "0.2.0". */
const char *sg_version(void);

/* ---- Clients ---- */

enum sg_log_level { SG_LOG_INFO = 1, SG_LOG_WARNING = 2 };

/* Make no direct link to a client on the same node. */
#define SG_RELAY_ONLY 1u

struct sg_options {
	size_t size;
	/* The gateway's run directory. The default is SEAMGATE_DIR, or else the calling user's. */
	const char *dir;
	uint64_t flags;
	/* How long channels wait for a path. The default is the gateway's --resume-window. */
	int64_t resume_window_ns;
	/* Hears when the gateway is lost and regained, and the like. It must not call the library. */
	void (*log)(void *log_user, int level, const char *text);
	void *log_user;
};

/*
 * Makes a client, which attaches to its gateway as it is polled, and again whenever the gateway
 * restarts. Operations may begin at once; they wait for a gateway for up to the resume window.
 */
int sg_open(const struct sg_options *options, sg_client **client);

/*
 * Waits until the client is attached. It is for a program that wants to fail at its start if there is
 * no gateway, with SG_ETIMEDOUT or SG_EREFUSED; the client can still be used then. It takes no event.
 */
int sg_attach(sg_client *client, int64_t timeout_ns);

/* Returns the name of the client's node, or "" before the first attach. A poll may change it. */
const char *sg_node(const sg_client *client);

/* Says why the last function that failed on the client, or on a service or request of it, did. */
const char *sg_last_error(const sg_client *client);

/*
 * Begins an orderly end. It gives up every name as sg_service_shutdown does, and meanwhile the client
 * can still call and send. Then it flushes, and fails the calls that are left with the cause SG_ECLOSED.
 * SG_EVENT_SHUTDOWN follows, within the timeout. Call sg_close after that.
 */
int sg_shutdown(sg_client *client, int64_t timeout_ns, void *user);

/*
 * Frees the client at once, with its services, requests and events, and has done with every buffer that
 * it was lent. What was under way has an unknown outcome. NULL is ignored.
 */
void sg_close(sg_client *client);

/* ---- Events ---- */

enum sg_event_type {
	/*
	 * A call has ended. The status is SG_OK with the reply in data and size, SG_EREMOTE with the
	 * service's code and with its message in data and size, SG_ENOTDELIVERED or SG_EOUTCOMEUNKNOWN.
	 */
	SG_EVENT_REPLY = 1,
	/*
	 * A flush has ended. The status is SG_OK if all its messages were handled, SG_ENOTDELIVERED if none
	 * was, and otherwise SG_EOUTCOMEUNKNOWN.
	 */
	SG_EVENT_FLUSHED = 2,
	/* A target for which sg_send gave SG_EAGAIN takes messages again. */
	SG_EVENT_WRITABLE = 3,
	/* The service holds its name. Its requests come only after this. */
	SG_EVENT_SERVING = 4,
	/* A call, in data and size. Finish its request, now or later, and in any order. */
	SG_EVENT_CALL = 5,
	/*
	 * A one-way message, in data and size. Finish its request likewise: only then does it count as handled,
	 * and the answer is dropped. A sender's messages come in order. Several may come in one batch of
	 * events, and no further one comes until all of those are finished.
	 */
	SG_EVENT_MESSAGE = 6,
	/*
	 * The caller of a request has stopped waiting. The request must still be finished, unless the program
	 * has done so earlier in this batch. user is that of sg_request_set_user.
	 */
	SG_EVENT_CANCELLED = 7,
	/* The library has done with the buffers of sg_reply_lent. */
	SG_EVENT_RELEASED = 8,
	/*
	 * A service's last event; its handle lasts until the next poll. The status is SG_OK if it has handed
	 * its callers over, with the cause SG_ESHUTDOWN or SG_EREPLACED. It is SG_EOUTCOMEUNKNOWN if it has left
	 * work unfinished; requests that the program has must still be finished, and keep a standby waiting.
	 * If it never held the name, the status says why: SG_ENAMETAKEN, SG_EREPLACED, SG_EREFUSED or SG_ESHUTDOWN.
	 */
	SG_EVENT_STOPPED = 9,
	/* sg_shutdown has finished. The status is SG_OK if no service and no message was left unfinished. */
	SG_EVENT_SHUTDOWN = 10
};

/*
 * The library owns each event. It is valid, with all that it points to, until the client's next poll:
 * its next sg_poll, sg_wait or sg_attach. A request and its data are instead valid until it is finished.
 * Fields that do not apply are zero, and texts are then empty, never NULL.
 */
struct sg_event {
	int type;         /* an sg_event_type */
	int status;       /* an sg_error */
	int cause;        /* a further sg_error that says why, or 0 */
	void *user;       /* as given to the function that began the operation, or to sg_serve */
	const char *text; /* the error in words: "kv@b: not delivered: ..." */
	const void *data; /* aligned for any type, unless it is the program's own reply_buffer */
	size_t size;
	const char *target; /* of a call, a flush or SG_EVENT_WRITABLE */
	const char *node;   /* that has answered a call */
	int64_t code;       /* of SG_EREMOTE: the service's own, or 0 */
	uint64_t handled;   /* of a flush: messages known to be handled since the last. For one target, the first ones */
	sg_service *service;
	sg_request *request;
};

/*
 * Does the work that is due, puts up to max events in the array, and returns their number. It never
 * waits, and while it finds only shared memory to look at it makes a system call only once a millisecond.
 *
 * A client that is not polled answers nobody, like a frozen process. After the resume window, those who
 * wait on it give up.
 */
int sg_poll(sg_client *client, const struct sg_event **events, int max);

/* Is sg_poll, but sleeps until there is an event. It returns 0 after the timeout, or if a signal was handled. */
int sg_wait(sg_client *client, const struct sg_event **events, int max, int64_t timeout_ns);

/*
 * Sends what has been begun. Calls, messages and replies leave in batches, at the latest with the next
 * sg_poll, sg_wait or sg_arm. Call this if that is some time away.
 */
void sg_submit(sg_client *client);

/*
 * These three put a client in the program's own event loop:
 *
 *	for (;;) {
 *		int count = sg_poll(client, events, 64);
 *		...handle them, and the program's other work...
 *		int timeout_ms = sg_arm(client) ? 0 : sg_timeout_ms(client);
 *		epoll_wait(epoll_that_has_sg_fd, ready, 64, timeout_ms);
 *	}
 */

/* Returns a descriptor to watch for reading. It is the same for the client's life. Do not read or close it. */
int sg_fd(const sg_client *client);

/*
 * Asks for sg_fd to become readable when something arrives; call it last before each sleep. It returns 0
 * if the program may sleep, and 1 if there is work for sg_poll already.
 */
int sg_arm(sg_client *client);

/* Returns how long the program may sleep before the next sg_poll, in milliseconds, or -1 for no limit. */
int sg_timeout_ms(const sg_client *client);

/* ---- Calling and sending ---- */

/* One item of metadata, such as a trace id. Neither text needs a NUL. This struct never grows. */
struct sg_pair {
	const char *key;
	size_t key_size;
	const char *value;
	size_t value_size;
};

struct sg_call_options {
	size_t size;
	/* Ends the call with the cause SG_ETIMEDOUT, and reaches the service. The default is none. */
	int64_t timeout_ns;
	/*
	 * The unfinished request that needs this call. Always give it: it keeps services that call each other
	 * from deadlock, and gets the call through a draining gateway. Its metadata and deadline pass on.
	 */
	const sg_request *parent;
	/* Each pair replaces one with its key, and an empty value removes that. A service of release 0.1.0 gets none. */
	const struct sg_pair *metadata;
	size_t metadata_count;
	/* Takes the reply if that fits, and is lent until the call's event. It must not overlap the request. */
	void *reply_buffer;
	size_t reply_capacity;
};

/*
 * Begins a call, whose request is the parts one after another. Their bytes are lent until the call's
 * SG_EVENT_REPLY, which comes exactly once; the array is not. op may be NULL.
 *
 * A target is "SERVICE" on this node, "SERVICE@NODE", "SERVICE@a,b,c" for the first of these nodes that
 * can take the work, or "SERVICE@*" for any.
 */
int sg_call(sg_client *client, const char *target, const struct iovec *parts, size_t count,
            const struct sg_call_options *options, void *user, sg_op *op);

struct sg_send_options {
	size_t size;
	/* These are as for a call. */
	const sg_request *parent;
	const struct sg_pair *metadata;
	size_t metadata_count;
	/* For the SG_EVENT_WRITABLE that follows SG_EAGAIN. Of several, the last counts. */
	void *user;
};

/*
 * Takes a copy of a one-way message. A client's messages to one target are handled once and in order, and
 * only a flush says whether they were. It gives SG_EAGAIN while the service, or the way to it, is behind.
 * Once a message is lost it gives SG_ENOTDELIVERED for that target, until a flush has reported the loss.
 */
int sg_send(sg_client *client, const char *target, const struct iovec *parts, size_t count,
            const struct sg_send_options *options);

/*
 * Begins a wait until the messages taken so far have been handled or lost: those to one target, or to all
 * if target is NULL. SG_EVENT_FLUSHED comes exactly once. A flush that times out or is cancelled
 * gives no verdict, and the next one covers its messages again. op may be NULL.
 */
int sg_flush(sg_client *client, const char *target, int64_t timeout_ns, void *user, sg_op *op);

/*
 * Ends a call or a flush with the cause SG_ECANCELED, and tells the service. Its event still comes.
 * It returns 1, or 0 if the operation had ended already.
 */
int sg_cancel(sg_client *client, sg_op op);

/* ---- Serving ---- */

/* What to do if another instance on the node holds the name. */
enum sg_serve_mode {
	SG_SERVE_PLAIN = 0,   /* stop, with SG_ENAMETAKEN */
	SG_SERVE_STANDBY = 1, /* wait until it has finished or died; the two never have requests at once */
	SG_SERVE_REPLACE = 2  /* take new work at once, while it finishes what it has begun */
};

struct sg_serve_options {
	size_t size;
	int64_t mode; /* an sg_serve_mode */
};

/*
 * Begins to offer a service. SG_EVENT_SERVING comes once it holds the name, and SG_EVENT_STOPPED comes
 * exactly once in any case. service may be NULL.
 */
int sg_serve(sg_client *client, const char *name, const struct sg_serve_options *options, void *user,
             sg_service **service);

/*
 * Gives up the name, or the wait for it. No further request comes, and callers take what the program has
 * not seen to a successor, for which they wait for up to the resume window. SG_EVENT_STOPPED follows when
 * the requests are finished and each caller has confirmed that, or after the timeout.
 */
int sg_service_shutdown(sg_service *service, int64_t timeout_ns);

/*
 * Finishes a request with a copy of the parts, which may lie in the request's own data. If this or one of
 * the next two fails, the request is still unfinished.
 */
int sg_reply(sg_request *request, const struct iovec *parts, size_t count);

/*
 * Is sg_reply for a large reply, which then needs no copy while it waits for its caller. The bytes are lent
 * until an SG_EVENT_RELEASED with this user, which comes exactly once.
 */
int sg_reply_lent(sg_request *request, const struct iovec *parts, size_t count, void *user);

/* Finishes a request with an error. Codes mean what the service says they do. 16 KiB of the message are sent. */
int sg_reply_error(sg_request *request, int64_t code, const char *message);

/* Returns the calling node, as its link's handshake gave it. It is "" behind a gateway of release 0.1.0. */
const char *sg_request_node(const sg_request *request);

/* Returns the id of the calling client, in 32 hexadecimal digits, or "" if that is not known. */
const char *sg_request_instance(const sg_request *request);

/* Sets pair to an item of the caller's metadata, counted from 0, and returns 1. Past the last it returns 0. */
int sg_request_metadata(const sg_request *request, size_t index, struct sg_pair *pair);

/* Returns how much longer the caller waits: SG_FOREVER, or 0 if it has stopped or its deadline has passed. */
int64_t sg_request_timeout_ns(const sg_request *request);

/* Sets the user of the request's SG_EVENT_CANCELLED, which is otherwise NULL. */
void sg_request_set_user(sg_request *request, void *user);

#ifdef __cplusplus
}
#endif

#endif
