// Package control holds the messages between a lab and its agents, which travel
// as lines of JSON. It imports nothing of the project.
package control

// Request acts on the process of that ID. It sets one of the other fields.
type Request struct {
	ID     int
	Start  []string `json:",omitempty"`
	Input  []byte   `json:",omitempty"`
	Signal int      `json:",omitempty"`
}

// Report tells of the process of that ID. An agent's first report has ID 0, and
// says that it is ready.
type Report struct {
	ID     int
	Stdout []byte `json:",omitempty"`
	Stderr []byte `json:",omitempty"`
	Exited bool   `json:",omitempty"`
	// Code is the exit status, 128 plus the signal, or 127 for a failed start.
	Code int `json:",omitempty"`
}
