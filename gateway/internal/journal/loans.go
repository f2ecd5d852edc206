package journal

// Loans counts, in order, the payloads that are being sent from where they lie in an Out stream.
type Loans interface {
	Made() uint64
	Ended() uint64
}

// lentSlot is a block that has been dropped, and is free once that many loans have ended.
type lentSlot struct {
	slot
	until uint64
}

// LendThrough keeps dropped blocks from use while a link may still be reading them.
// A far end can acknowledge bytes before they have left, and must not be sent another connection's.
func (j *Journal) LendThrough(loans Loans) { j.loans = loans }

func (j *Journal) giveAfterLoans(s slot) {
	if j.loans != nil {
		if made := j.loans.Made(); made != j.loans.Ended() {
			j.lent = append(j.lent, lentSlot{s, made})
			return
		}
	}
	j.give(s)
}

func (j *Journal) collectLoans() {
	if len(j.lent) == 0 {
		return
	}
	count, ended := 0, j.loans.Ended()
	for ; count < len(j.lent) && j.lent[count].until <= ended; count++ {
		j.give(j.lent[count].slot)
	}
	j.lent = j.lent[:copy(j.lent, j.lent[count:])]
}
