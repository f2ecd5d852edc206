// Command actor is a service or a sender that a test directs, and that notes all
// it does in a journal. It builds on today's library and on that of 0.1.0.
//
//	actor -dir DIR -name NAME -journal FILE [-relay-only]
//
// It waits for a gateway, and then obeys each line of standard input:
//
//	serve plain|standby|replace   handle and listen as "store"
//	work DURATION                 have handlers take so long; those that run now return
//	run SORT LANE TARGET COUNT    start a lane of operations; a count of 0 has no end
//	finish                        end the lanes that have no end, and wait for all
//	close, shutdown               leave, and exit
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/seamgate/seamgate/client"
	"github.com/seamgate/seamgate/e2e/internal/journal"
)

// closingWork into a Close, handlers return. A busy test could not tell them so
// within the two seconds that Close gives them.
const closingWork = 100 * time.Millisecond

// events is the process's journal.
var events *journal.Writer

func main() {
	dir := flag.String("dir", "", "the gateway's run directory")
	name := flag.String("name", "", "this process's name in the journal")
	path := flag.String("journal", "", "the file to append to")
	relayOnly := flag.Bool("relay-only", false, "use no direct link")
	flag.Parse()
	var err error
	events, err = journal.NewWriter(*path, *name)
	check(err)
	logger, err := zap.NewDevelopment(zap.AddStacktrace(zap.FatalLevel))
	check(err)
	options := []client.Option{client.WaitForGateway(), client.WithLogger(logger)}
	if *relayOnly {
		options = append(options, client.RelayOnly())
	}
	c, err := client.Attach(context.Background(), *dir, options...)
	check(err)
	noteResult(journal.Attached, nil)

	service, sender := newService(c), &sender{client: c}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		log.Print(input.Text())
		switch words := strings.Fields(input.Text()); words[0] {
		case "serve":
			go service.offer(words[1])
		case "work":
			work, err := time.ParseDuration(words[1])
			check(err)
			service.setWork(work)
			noteResult(journal.Obeyed, nil)
		case "run":
			count, err := strconv.Atoi(words[4])
			check(err)
			sender.start(words[1], words[2], words[3], count)
		case "finish":
			sender.finish()
			noteResult(journal.Finished, nil)
		case "close":
			go leave(c.Close)
			time.AfterFunc(closingWork, func() { service.setWork(0) })
		case "shutdown":
			go leave(func() error { return shutdown(c) })
		default:
			log.Fatalf("no such command: %q", input.Text())
		}
	}
}

func leave(how func() error) {
	noteResult(journal.Left, how())
	os.Exit(0)
}

func note(e journal.Event) { check(events.Write(e)) }

func noteResult(kind journal.Kind, err error) {
	log.Print(kind, " ", describe(err))
	note(journal.Event{Kind: kind, Detail: describe(err)})
}

// describe puts what err matches before its text, for the test cannot ask.
func describe(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%s %v", matches(err), err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
