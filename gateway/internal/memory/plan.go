package memory

const (
	// PathBytes is about what the relay holds for one path.
	PathBytes = 512
	// QueueFloorBytes is what any link may queue, however full the others are.
	QueueFloorBytes = 32 << 10
)

// Plan divides --memory. Three parts in 32 are left for the program itself.
type Plan struct {
	LinkBytes      int64 // the transports' buffers
	QueueBytes     int64 // frames that wait for a slow link
	ForwarderBytes int64 // the windows of forwarded sockets
	CatalogueBytes int64 // the services of other nodes
	MaxPaths       int
}

// NewPlan returns the plan for a gateway of totalBytes.
func NewPlan(totalBytes int64) Plan {
	part := totalBytes / 16
	return Plan{LinkBytes: 5 * part, QueueBytes: 3 * part, ForwarderBytes: 5 * part, CatalogueBytes: part / 2, MaxPaths: int(part / PathBytes)}
}
