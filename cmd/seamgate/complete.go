package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/fabric"
	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
	"github.com/seamgate/seamgate/negotiate"
)

// completionTime is how long a shell waits on a gateway that does not answer.
const completionTime = 3 * time.Second

// candidates lists the words that could replace the one being typed.
type candidates func(cmd *cobra.Command, typed string) []string

// addCompletions teaches shells the arguments and flag values of root's commands.
func addCompletions(root *cobra.Command) {
	arguments := map[string]candidates{
		"ping": liveNodes, "forget": goneNodes, "call": targets, "send": targets, "bench": targets,
	}
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	dirs := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	flags := map[string]cobra.CompletionFunc{
		"wire": offer(wireRanges), "local-wire": offer(wireRanges),
		"transports": offer(listOf(transports)), "services": offer(listOf(services)),
		"log-level":  offer(words("debug", "info", "warn", "error")),
		"log-format": offer(words("console", "json")),
		"config":     files, "key-file": files, "binary": files, "dir": dirs,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, cmd := range append(root.Commands(), root) {
		if list, ok := arguments[cmd.Name()]; ok {
			cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				if len(args) > 0 {
					return nil, cobra.ShellCompDirectiveNoFileComp
				}
				return offer(list)(cmd, args, typed)
			}
		}
		if cmd.Name() == "cut" {
			completeCut(cmd)
		}
		for name, complete := range flags {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails if cmd lacks the flag, or shares it with another
		}
	}
}

func offer(list candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(list(cmd, typed), func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func words(all ...string) candidates {
	return func(*cobra.Command, string) []string { return slices.Clone(all) }
}

// listOf completes the last item of a list with commas.
func listOf(items candidates) candidates {
	return func(cmd *cobra.Command, typed string) (lists []string) {
		earlier := typed[:strings.LastIndex(typed, ",")+1]
		for _, item := range items(cmd, "") {
			if !slices.Contains(strings.Split(earlier, ","), item) {
				lists = append(lists, earlier+item)
			}
		}
		return lists
	}
}

func wireRanges(*cobra.Command, string) (ranges []string) {
	all := negotiate.Supported()
	for low := all.Min; low <= all.Max; low++ {
		for high := low; high <= all.Max; high++ {
			ranges = append(ranges, negotiate.Range{Min: low, Max: high}.String())
		}
	}
	return ranges
}

func transports(*cobra.Command, string) (names []string) {
	for _, t := range fabric.Transports() {
		names = append(names, string(t))
	}
	return names
}

// statusIfAny is empty on any error: a shell has nowhere to show one.
func statusIfAny(cmd *cobra.Command) admin.Status {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
	defer cancel()
	status, _ := remote(cmd).Status(ctx)
	return status
}

// plainNames keeps a peer's text from the shell, unless it is a valid name.
func plainNames(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return ident.CheckName("name", name) != nil })
}

func services(cmd *cobra.Command, _ string) []string { return plainNames(statusIfAny(cmd).Services) }

func liveNodes(cmd *cobra.Command, _ string) []string { return nodeNames(cmd, true) }
func goneNodes(cmd *cobra.Command, _ string) []string { return nodeNames(cmd, false) }

func nodeNames(cmd *cobra.Command, alive bool) (names []string) {
	for _, m := range statusIfAny(cmd).Members {
		if (m.State == admin.Alive) == alive {
			names = append(names, m.Node)
		}
	}
	return plainNames(names)
}

// targets offers this node's services, since a gateway knows no other's, and
// after the @ every live node.
func targets(cmd *cobra.Command, typed string) []string {
	service, _, hasNode := strings.Cut(typed, "@")
	if !hasNode {
		return services(cmd, typed)
	}
	names := liveNodes(cmd, typed)
	for i, node := range names {
		names[i] = service + "@" + node
	}
	return names
}
