package negotiate

// This file lists every capability, each as one exported variable:
//
//	var Example = define(0, "example", nil)
//
// The bit is on the wire and the name is shown to users, so neither may change
// or be used again once it is released. docs/wire.md lists them too.
//
// None is defined: all that this build does on a link, release 0.1.0 does too.
