package endpoint

import (
	"github.com/seamgate/seamgate/internal/channel"
	"github.com/seamgate/seamgate/internal/ident"
)

// maxGraves bounds the ended channels that are remembered; the oldest is
// forgotten first. Its opener, if it still asks, then hears of a loss.
const maxGraves = 8192

// graveyard remembers how accepted channels ended, for an opener that missed
// the farewell, and so that a late Open does not start one afresh.
type graveyard struct {
	codes  map[ident.ID]channel.EndCode
	order  []ident.ID
	oldest int
}

func (g *graveyard) bury(id ident.ID, code channel.EndCode) {
	if g.codes == nil {
		g.codes = make(map[ident.ID]channel.EndCode)
	}
	if len(g.order) < maxGraves {
		g.order = append(g.order, id)
	} else {
		delete(g.codes, g.order[g.oldest])
		g.order[g.oldest] = id
		g.oldest = (g.oldest + 1) % maxGraves
	}
	g.codes[id] = code
}

func (g *graveyard) find(id ident.ID) (channel.EndCode, bool) {
	code, ok := g.codes[id]
	return code, ok
}
