// Keeps a service's locks and its offer in step: from taking the name, through holding it, to giving it up.
#include "client.h"

#include <errno.h>

// How long a plain claim waits to hear from the gateway. The offer stands after that.
#define OFFER_TIME (5 * SECOND)
#define STANDBY_PAUSE (20 * MILLISECOND)
// While the gateway has yet to hear that the last holder has gone.
#define HANDOVER_PAUSE (5 * MILLISECOND)
// A holder looks at the locks often where no gateway would tell it of a successor, and otherwise seldom, for a file
// that was wiped.
#define QUICK_LOOK_PAUSE (50 * MILLISECOND)
#define SLOW_LOOK_PAUSE SECOND
// The kernel walks all of a file's locks at each look.
#define LOOK_PAUSE_PER_NAME (2 * MILLISECOND)
#define MIN_FINISH_PAUSE MILLISECOND
#define MAX_FINISH_PAUSE (20 * MILLISECOND)

static void look_in(struct sg_service *s, int64_t pause) {
	s->look_at = client_now(s->client) + pause;
	chores_by(s->client, s->look_at);
}

void holder_wake(struct sg_service *s) { look_in(s, 0); }

static bool ranks_names(const struct sg_client *c) { return c->capabilities & NAME_EPOCHS; }

static bool offer_granted(const struct sg_service *s) {
	return s->answered && !s->answer.refusal[0] && s->offered_on == session_of(s->client);
}

static void send_name(struct sg_service *s, uint8_t kind) {
	struct offer offer = {0};
	COPY(offer.name, s->name);
	offers_send(s->client, kind, &offer);
}

// The gateway must have been told before another can claim the name.
static void retract(struct sg_service *s) {
	if (s->offered_on && s->offered_on == session_of(s->client)) {
		send_name(s, FRAME_WITHDRAW);
		link_flush(&s->client->gateway->link);
	}
	s->offered_on = 0;
	s->answered = false;
}

static void stop(struct sg_service *s, int status) {
	struct sg_client *c = s->client;
	s->state = STOPPED;
	s->status = status;
	notice_post(&c->records, &s->stopped, NOTICE_STOPPED);
	if (c->shutdown && status == SG_EOUTCOMEUNKNOWN) {
		c->shutdown->part_count++;
		op_note_loss(c->shutdown, status, 0, s->text);
	}
	holder_wake(s);
}

static void give_up(struct sg_service *s, int status, const char *text) {
	COPY(s->text, text);
	retract(s);
	lockfiles_close(&s->claim.files);
	stop(s, status);
}

static void hold(struct sg_service *s) {
	s->state = HOLDING;
	if (claim_file(&s->claim))
		lockfile_expect(claim_file(&s->claim), s->claim.hash, 0);
	offers_note_rival(s->client, s->name, NULL);
	notice_post(&s->client->records, &s->serving, NOTICE_SERVING);
	holder_wake(s);
}

// A claim that stayed would keep a holder with no lock from its own name at the next gateway.
static void start_over(struct sg_service *s, int64_t pause) {
	retract(s);
	lockfiles_close(&s->claim.files);
	s->state = LOCKING;
	look_in(s, pause);
}

// refusal is NULL for a holder that a lock shows. The kernel does not name its process.
static void taken(struct sg_service *s, const char *refusal) {
	char text[TEXT_BYTES];
	FORMAT(text,
	       "service %s on node %s is taken by another client: stop it, or choose another name; `seamgate status` shows "
	       "its process",
	       s->name, sg_node(s->client));
	if (s->mode == SG_SERVE_PLAIN) {
		give_up(s, SG_ENAMETAKEN, refusal ? refusal : text);
		return;
	}
	if (!s->logged_wait)
		client_log(s->client, SG_LOG_INFO, "waiting for the holder of service %s to finish", s->name);
	s->logged_wait = true;
	start_over(s, STANDBY_PAUSE);
}

// Where there are no locks, it leaves the gateway to decide.
static void lock(struct sg_service *s) {
	struct sg_client *c = s->client;
	if (endpoint_of_client(c)->gateway_count == 0) {
		s->look_at = NEVER; // the first gateway may yet bring the file
		return;
	}
	const char *rival = offers_absent_rival(c, s->name);
	int code = rival ? EAGAIN : claim_take(&s->claim, &c->locks, c->dir, s->mode);
	if (code == EAGAIN) {
		s->follows_lock |= !rival;
		taken(s, rival);
	} else if (code == ERANGE) {
		give_up(s, SG_EREFUSED,
		        "the service has been replaced a million times without ever being free, and no epoch is left: stop it "
		        "once, or use a standby");
	} else {
		if (code && session_of(c))
			warn_no_locks(c, code);
		s->follows_lock = code == 0 && (s->follows_lock || claim_supersedes(&s->claim));
		s->state = CONFIRMING;
		s->locked_on = session_of(c);
		s->since = client_now(c);
		holder_wake(s);
	}
}

