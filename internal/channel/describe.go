package channel

// WaitsOn says, for an operator, what holds the channel up. It is empty if
// nothing does.
func (c *Channel) WaitsOn() string {
	s := &c.send
	blocked := s.wanting || s.next < s.written
	switch {
	case c.phase == Connecting && !c.opener:
		return "the local server to accept"
	case c.phase == Connecting:
		return withCause("an accept", c.obstacle)
	case c.phase == Resuming:
		return withCause("a new path", c.obstacle)
	case blocked && s.bound() == s.limit:
		return "the far end to read"
	case c.recv.unread.Len() > 0:
		return "this end to read"
	case !c.Delivered():
		return "an acknowledgement"
	}
	return ""
}

func withCause(text, cause string) string {
	if cause == "" {
		return text
	}
	return text + ": " + cause
}
