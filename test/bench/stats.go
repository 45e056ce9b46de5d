package main

import (
	"context"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// timeStats asks for the figures of an idle pod's container, as containerd does each second.
func timeStats(service cri.RuntimeServiceClient, c contender) (s sample, err error) {
	const calls = 20
	err = cyclePod(service, c, func(ctx context.Context, container string) error {
		start := time.Now()
		for range calls {
			if _, err := service.ContainerStats(ctx, &cri.ContainerStatsRequest{ContainerId: container}); err != nil {
				return err
			}
		}
		s.figure = time.Since(start).Seconds() * 1e6 / calls
		return nil
	})
	return s, err
}
