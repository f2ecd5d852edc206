package fabrictest

import (
	"os"
	"testing"

	"go.uber.org/goleak"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/testwait"
)

// Run checks the contract of fabric.Link. Each call of connect returns the two
// ends of a new link, which Run closes and frees. Run counts the goroutines
// and descriptors of the process, so no other test may run in parallel.
func Run(t *testing.T, connect func(t *testing.T) (a, b fabric.Link)) {
	run := func(t *testing.T, name string, test func(*pair)) {
		t.Run(name, func(t *testing.T) {
			a, b := connect(t)
			test(newPair(t, a, b))
		})
	}
	// A transport may be lopsided, so these run from either end.
	runFromBothEnds := func(name string, test func(*pair)) {
		run(t, name+"/a", test)
		run(t, name+"/b", func(p *pair) {
			p.a, p.b, p.ab, p.ba = p.b, p.a, p.ba, p.ab
			test(p)
		})
	}

	// The first link may set up what all links share, such as a device.
	run(t, "BothEndsDescribeTheSameLink", bothEndsDescribeTheSameLink)
	goroutines, descriptors := goleak.IgnoreCurrent(), Descriptors(t)

	runFromBothEnds("MessagesOfEverySizeArriveWholeAndInOrder", messagesOfEverySizeArrive)
	run(t, "BothDirectionsFlowAtOnce", bothDirectionsFlowAtOnce)
	run(t, "EveryRoundTripWakesTheReceiver", everyRoundTripWakesTheReceiver)
	run(t, "CommitSendsOnlyWhatItNames", commitSendsOnlyWhatItNames)
	run(t, "ABatchStaysIntactUntilReleased", aBatchStaysIntactUntilReleased)
	runFromBothEnds("AFullLinkResumesWhenThePeerReads", aFullLinkResumes)
	run(t, "AWaitingWriterBlocksNeitherFlushNorTheOtherDirection", aWaitingWriterBlocksNothing)
	runFromBothEnds("CloseWakesBothWaiters", closeWakesBothWaiters)
	runFromBothEnds("PeerCloseIsReportedToBothWaiters", peerCloseIsReported)
	run(t, "FlushedMessagesComeBeforeThePeersClose", flushedMessagesComeBeforeClose)
	run(t, "LentBuffersStayValidAfterClose", lentBuffersStayValidAfterClose)
	run(t, "CloseIsSafeInTheMiddleOfTraffic", closeIsSafeInTheMiddleOfTraffic)

	t.Run("NoGoroutineOrDescriptorOutlivesItsLink", func(t *testing.T) {
		testwait.Until(t, "descriptors are closed", func() bool { return Descriptors(t) <= descriptors })
		goleak.VerifyNone(t, goroutines)
	})
}

// Descriptors returns how many descriptors the process has open.
func Descriptors(tb testing.TB) int {
	tb.Helper()
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		tb.Fatal(err)
	}
	return len(entries)
}
