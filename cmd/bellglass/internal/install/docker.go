package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/dockerd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// reloadTimeout is far above what dockerd takes to read its config again.
const reloadTimeout = 20 * time.Second

// planDocker registers the runtime in daemon.json. Once that has been done,
// every install keeps it current, since the shim's path may change.
func (p *plan) planDocker(ctx context.Context, asked bool, shim string) error {
	process, paths := dockerd.FindProcess(), p.record.paths(roleDocker)
	switch {
	case asked && p.rootless:
		return fault.Failf("run this with sudo, for a Docker that runs as root", "--docker cannot serve a rootless Docker")
	case asked && process.Flag("--add-runtime") != "":
		return fault.Failf("move that runtime into "+process.Config(), "dockerd runs with --add-runtime, and would not start with runtimes in its config too")
	case asked:
		paths = []string{process.Config()}
	case len(paths) == 0:
		return nil
	}
	path, current, err := readConfig(paths[0])
	if err != nil {
		return err
	}
	config, err := dockerd.ParseConfig(path, current.bytes())
	if err != nil {
		return err
	}
	changed := false
	switch found, ours := config.Entry(); {
	case found && !ours:
		return fault.Failf("rename or remove it", "%s already has another runtime named %q", path, dockerd.RuntimeName)
	case found && p.record.Files[path] == nil:
		p.notef("%s already has the runtime %q, which is left as it is", path, dockerd.RuntimeName)
	case found && slices.Contains([]string{shim, wire.Runtime}, config.Runtimes[dockerd.RuntimeName].Type), !found && !asked:
	default:
		original, untouched := p.record.original(path, current)
		if !untouched && found {
			original = textFile(config.Without())
		} else if !untouched {
			original = current
		}
		if config, err = dockerd.ParseConfig(path, original.bytes()); err != nil {
			return err
		}
		written := textFile(config.With(shim))
		changed = p.planWrite(path, current, written)
		p.record.remember(path, roleDocker, original, written)
	}
	if asked || changed {
		p.planReload(ctx, process, changed, true)
	}
	return nil
}

// planDockerRemoval keeps what others have changed in the file since.
func (p *plan) planDockerRemoval(ctx context.Context) error {
	for _, path := range p.record.paths(roleDocker) {
		current, err := readFile(path)
		if err != nil {
			return err
		}
		config, err := dockerd.ParseConfig(path, current.bytes())
		if err != nil {
			return err
		}
		restored, untouched := p.record.original(path, current)
		p.record.forget(path)
		switch _, ours := config.Entry(); {
		case !ours:
			continue
		case config.Default == dockerd.RuntimeName:
			return fault.Failf("remove default-runtime there first", "%s makes bellglass the default runtime, and Docker would not start without it", path)
		}
		// dockerd drops a runtime only if it reloads a file that has the key for them.
		without := textFile(config.Without())
		p.planWrite(path, current, without)
		if p.planReload(ctx, dockerd.FindProcess(), true, false); untouched {
			p.planWrite(path, without, restored)
		}
	}
	return nil
}

// planReload has dockerd read its config again. Its containers run on.
func (p *plan) planReload(ctx context.Context, process dockerd.Process, changed, want bool) {
	client := dockerd.NewClient()
	if process.PID == 0 || p.NoRestart {
		p.notef("Docker sees the change when it next starts, or after 'systemctl reload docker'")
		return
	}
	if info, err := client.Info(ctx); !changed && err == nil && info.HasRuntime() == want {
		return
	}
	reload := func(context.Context) error { return unix.Kill(process.PID, unix.SIGHUP) }
	p.steps = append(p.steps, step{
		summary: "have Docker reload its config",
		do: func(ctx context.Context) error {
			p.afterUndo = append(p.afterUndo, reload)
			ctx, cancel := context.WithTimeout(ctx, min(reloadTimeout, p.RestartTimeout))
			defer cancel()
			if err := reload(ctx); err != nil {
				return fmt.Errorf("signal dockerd: %w", err)
			}
			for {
				info, err := client.Info(ctx)
				if err == nil && info.HasRuntime() == want {
					return nil
				}
				select {
				case <-time.After(100 * time.Millisecond):
				case <-ctx.Done():
					return fault.Failf("see 'dockerd --validate' and its log, or pass --no-restart", "the Docker at %s did not take up its changed config", client.Socket)
				}
			}
		},
	})
}
