package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bellglass/bellglass/test/harness"
)

// The server's peak memory after the large file is compared with that after the small one.
const smallFile, largeFile = 32 << 20, 1 << 30

// measureTransfer passes a file each way with E2B's SDK, beside 'bellglass cp'.
func measureTransfer(d *harness.Daemon, _ settings) (t table, err error) {
	server, stop, err := startE2B(d, "--disk", "3g")
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	created := e2bScript(d, "envd-transfer.mjs", "create").Run()
	if err := created.Failure(); err != nil {
		return t, err
	}
	id := strings.TrimSpace(created.Stdout)
	defer func() { err = errors.Join(err, d.Run("bellglass", "rm", id).Failure()) }()

	var peaks []int
	for _, size := range []int{smallFile, largeFile} {
		if t, err = passEachWay(d, id, size); err != nil {
			return t, err
		}
		peak, err := peakMemory(server.Process.Pid)
		if err != nil {
			return t, err
		}
		peaks = append(peaks, peak>>10)
	}
	t.note = fmt.Sprintf("Each transfer ran once. The server's peak memory was %d MiB after a file of %d MiB had passed each way, and %d MiB after one of %d MiB.",
		peaks[0], smallFile>>20, peaks[1], largeFile>>20)
	return t, nil
}

func passEachWay(d *harness.Daemon, id string, size int) (table, error) {
	t := newTable([]contender{{name: "`bellglass cp`"}, {name: "E2B's SDK"}})
	t.rows = []row{{title: fmt.Sprintf("Write %d MiB", size>>20), unit: "s"}, {title: fmt.Sprintf("Read %d MiB", size>>20), unit: "s"}}
	if err := d.Run("sh", "-c", "head -c $0 /dev/urandom > sent", fmt.Sprint(size)).Failure(); err != nil {
		return t, err
	}
	for _, ways := range [][]*harness.Command{
		{d.Command("bellglass", "cp", "sent", id+":/tmp/large"), d.Command("bellglass", "cp", id+":/tmp/large", "received")},
		{e2bScript(d, "envd-transfer.mjs", "up", id, "sent"), e2bScript(d, "envd-transfer.mjs", "down", id, "received")},
	} {
		for i, way := range ways {
			way.Timeout = e2bPatience
			result := way.Run()
			if err := result.Failure(); err != nil {
				return t, err
			}
			t.rows[i].cells = append(t.rows[i].cells, cell{samples: []float64{result.Took.Seconds()}})
		}
		if err := d.Run("sh", "-ec", "cmp sent received; rm received; bellglass exec $0 rm /tmp/large", id).Failure(); err != nil {
			return t, err
		}
	}
	return t, nil
}

// peakMemory is the most that a process has had resident, in KiB.
func peakMemory(pid int) (peak int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	_, unread := fmt.Sscan(figure, &peak)
	return peak, cmp.Or(err, unread)
}
