package negotiate

// This file lists every capability. The bit is on the wire and the name is shown
// to users, so neither may change or be used again once it is released.
// docs/wire.md lists them too.
var (
	// NameEpochs means that the gateway gives a name to the client with the highest
	// epoch, tells the holder that it displaces, and puts a code in each refusal.
	NameEpochs = define(0, "name-epochs", nil)
	// CallerNode means that the gateway writes the caller's node, as its link's
	// handshake gave it, into the terms of each Open that it hands to a client.
	CallerNode = define(1, "caller-node", nil)
	// Listings means that the gateway answers a client's Follow frames.
	Listings = define(2, "listings", nil)
	// Checksum means that each message on the link ends in a CRC32C. It is wire 2's
	// feature, for TCP and RC links without TLS.
	Checksum = define(3, "checksum", isChecksummed)
)
