package sandbox

import "context"

// Image is an image that containerd has.
type Image struct {
	// Name is in its full form, such as docker.io/library/python:3.
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// Pull gets an image from its registry and unpacks it, so that no later call has
// to wait for that. Unlike [Client.Run], it updates a tag that containerd has.
// progress may be nil, and is called as [Options.Progress] is.
func (c *Client) Pull(ctx context.Context, image string, progress func(done, total int64)) (Image, error) {
	pulled, err := c.tasks.Pull(ctx, image, progress)
	return Image(pulled), err
}
