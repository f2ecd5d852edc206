/*
 * The commit of a hot takeover: yield.go (old) and inherit.go (new) in
 * gateway/internal/takeover, with the messages of docs/handover.md.
 *
 * Either process may die at any step. Any wait or write of old may time out, and
 * new may refuse, or be interrupted, which shuts its connection for reading. Checked:
 *   - the two never work on the forwarded sockets at once;
 *   - new starts from the state that the sockets are in;
 *   - unless all of GO was written, old carries on, if it lives;
 *   - if all of GO was written, new carries on, if it lives;
 *   - neither waits for ever.
 *
 * Gossip is left out: new waits only a second for RELEASED, so that may overlap.
 *
 * Broken variants: START_AT_READY, THAW_AFTER_GO, NEW_TIMES_OUT.
 */

#define OLD 0
#define NEW 1

mtype = { HELLO, OFFER, FREEZE, STATE, READY, GO, RELEASED, SERVING, REFUSAL, TORN };

chan inbox[2] = [5] of { mtype };
bool deaf[2]; /* writes to it fail; what is queued can still be read, and then the end */
bool gone[2]; /* it has closed the connection */
bool dead[2], works[2], done[2];
bool decided;

/* A snapshot is stale once old has touched a socket since. */
bool stale;

/* Each verdict has a name, so that spin's report says which one failed. */
hidden byte oneAtATime, stateIsFresh, rightOneWorks;

inline hangUp(me) { deaf[me] = true; gone[me] = true }

inline mayDie(me) {
	if
	:: atomic { dead[me] = true; works[me] = false; hangUp(me); goto exit }
	:: skip
	fi
}

inline work(me) {
	atomic {
		works[me] = true;
		oneAtATime = !works[1 - me];
		assert(oneAtATime);
		stale = stale || me == OLD
	}
}

inline send(me, message) {
	mayDie(me);
	atomic {
		if
		:: deaf[1 - me] -> ok = false
		:: else -> inbox[1 - me] ! message; ok = true
		fi
	}
}

/* A write that times out leaves nothing, or a part that cannot be read as a message. */
inline sendInTime(me, message) {
	if
	:: send(me, message)
	:: ok = false
	:: send(me, TORN); ok = false
	fi
}

inline expect(me, message, mayTimeOut) {
	mayDie(me);
	if
	:: atomic { inbox[me] ? got; ok = got == message }
	:: atomic { empty(inbox[me]) && (deaf[me] || gone[1 - me]) -> ok = false }
	:: mayTimeOut -> ok = false
	fi
}

#define orElse(label)  if :: !ok -> goto label :: else fi

active proctype old() {
	bool ok; mtype got;
	work(OLD);
	expect(OLD, HELLO, true);  orElse(refuse);
	sendInTime(OLD, OFFER);    orElse(refuse);
	expect(OLD, FREEZE, true); orElse(refuse);
	atomic { works[OLD] = false; stale = false };
	sendInTime(OLD, STATE);    orElse(thaw);
	expect(OLD, READY, true);  orElse(thaw);
	sendInTime(OLD, GO);       orElse(thaw);
	decided = true;
	sendInTime(OLD, RELEASED);
	expect(OLD, SERVING, true);
#ifdef THAW_AFTER_GO
	orElse(thaw);
#endif
	goto leave;
thaw:
	work(OLD);
refuse:
	sendInTime(OLD, REFUSAL);
leave:
	atomic { hangUp(OLD) };
exit:
	done[OLD] = true
}

#ifdef NEW_TIMES_OUT
#define GO_MAY_TIME_OUT true
#else
#define GO_MAY_TIME_OUT false
#endif

active proctype new() {
	bool ok; mtype got;
	send(NEW, HELLO);
	expect(NEW, OFFER, true); orElse(refuse);
	if :: goto refuse :: skip fi; /* the preflight */
	send(NEW, FREEZE);
	expect(NEW, STATE, false); orElse(refuse);
	if :: goto refuse :: skip fi; /* restoring */
	send(NEW, READY);
#ifndef START_AT_READY
	expect(NEW, GO, GO_MAY_TIME_OUT); orElse(refuse);
#endif
	atomic { work(NEW); stateIsFresh = !stale; assert(stateIsFresh) };
	expect(NEW, RELEASED, true);
	send(NEW, SERVING);
	goto leave;
refuse:
	send(NEW, REFUSAL);
leave:
	atomic { hangUp(NEW) };
exit:
	done[NEW] = true
}

/* SIGINT or SIGTERM to new, at any moment or never. */
active proctype interrupt() {
	if :: deaf[NEW] = true :: skip fi
}

active proctype outcome() {
	atomic {
		done[OLD] && done[NEW] ->
		rightOneWorks = (decided -> !works[OLD] && (works[NEW] || dead[NEW]) : !works[NEW] && (works[OLD] || dead[OLD]));
		assert(rightOneWorks)
	}
}
