/*
 * Wire 2's credit rule: compat/v2/credit.go and codec.go, driven as
 * internal/link/link.go drives them. Its fields keep their names.
 *
 * Two ends send frames whenever they like, for ever. Checked:
 *   - no message arrives without a posted receive;
 *   - an honest peer never trips the checks of credit.receive;
 *   - whenever the link falls quiet, both ends can send;
 *   - with no frames to send, the link does fall quiet (no non-progress cycle).
 *
 * Broken variants: SPEND_LAST_CREDIT, GRANT_AT_ONCE, GRANT_BEFORE_RELEASE.
 */

/* The least window and an odd one. */
#define window(e)  (4 + (e))
#define peer(e)    (1 - (e))

/*
 * The code only ever takes differences of its counts, which wrap. Here each
 * direction counts from what has been received, so that received is always 0.
 */
byte limit[2], sendLimit[2], sent[2], advertised[2], peerLimit[2];
bool open[2];     /* a message is reserved, and not yet committed */
byte lent[2];     /* messages that are decoded, and not yet released */
bool released[2]; /* the reader is between Release and Reposted */

/* A message is its limit and whether it is a grant alone. There is room for an overrun. */
chan inbox[2] = [6] of { byte, bool };

#define left(e)  (sendLimit[e] - sent[e])
#define rise(e)  (limit[e] - advertised[e])

#ifdef SPEND_LAST_CREDIT
#define maySend(e)  (left(e) > 0)
#else
#define maySend(e)  (left(e) > 1 || (left(e) == 1 && rise(e) != 0))
#endif

#ifdef GRANT_AT_ONCE
#define owesGrant(e)  (rise(e) >= 1 && maySend(e))
#else
#define owesGrant(e)  (rise(e) >= window(e) / 2 && maySend(e))
#endif

#define quiet(e)  (len(inbox[e]) == 0 && !open[e] && lent[e] == 0 && !released[e] && !owesGrant(e))

/* Each verdict has a name, so that spin's report says which one failed. */
hidden byte withinReceives, passesChecks, bothCanSend;
hidden byte carried, alone, lift, room, queued;

inline commit(e, grantOnly) {
	sent[e] = sent[e] + 1;
	advertised[e] = limit[e];
	inbox[peer(e)] ! advertised[e], grantOnly;
	withinReceives = len(inbox[peer(e)]) + lent[peer(e)] <= window(peer(e));
	assert(withinReceives)
}

inline reposted(e) {
	limit[e] = window(e);
	sendLimit[e] = peerLimit[e]
}

inline countReceived(e) {
	limit[e]--; advertised[e]--;
	sent[peer(e)]--; sendLimit[peer(e)]--; peerLimit[peer(e)]--;
	for (queued : 1 .. len(inbox[peer(e)])) {
		inbox[peer(e)] ? carried, alone;
		inbox[peer(e)] ! carried - 1, alone
	};
	skip
}

inline decode(e) {
	inbox[e] ? carried, alone;
	room = advertised[e];
	lift = carried - peerLimit[e];
	passesChecks = room != 0 && lift <= sent[e] + window(peer(e)) - peerLimit[e] && !(lift == 0 && alone);
#ifndef SPEND_LAST_CREDIT
	passesChecks = passesChecks && !(lift == 0 && room == 1);
#endif
	assert(passesChecks);
	peerLimit[e] = carried;
	lent[e]++;
	countReceived(e);
#ifdef GRANT_BEFORE_RELEASE
	reposted(e);
#endif
}

/* The send side runs under the link's lock, and so does Reposted. Decode runs beside both. */
proctype end(byte me) {
	do
	:: d_step { !open[me] && maySend(me) -> open[me] = true };
	   progress: skip
	:: d_step { open[me] -> open[me] = false; commit(me, false) }
	:: d_step { !open[me] && owesGrant(me) -> commit(me, true) }
	:: d_step { !released[me] && len(inbox[me]) > 0 -> decode(me) }
	:: d_step { lent[me] > 0 -> lent[me] = 0; released[me] = true }
	:: d_step { released[me] -> released[me] = false; reposted(me) }
	:: d_step { quiet(0) && quiet(1) && !maySend(me) -> bothCanSend = false; assert(bothCanSend) }
	od
}

init {
	atomic {
		peerLimit[0] = window(1); reposted(0); advertised[0] = limit[0];
		peerLimit[1] = window(0); reposted(1); advertised[1] = limit[1];
		run end(0); run end(1)
	}
}
