package gateway

func (g *Gateway) complain(message, subject, problem string) {
	g.warner.Warn(message, subject, problem)
}
