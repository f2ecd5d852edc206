package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
)

const exercisedBlocks = 16

// exercise runs rounds until ctx ends or something fails. A round that has begun
// is finished, so the copies agree afterwards.
func exercise(ctx context.Context, v volume) error {
	for round := 1; ctx.Err() == nil; round++ {
		var failures [exercisedBlocks]error
		var running sync.WaitGroup
		for block := range uint32(exercisedBlocks) {
			running.Go(func() { failures[block] = writeAndCompare(context.WithoutCancel(ctx), v, block, round) })
		}
		running.Wait()
		if err := errors.Join(failures[:]...); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		fmt.Printf("round %d: %d blocks agree on %d replicas\n", round, exercisedBlocks, len(v.nodes))
	}
	return nil
}

func writeAndCompare(ctx context.Context, v volume, block uint32, round int) error {
	var data [blockBytes]byte
	copy(data[:], bytes.Repeat(fmt.Appendf(nil, "block %d of round %d\n", block, round), blockBytes/16))
	if err := v.write(ctx, block, &data); err != nil {
		return err
	}
	for _, node := range v.nodes {
		got, err := v.readFrom(ctx, node, block)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, data[:]) {
			return fmt.Errorf("block %d on %s is not what was written", block, node)
		}
	}
	return nil
}
