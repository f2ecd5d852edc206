package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/seamgate/seamgate/internal/admin"
	"github.com/seamgate/seamgate/internal/ident"
)

func cutCommand() *cobra.Command {
	var req admin.CutRequest
	cmd := &cobra.Command{
		Use:   "cut {ID... | --target TARGET | --service SERVICE}",
		Short: "Reset forwarded and exposed connections at both ends",
		Long: `Reset some of the connections that the connections command lists, at both ends.

--target takes those whose target is written so. SERVICE@NODE also takes those that have
reached that node through a target with several. --service takes every connection to the
service, forwarded or exposed. An ID that no connection has is an error; the rest are cut.`,
		Example: `  seamgate cut 5f1c09e2a47b3d86
  seamgate cut --target pg@a
  seamgate cut --service pg`,
		Args: func(cmd *cobra.Command, ids []string) error {
			req.IDs = ids
			return checkCut(cmd, req)
		},
	}
	cmd.Flags().StringVar(&req.Target, "target", "", "cut the connections to this `TARGET`")
	cmd.Flags().StringVar(&req.Service, "service", "", "cut the connections to this `SERVICE`, on whichever node")
	asJSON := jsonFlag(cmd)
	timeout := timeoutFlag(cmd, 30*time.Second)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := timeout.limit(cmd.Context())
		defer cancel()
		cut, err := remote(cmd).Cut(ctx, req)
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, cut)
		} else {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "cut", counted(len(cut.Connections), "connection"))
		}
		if err == nil && len(cut.Unknown) > 0 {
			err = fmt.Errorf("no connection on this node has the id %s: it may have ended; see `seamgate connections`", strings.Join(cut.Unknown, ", "))
		}
		return err
	}
	return cmd
}

func checkCut(cmd *cobra.Command, req admin.CutRequest) (err error) {
	switch byID, byTarget, byService := len(req.IDs) > 0, cmd.Flags().Changed("target"), cmd.Flags().Changed("service"); {
	case byID && !byTarget && !byService:
		for _, id := range req.IDs {
			if strings.Contains(id, "@") {
				return fmt.Errorf("%q is no id: write --target %[1]s", id)
			}
		}
	case byTarget && !byID && !byService:
		_, err = ident.ParseTarget(req.Target)
	case byService && !byID && !byTarget:
		err = ident.CheckName("service", req.Service)
	default:
		err = errors.New("say what to cut in one way: ids from `seamgate connections`, or --target, or --service")
	}
	return err
}

// completeCut offers the ids, targets and services of the open connections.
func completeCut(cmd *cobra.Command) {
	each := func(word func(admin.Connection) string) cobra.CompletionFunc {
		return offer(func(cmd *cobra.Command, _ string) (words []string) {
			ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
			defer cancel()
			list, _ := remote(cmd).Connections(ctx) // a shell has nowhere to show an error
			for _, c := range list.Connections {
				words = append(words, word(c))
			}
			slices.Sort(words)
			return slices.Compact(words)
		})
	}
	cmd.ValidArgsFunction = each(func(c admin.Connection) string { return c.ID })
	_ = cmd.RegisterFlagCompletionFunc("target", each(func(c admin.Connection) string { return c.Target }))
	_ = cmd.RegisterFlagCompletionFunc("service", each(func(c admin.Connection) string {
		service, _, _ := strings.Cut(c.Target, "@")
		return service
	}))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