// Follows the lock file through a wipe, and takes the locks that could not be had before. It reports whether the name
// is still this service's.
static bool check_locks(struct sg_service *s) {
	struct sg_client *c = s->client;
	bool renewed;
	int code = claim_renew(&s->claim, c->dir, &renewed);
	if (!claim_file(&s->claim) && s->state == HOLDING) {
		code = claim_take(&s->claim, &c->locks, c->dir, SG_SERVE_PLAIN);
		renewed = code == 0;
	}
	// Under a gateway that has granted the name, another's lock in a new file is only a try, which that gateway
	// refuses.
	if (claim_superseded(&s->claim) || (code == EAGAIN && !offer_granted(s)))
		return false;
	if (renewed) {
		s->wiped = true;
		s->offered_on = 0;
	}
	return true;
}

// Makes an offer, unless one stands on this link. It returns the gateway's answer once there is one. After a refusal,
// none stands.
static const struct offer *ask(struct sg_service *s, bool exclusive) {
	uint64_t on = session_of(s->client);
	if (on && s->offered_on != on) {
		struct offer offer = {.exclusive = exclusive};
		COPY(offer.name, s->name);
		if (claim_file(&s->claim)) {
			offer.epoch = (uint64_t)s->claim.epoch;
			offer.file = claim_file(&s->claim)->id;
		}
		offers_send(s->client, FRAME_OFFER, &offer);
		s->offered_on = on;
		s->answered = false;
	}
	if (!on || !s->answered)
		return NULL;
	if (s->answer.refusal[0])
		s->offered_on = 0;
	return &s->answer;
}

static void judge_refusal(struct sg_service *s, const struct offer *answer, bool supersedes) {
	if (answer->code == REFUSAL_STALE || (answer->code == REFUSAL_TAKEN && supersedes)) {
		look_in(s, HANDOVER_PAUSE);
	} else if (answer->code == REFUSAL_TAKEN) {
		offers_note_rival(s->client, s->name, answer->refusal);
		taken(s, answer->refusal);
	} else {
		give_up(s, SG_EREFUSED, answer->refusal);
	}
}

// Asks the gateway, which alone knows of a holder that has no lock.
static void confirm(struct sg_service *s) {
	struct sg_client *c = s->client;
	uint64_t on = session_of(c);
	bool plain = s->mode == SG_SERVE_PLAIN, supersedes = claim_supersedes(&s->claim);
	const char *rival = offers_absent_rival(c, s->name);
	if (on && on != s->locked_on) {
		start_over(s, 0); // a new gateway may have a new file
	} else if (rival) {
		taken(s, rival);
	} else if (!check_locks(s)) {
		// Trying again, two that replace would take turns for ever.
		if (s->mode == SG_SERVE_REPLACE)
			give_up(s, SG_EREPLACED, sg_strerror(SG_EREPLACED));
		else
			taken(s, NULL);
	} else {
		const struct offer *answer = ask(s, !plain && !supersedes);
		look_in(s, QUICK_LOOK_PAUSE);
		if (answer)
			judge_refusal(s, answer, supersedes);
		if (s->state == CONFIRMING &&
		    ((!on && (plain || s->follows_lock)) || (plain && client_now(c) - s->since >= OFFER_TIME)))
			hold(s);
	}
}

static void keep(struct sg_service *s) {
	struct sg_client *c = s->client;
	if (!check_locks(s)) {
		holder_leave(s, SG_EREPLACED, NEVER);
		return;
	}
	const struct offer *answer = ask(s, false);
	int64_t pause = claim_file(&s->claim) && (!session_of(c) || !ranks_names(c)) ? QUICK_LOOK_PAUSE : SLOW_LOOK_PAUSE;
	look_in(s, MAX(pause, (int64_t)c->service_count * LOOK_PAUSE_PER_NAME));
	if (!answer)
		return;
	if (!answer->refusal[0]) {
		s->wiped = false;
	} else if (answer->code == REFUSAL_STALE || claim_supersedes(&s->claim)) {
		look_in(s, HANDOVER_PAUSE);
	} else if (answer->code == REFUSAL_TAKEN && s->wiped) {
		holder_leave(s, SG_EREPLACED, NEVER);
	} else {
		client_log(c, SG_LOG_WARNING, "the gateway refuses service %s; still trying: %s", s->name, answer->refusal);
		look_in(s, SLOW_LOOK_PAUSE);
	}
}

