// Package supervisor keeps a gateway in the care of systemd: it makes a crash look
// like one, and says which takeovers would leave the gateway outside its unit.
//
// It starts no goroutine, and imports no other package of this module.
package supervisor
