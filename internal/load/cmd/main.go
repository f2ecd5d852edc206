// Command cmd runs the checked load as a process of its own:
//
//	cmd -dir DIR -name NAME -serve SERVICE -targets SERVICE@NODE,...
//
// It prints a load.Report as one line of JSON once it is attached and serving,
// and again after each line of standard input:
//
//	start   begin to send
//	report  only report
//	stop    finish sending and flush; it goes on serving
//
// It exits at the end of its input.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/internal/load"
)

const attachTimeout = time.Minute

func main() {
	var options load.Options
	dir := flag.String("dir", "", "the gateway's run directory")
	serve := flag.String("serve", "", "the service to offer, if any")
	targets := flag.String("targets", "", "the targets to load, separated by commas")
	flag.StringVar(&options.Name, "name", "load", "this sender's name in the services' reports")
	flag.IntVar(&options.MaxMessageBytes, "max-size", 0, "the largest message in bytes; 0 is 256 KiB")
	flag.DurationVar(&options.Rest, "rest", 5*time.Millisecond, "the rest after each call and each burst")
	flag.Parse()
	options.Targets = strings.FieldsFunc(*targets, func(r rune) bool { return r == ',' })
	if err := run(*dir, *serve, options); err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(dir, serve string, options load.Options) error {
	ctx, cancel := context.WithTimeout(context.Background(), attachTimeout)
	defer cancel()
	c, err := client.Attach(ctx, dir)
	if err != nil {
		return err
	}
	defer c.Close()
	var service load.Service
	if serve != "" {
		if err := c.Handle(serve, service.Handle); err != nil {
			return err
		}
	}

	var senders *load.Senders
	for input := bufio.NewScanner(os.Stdin); ; {
		report := load.Report{Received: service.Report()}
		if senders != nil {
			report.Sent = senders.Report()
		}
		if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
			return err
		}
		if !input.Scan() {
			return input.Err()
		}
		switch command := strings.TrimSpace(input.Text()); {
		case command == "report":
		case command == "start" && senders == nil:
			senders = load.Start(context.Background(), c, options)
		case command == "stop" && senders != nil:
			senders.Stop()
		default:
			return fmt.Errorf("cannot %q now: start once, then report or stop", command)
		}
	}
}
