package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/sandbox"
)

func Example() {
	ctx := context.Background()
	client, err := sandbox.Connect(ctx, "", "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	result, err := client.Run(ctx,
		sandbox.Options{Image: "busybox", Memory: 256 << 20},
		sandbox.Command{Args: []string{"sh"}, Stdin: strings.NewReader("id -u; touch /etc/passwd"), Timeout: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(result.Stdout, result.Stderr)
	fmt.Println(result.Reason, result.ExitCode)
	// Output:
	// 1001
	// touch: /etc/passwd: Permission denied
	// exited 1
}

// A task of several steps keeps its files, even past a step that times out.
func ExampleClient_Start() {
	ctx := context.Background()
	client, err := sandbox.Connect(ctx, "", "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	id, err := client.Start(ctx, sandbox.Options{Image: "busybox", IdleTimeout: 10 * time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Remove(ctx, id) }()

	for _, step := range []sandbox.Command{
		{Args: []string{"sh", "-c", "echo draft >/tmp/notes"}},
		{Args: []string{"sleep", "600"}, Timeout: 100 * time.Millisecond},
		{Args: []string{"cat", "/tmp/notes"}, Stdout: os.Stdout},
	} {
		result, _ := client.Exec(ctx, id, step) // the result tells of an error too
		fmt.Println(result.Reason, result.ExitCode)
	}
	// Output:
	// exited 0
	// timeout 124
	// draft
	// exited 0
}

// A process can be signalled, or left to run on.
func ExampleClient_Spawn() {
	ctx := context.Background()
	client, err := sandbox.Connect(ctx, "", "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	id, err := client.Start(ctx, sandbox.Options{Image: "busybox"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Remove(ctx, id) }()

	sleeper, err := client.Spawn(ctx, id, sandbox.Command{Args: []string{"sleep", "600"}})
	if err != nil {
		log.Fatal(err)
	}
	_ = sleeper.Signal(ctx, syscall.SIGTERM)
	result, _ := sleeper.Wait()
	fmt.Println(result.Reason, result.ExitCode)

	// Once it is detached, neither its context nor its unread output stops it.
	brief, cancel := context.WithCancel(ctx)
	build, err := client.Spawn(brief, id, sandbox.Command{Args: []string{"sh", "-c", "until [ -e /tmp/go ]; do sleep 0.1; done; seq 200000 && echo built >/tmp/done"}})
	if err == nil {
		err = build.Detach(ctx)
	}
	if cancel(); err != nil {
		log.Fatal(err)
	}
	result, _ = client.Exec(ctx, id, sandbox.Command{
		Args: []string{"sh", "-c", "touch /tmp/go; until [ -s /tmp/done ]; do sleep 0.1; done; cat /tmp/done"}, Timeout: time.Minute,
	})
	fmt.Print(result.Stdout)
	// Output:
	// exited 143
	// built
}

// A job starts where the shell was left, and runs until it is killed.
func ExampleClient_StartJob() {
	ctx := context.Background()
	client, err := sandbox.Connect(ctx, "", "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	id, err := client.Start(ctx, sandbox.Options{Image: "busybox"})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Remove(ctx, id) }()

	if _, err := client.Exec(ctx, id, sandbox.Command{Shell: true, Args: []string{"cd /tmp && export WORD=hello"}}); err != nil {
		log.Fatal(err)
	}
	job, err := client.StartJob(ctx, id, sandbox.Command{Shell: true, Args: []string{"echo $WORD from $PWD; touch up; sleep 600"}})
	if err != nil {
		log.Fatal(err)
	}
	result, _ := client.Exec(ctx, id, sandbox.Command{Shell: true, Args: []string{"until [ -e up ]; do sleep 0.1; done"}, Timeout: time.Minute})
	fmt.Println(result.Reason, result.SandboxRunning)
	if _, err = client.KillJob(ctx, id, job, syscall.SIGKILL); err == nil {
		err = client.Logs(ctx, id, job, os.Stdout, false)
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// exited true
	// hello from /tmp
	// [bellglass: it ended with status 137]
}

// A refusal is told apart from a failure, which may be worth another try.
func ExampleClient_Run_refused() {
	ctx := context.Background()
	client, err := sandbox.Connect(ctx, "", "")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	result, err := client.Run(ctx, sandbox.Options{Image: "busybox", Workspace: "/etc"}, sandbox.Command{Args: []string{"ls"}})
	fmt.Println(errors.Is(err, sandbox.ErrRefused), result.Reason, result.ExitCode)
	// Output: true refused 125
}
