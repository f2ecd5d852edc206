// Package compat defines the frames that every wire version carries, and the
// Adapter that a wire version implements.
//
// Nothing here does I/O, reads a clock or starts a goroutine. A frame's
// payload belongs to whoever passed the frame, and is valid only for the call.
//
// It must not import a wire version, or anything above them.
package compat
