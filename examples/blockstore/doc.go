// Blockstore is a small replicated block store on the client library. It has no
// code for gateway upgrades, and lives through them.
//
// Run a replica beside each gateway, and use them from any node:
//
//	blockstore -dir DIR serve FILE
//	blockstore -dir DIR -replicas a,b,c write BLOCK <data
//	blockstore -dir DIR -replicas a,b,c read BLOCK >data
//	blockstore -dir DIR -replicas a,b,c exercise
//
// To upgrade a replica, start the new program on the same file, and then send the
// old one SIGTERM. The other order works too, within the resume window. No call fails.
//
// A write returns once every replica has it on disk, so a read may ask any one,
// and asks the next as well if that is slow.
// exercise overwrites the first blocks and compares every copy, round after
// round, until it is interrupted.
//
// A block has one writer at a time. After a failed write its copies may differ
// until it is written again, and nothing refills a replica that has lost its file.
//
// It imports only the standard library and client, so it can be copied into a
// module of your own.
package main
