// Seamgate runs a messaging gateway, and talks to one that runs.
//
// This package holds flags, signals and output; `seamgate help` lists the commands.
// Results go to standard output, logs and errors to standard error. The exit
// status is 0 when done, 1 on failure and 2 for wrong usage or configuration.
package main
