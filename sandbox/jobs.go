package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

// jobTimeout bounds a question to the supervisor, which the workload could stall.
const jobTimeout = time.Minute

// maxSignal is the last of Linux's real-time signals.
const maxSignal = 64

// Job is a background process. As JSON it is what 'bellglass ps --json ID' lists.
// These facts come from inside the sandbox, where the workload can forge them.
type Job struct {
	ID string `json:"job"`
	// PID is the one inside the sandbox.
	PID int `json:"pid"`
	// Args are cut after 4 KiB.
	Args    []string  `json:"args"`
	Started time.Time `json:"started"`
	Running bool      `json:"running"`
	// ExitCode is nil while it runs.
	ExitCode *int `json:"exit_code"`
}

func newJob(j inside.Job) Job {
	return Job{ID: j.ID, PID: j.PID, Args: j.Args, Started: j.Started, Running: j.Status == nil, ExitCode: j.Status}
}

// StartJob starts a command in the background of a sandbox from [Client.Start],
// and returns the job's ID once it runs. The job has no input, no terminal and no
// timeout, and keeps the sandbox from being idle only while it is busy. With
// Shell, it starts from the kept folder and variables, and changes neither.
//
// A sandbox keeps 32 jobs. To make room it forgets the oldest that has no process left.
func (c *Client) StartJob(ctx context.Context, id string, cmd Command) (job string, err error) {
	if err := cmp.Or(cmd.checkBackground(), cmd.checkExec()); err != nil {
		return "", err
	}
	cmd = cmd.through(inside.Spawn)
	cmd.Timeout, cmd.MaxOutput = jobTimeout, minMaxOutput
	p, err := c.spawn(ctx, id, cmd)
	result, err := resultOf(id, p, err)
	if err != nil {
		return "", err
	}
	job = strings.TrimSpace(result.Stdout)
	if _, err := strconv.ParseUint(job, 10, 64); err != nil {
		return "", result.helperError("try the command with 'bellglass exec', and see 'bellglass ps "+id+"'", "cannot start the job")
	}
	return job, nil
}

func (cmd Command) checkBackground() error {
	if cmd.Stdin != nil || cmd.Stdout != nil || cmd.Stderr != nil || cmd.Terminal || cmd.Timeout != 0 {
		return fault.Refusef("read its output with Logs, and end it with KillJob", "a background command has no streams, terminal or timeout")
	}
	return nil
}

// Jobs lists a sandbox's server and its jobs from [Client.StartJob], oldest first.
func (c *Client) Jobs(ctx context.Context, id string) ([]Job, error) {
	all := []Job{}
	err := c.askSupervisor(ctx, id, "cannot list the jobs of "+id, jobTimeout, []string{inside.Jobs}, func(r inside.Reply) error {
		if all = append(all, newJob(r.Job)); len(all) > inside.MaxJobs {
			return errForged
		}
		return nil
	})
	return all, err
}

// KillJob sends a signal to a job and to all that it started, daemons included,
// and returns the job's state. After SIGKILL, it waits until they have ended. A
// job that has ended already is no error.
func (c *Client) KillJob(ctx context.Context, id, job string, signal syscall.Signal) (state Job, err error) {
	switch {
	case job == "":
		return state, fault.Refusef("see 'bellglass ps "+id+"'", "the job's ID is empty")
	case signal < 1 || signal > maxSignal:
		return state, fault.Refusef("use one from 1 to 64", "%d is not a signal", signal)
	}
	args := []string{inside.Kill, job, strconv.Itoa(int(signal))}
	err = c.askSupervisor(ctx, id, "cannot signal the job "+fault.Quote(job)+" of "+id, jobTimeout, args, func(r inside.Reply) error {
		state = newJob(r.Job)
		return nil
	})
	return state, err
}

var errForged = fault.Failf("start another sandbox", "the sandbox's supervisor gave an answer that ours never would")

// askSupervisor runs our helper, and passes on each reply that it prints.
func (c *Client) askSupervisor(ctx context.Context, id, failure string, timeout time.Duration, args []string, take func(inside.Reply) error) error {
	replies, feed := io.Pipe()
	p, err := c.spawn(ctx, id, Command{Args: append([]string{inside.Init}, args...), Stdout: feed, Timeout: timeout, MaxOutput: minMaxOutput})
	if err != nil {
		return err
	}
	go func() {
		<-p.done
		_ = feed.Close()
	}()
	lines := bufio.NewScanner(replies)
	lines.Buffer(nil, 2*inside.MaxLog)
	for err == nil && lines.Scan() {
		var reply inside.Reply
		if err = errForged; json.Unmarshal(lines.Bytes(), &reply) == nil {
			err = take(reply)
		}
	}
	if lines.Err() != nil {
		err = errForged
	}
	if err != nil {
		_ = p.Signal(ctx, syscall.SIGKILL) // it may have ended
	}
	_ = replies.Close()
	result, lost := p.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && err != errForged || lost == nil && result.ExitCode == 0:
		return err
	case err != nil && result.SandboxRunning: // else its last line was only cut short
		return err
	case lost != nil:
		return lost
	}
	return result.helperError("see 'bellglass ps "+id+"'", failure)
}

// statusDeclined is that of a helper that has said what is wrong, and has not crashed.
const statusDeclined = 1

// helperError says why a run of our own helper failed.
func (r Result) helperError(hint, failure string) error {
	if r.Reason == Exited && r.ExitCode == statusDeclined {
		return fault.Refusef(hint, "%s: %s", failure, r.complaint())
	}
	return fault.Failf("the sandbox may have ended or be at its process limit; see 'bellglass why "+r.ID+"'", "%s: %s", failure, r.complaint())
}
