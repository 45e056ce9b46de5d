package shim

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/spec"
)

// currentPod is what the rules know of the pod, and which of its containers run.
func (s *sandbox) currentPod() spec.Pod {
	var running []string
	for _, c := range s.allContainers() {
		if !c.init.state().stopped() {
			running = append(running, c.id)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	pod := s.pod
	pod.Running = running
	return pod
}

// joinPod fits a pod's sandbox to the container that is being created in it.
func (c *container) joinPod(context.Context) error {
	if !c.sandbox.isPod {
		return nil
	}
	return c.sandbox.refit(c.hardened.Pod, c.hardened.Limits)
}

// resize applies kubelet's new limits or CPUs for one of a pod's containers.
func (s *service) resize(c *container, asked *specs.LinuxResources) error {
	// A create reads the pod before the rules run, and replaces it afterwards.
	s.creating.Lock()
	defer s.creating.Unlock()
	box := c.sandbox
	pod, limits, err := c.hardened.HardenResize(box.currentPod(), c.id, box.currentLimits(), asked)
	if err != nil {
		return err
	}
	return box.refit(pod, limits)
}

func (s *sandbox) refit(pod spec.Pod, limits spec.Limits) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if changes := pod.Changes(s.limits, limits); changes != nil && s.cgroup != nil {
		if err := s.cgroup.Update(changes); err != nil {
			return because("cannot enforce the limits", err)
		}
	}
	s.pod, s.limits = pod, limits
	return nil
}