void holder_offered(struct sg_client *c, struct slice payload) {
	struct offer answer;
	if (!offer_parse(&answer, payload) || !offers_answered(c, answer.name))
		return;
	struct sg_service *s = service_find(c, answer.name);
	if (!s || s->offered_on != session_of(c))
		return;
	// A gateway that sends no codes is of release 0.1.0, whose words are fixed.
	if (!ranks_names(c) && strstr(answer.refusal, " is taken by "))
		answer.code = REFUSAL_TAKEN;
	if (offer_granted(s) && answer.refusal[0] && answer.code == REFUSAL_STALE) {
		holder_leave(s, SG_EREPLACED, NEVER);
		return;
	}
	s->answer = answer;
	s->answered = true;
	s->granted |= !answer.refusal[0];
	// An Open may follow in this very batch of frames.
	if (s->granted && s->state == CONFIRMING)
		hold(s);
	holder_wake(s);
}

void holder_leave(struct sg_service *s, int cause, int64_t deadline) {
	struct sg_client *c = s->client;
	s->deadline = MIN(s->deadline, deadline);
	if (s->state < HOLDING)
		give_up(s, cause, sg_strerror(cause));
	holder_wake(s);
	if (s->state != HOLDING)
		return;
	s->state = FINISHING;
	s->cause = cause;
	s->since = s->reminded_at = client_now(c);
	s->pause = MIN_FINISH_PAUSE;
	handlers_leave(&s->handlers, cause == SG_ECLOSED ? CLOSED : HANDING_OVER);
	// The gateway must find the note of a successor by the time that it hears.
	if (cause == SG_ESHUTDOWN && claim_file(&s->claim)) {
		bool renewed;
		claim_renew(&s->claim, c->dir, &renewed); // failing that, a gateway may still read the old file
		if (!claim_expect_successor(&s->claim, endpoint_of_client(c)->resume_window))
			client_log(c, SG_LOG_WARNING,
			           "new callers of service %s will wait only 3 s for the successor: the lock file has no free slot",
			           s->name);
	} else if (cause == SG_EREPLACED) {
		client_log(c, SG_LOG_WARNING, "another instance has taken service %s over", s->name);
	}
	s->offered_on = session_of(c);
	retract(s);
	if (handlers_busy(&s->handlers))
		claim_drop(&s->claim);
	else
		lockfiles_close(&s->claim.files);
}

// A gateway of release 0.1.0 reads no note of a successor, but holds new callers for 3 s after each Withdraw.
static void remind_old_gateway(struct sg_service *s) {
	struct sg_client *c = s->client;
	int64_t now = client_now(c);
	if (now - s->reminded_at < SECOND || now - s->since >= endpoint_of_client(c)->resume_window)
		return;
	s->reminded_at = now;
	if (s->cause != SG_ESHUTDOWN || ranks_names(c) || !claim_file(&s->claim) || claim_followed(&s->claim) ||
	    service_find(c, s->name))
		return;
	send_name(s, FRAME_OFFER);
	send_name(s, FRAME_WITHDRAW);
}

static void abandon(struct sg_service *s) {
	size_t running = s->handlers.running;
	if (running > 0)
		FORMAT(s->text, "service %s: abandoned %zu running handler%s; allow more time: %s", s->name, running,
		       running == 1 ? "" : "s", sg_strerror(SG_ETIMEDOUT));
	else
		FORMAT(s->text,
		       "service %s: a sender has not acknowledged its replies, or where the service stopped; stop the gateway "
		       "only after the service: %s",
		       s->name, sg_strerror(SG_ETIMEDOUT));
	handlers_abandon(&s->handlers);
	s->cause = SG_ETIMEDOUT;
	stop(s, SG_EOUTCOMEUNKNOWN);
}

// Follows the work that had begun to its end. The busy lock outlasts the service if a request does, so that no standby
// starts beside it.
static void finish(struct sg_service *s) {
	bool renewed, busy = handlers_busy(&s->handlers);
	if (busy)
		claim_renew(&s->claim, s->client->dir, &renewed);
	else
		lockfiles_close(&s->claim.files);
	remind_old_gateway(s);
	s->pause = MIN(2 * s->pause, MAX_FINISH_PAUSE);
	look_in(s, s->state == STOPPED && !busy ? SLOW_LOOK_PAUSE : s->pause);
	if (s->state == STOPPED)
		return;
	if (handlers_settled(&s->handlers)) {
		if (s->handlers.doubt[0])
			FORMAT(s->text, "service %s: outcome unknown: %s", s->name, s->handlers.doubt);
		stop(s, s->text[0] ? SG_EOUTCOMEUNKNOWN : SG_OK);
	} else if (client_now(s->client) >= s->deadline) {
		abandon(s);
	}
}

void holder_step(struct sg_service *s) {
	switch (s->state) {
	case LOCKING: lock(s); break;
	case CONFIRMING: confirm(s); break;
	case HOLDING: keep(s); break;
	case FINISHING:
	case STOPPED: finish(s); break;
	}
}
