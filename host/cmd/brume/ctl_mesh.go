package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/brume-edge/brume/host/client"
	"github.com/brume-edge/brume/host/internal/base/console"
)

func (x *ctlCLI) meshCommand() *cobra.Command {
	cmd := x.verb("mesh", "Show a node's peers, round trips, owners and replica lag",
		func(ctx context.Context, _ []string) error {
			m, err := x.host.Mesh(ctx)
			if err != nil {
				return err
			}
			return show(x, m, meshRows(m)...)
		})
	cmd.AddCommand(
		x.verb("add NAME ADDRESS", "Admit a node to the mesh, or change its address",
			func(ctx context.Context, args []string) error {
				m, err := x.host.AddMember(ctx, client.Member{Name: args[0], Address: args[1]})
				if err != nil {
					return err
				}
				return show(x, m, sentence("%s is a member, at %s", args[0], args[1]))
			}),
		x.verb("remove NAME", "Shut a node out of the mesh", func(ctx context.Context, args []string) error {
			m, err := x.host.RemoveMember(ctx, args[0])
			if err != nil {
				return err
			}
			return show(x, m, sentence("%s is no longer a member", args[0]))
		}),
	)
	return cmd
}

func meshRows(m client.Mesh) [][]string {
	joined := fmt.Sprintf("in a mesh of %d, led by %s", len(m.Peers)+1, m.Leader)
	rows := [][]string{sentence("%s: %s", m.Node, cmp.Or(m.Waiting, joined))}
	if len(m.Peers) > 0 {
		rows = append(rows, nil, []string{"PEER", "ADDRESS", "ROUND TRIP", "NOTE"})
	}
	for _, p := range m.Peers {
		if p.Reachable {
			rows = append(rows, []string{p.Name, p.Address, roughTime(p.RoundTripNS), ""})
		} else {
			rows = append(rows, []string{p.Name, p.Address, "-", "out of reach: " + p.Trouble})
		}
	}
	if len(m.Pipelines) > 0 {
		columns := []string{"PIPELINE", "OWNER", "TERM", "ACK_REPLICAS", "HERE", "COMMITS BEHIND", "NOTE"}
		rows = append(rows, nil, columns)
	}
	for _, p := range m.Pipelines {
		var lags []string
		for _, r := range p.Replicas {
			away := slices.ContainsFunc(m.Peers, func(peer client.Peer) bool {
				return peer.Name == r.Name && !peer.Reachable
			})
			switch {
			case r.Name == p.Owner:
			case r.Lag == nil:
				lags = append(lags, r.Name+" ?")
			case away:
				lags = append(lags, r.Name+" "+console.Count(*r.Lag)+" (away)")
			case !r.Whole:
				lags = append(lags, r.Name+" "+console.Count(*r.Lag)+" (catching up)")
			default:
				lags = append(lags, r.Name+" "+console.Count(*r.Lag))
			}
		}
		rows = append(rows, []string{
			p.Name, cmp.Or(p.Owner, "-"), strconv.FormatInt(p.Term, 10), strconv.Itoa(p.AckReplicas), p.Activity,
			cmp.Or(strings.Join(lags, ", "), "-"), p.Trouble,
		})
	}
	return rows
}
