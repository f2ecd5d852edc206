package sim

import (
	"errors"
	"strings"
	"testing"

	"github.com/seamgate/seamgate/compat"
	"github.com/seamgate/seamgate/gateway/internal/peers"
	"github.com/seamgate/seamgate/internal/record"
)

// occurrence is a fault between gateways, or a sign that one was felt.
type occurrence string

const (
	restartInPlace   occurrence = "restart in place"
	restartElsewhere occurrence = "restart elsewhere"
	silentRestart    occurrence = "silent restart"
	inheritance      occurrence = "inheritance"
	duplicateName    occurrence = "duplicate name"
	frozenGateway    occurrence = "frozen gateway"
	cutLink          occurrence = "cut link"
	silentCut        occurrence = "silent cut"
	blockedTransport occurrence = "blocked transport"
	slowMessage      occurrence = "slow message"
	lostHandshake    occurrence = "lost handshake"
	missedProbe      occurrence = "missed probe"
	staleGossip      occurrence = "stale gossip"
	repeatedGossip   occurrence = "repeated gossip"
	falseDeath       occurrence = "false death"
	crossingDials    occurrence = "crossing dials"
	cancelledDial    occurrence = "cancelled dial"
	withdrawnClaim   occurrence = "withdrawn claim"
	nameTaken        occurrence = "name taken"
	replacedBoot     occurrence = "replaced boot"
	supersededLink   occurrence = "superseded link"
	failedChallenge  occurrence = "failed challenge"
	missedHeartbeats occurrence = "missed heartbeats"
)

// What happens to services, and the signs that it was felt.
const (
	byReplace            occurrence = "replaced by Replace"
	byStandby            occurrence = "replaced by Standby"
	byRestart            occurrence = "stopped and started"
	byClose              occurrence = "closed and started"
	byWipe               occurrence = "stopped, wiped and started"
	lateSuccessor        occurrence = "late successor"
	wipedDirectory       occurrence = "wiped directory"
	rebootedNode         occurrence = "rebooted node"
	frozenProcess        occurrence = "frozen process"
	killedProcess        occurrence = "killed process"
	killedWhileLeaving   occurrence = "killed while leaving"
	recordVersion1       occurrence = "record version 1"
	displaced            occurrence = "displaced by the gateway"
	nameLostInWipe       occurrence = "name lost in a wipe"
	stoppedRun           occurrence = "run of messages stopped short"
	orderAcrossInstances occurrence = "next message at another instance"
	rememberedSuccessor  occurrence = "successor that only the caller expects"
	missedAccept         occurrence = "missed accept"
	goneInstance         occurrence = "gone instance"
	goneChannel          occurrence = "gone channel"
	partlyHandled        occurrence = "loss after handled messages"
)

var (
	handoverOccurrences = []occurrence{
		byReplace, byStandby, byRestart, byClose, byWipe, lateSuccessor, wipedDirectory, rebootedNode, frozenProcess, displaced,
		stoppedRun, orderAcrossInstances, nameLostInWipe, rememberedSuccessor, missedAccept, goneInstance, goneChannel,
	}
	deathOccurrences = []occurrence{
		killedProcess, killedWhileLeaving, rebootedNode, frozenProcess, recordVersion1, orderAcrossInstances, goneInstance, partlyHandled,
	}
	// commonOccurrences are required of both worlds.
	commonOccurrences = []occurrence{
		restartInPlace, restartElsewhere, silentRestart, inheritance, cutLink, silentCut, blockedTransport, slowMessage,
		staleGossip, repeatedGossip, falseDeath, crossingDials, replacedBoot, supersededLink, "settled on shm", "settled on rc", "settled on tcp",
	}
	peerOccurrences = []occurrence{
		duplicateName, frozenGateway, lostHandshake, missedProbe, cancelledDial, withdrawnClaim, nameTaken, failedChallenge, missedHeartbeats,
	}
)

// coverage shows that the faults did bite.
type coverage struct {
	replaying                        bool
	happened                         map[occurrence]int
	versions                         map[compat.Version]bool
	resumes, sheds, directLinks      uint64
	succeeded, notDelivered, unknown int
}

func newCoverage() *coverage {
	return &coverage{happened: make(map[occurrence]int), versions: make(map[compat.Version]bool)}
}

func (c *coverage) require(t *testing.T, all []occurrence) {
	for _, o := range all {
		if c.happened[o] == 0 {
			t.Errorf("the runs did not cover: %s", o)
		}
	}
}

func (c *coverage) noteClose(cause error) {
	switch {
	case errors.Is(cause, peers.ErrSuperseded):
		c.happened[supersededLink]++
	case strings.Contains(cause.Error(), "heartbeats"):
		c.happened[missedHeartbeats]++
	case strings.Contains(cause.Error(), "did not answer"):
		c.happened[failedChallenge]++
	}
}

func (c *coverage) count(g *gateway) {
	c.resumes += g.relay.Stats().Resumes
	c.sheds += g.relay.Stats().Sheds
}

func (c *coverage) note(op *operation) {
	switch {
	case !op.done || errors.Is(op.err, errCancelled):
	case op.err == nil:
		c.succeeded++
	case errors.Is(op.err, record.ErrNotDelivered):
		c.notDelivered++
	default:
		c.unknown++
	}
}
