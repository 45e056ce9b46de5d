package runsc

import "context"

// SetNAT gives a sandbox that has not started its IPv4 NAT table, in the form of
// Linux's struct ipt_replace. runsc's own --reproduce-nat makes the same call,
// but copies the table from legacy iptables, which many kernels now lack.
func (r *Runtime) SetNAT(ctx context.Context, sandbox string, table []byte) error {
	file, err := NewMemoryFile()
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.WriteAt(table, 0); err != nil {
		return err
	}
	control, err := r.Control(ctx, sandbox)
	if err != nil {
		return err
	}
	defer control.Close()
	control.enclose(file.File)
	// A gVisor that did not know the field would refuse the file.
	_, err = invoke[struct{}](control, "Network.CreateLinksAndRoutes", struct{ NATBlob bool }{true})
	return err
}
