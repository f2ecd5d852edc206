// Package lab gives tests two hosts joined by RDMA.
//
// By default they are QEMU guests with Soft-RoCE, built from Debian's kernel and
// this machine's /usr, and emulated in software, so they need neither root nor
// KVM. Their only network is the cable between them. With SEAMGATE_RC_HOSTS set
// they are two real hosts, reached with ssh.
//
// Each host runs the program in lab/agent, which starts processes for the test.
// A Host owns one goroutine, which reads the agent's reports and then waits
// for QEMU or ssh. Guests end with the process that made the Lab, however that
// ends.
//
// It must not import the gateway or its libraries.
package lab
