package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/bellglass/bellglass/internal/bpfexport"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/seccomp"
)

func exportCommand() *cli.Command {
	return &cli.Command{
		Name:      "export",
		Usage:     "print a profile's seccomp filter",
		ArgsUsage: "[NAME | FILE]",
		Description: "Formats:\n" +
			"  json  the OCI spec's linux.seccomp, as the shim gives it to gVisor\n" +
			"  text  a summary for reading\n" +
			"  bpf   the program that libseccomp compiles, in binary\n" +
			"  pfc   that program as libseccomp's pseudo code\n\n" +
			"Example:\n  bellglass profile export --format text strict",
		Flags: []cli.Flag{
			configFlag(),
			&cli.StringFlag{Name: "format", Value: "json", Usage: "`FORMAT`: json, text, bpf or pfc"},
			&cli.StringFlag{Name: "arch", Value: string(seccomp.NativeArch()), DefaultText: "this machine's", Usage: "`ARCH`: amd64 or arm64"},
			jsonFlag("the same as --format json"),
		},
		Action: exportProfile,
	}
}

func exportProfile(c *cli.Context) error {
	arch, ok := map[string]seccomp.Arch{
		"amd64": seccomp.AMD64, "x86_64": seccomp.AMD64, "arm64": seccomp.ARM64, "aarch64": seccomp.ARM64,
	}[strings.ToLower(c.String("arch"))]
	if !ok {
		return fault.Failf("use amd64 or arm64", "unknown architecture %q", c.String("arch"))
	}
	if c.Bool("json") && !strings.EqualFold(c.String("format"), "json") {
		return usageError(c, "--json and --format %s contradict each other", c.String("format"))
	}
	profile, err := profileArgument(c)
	if err != nil {
		return err
	}
	filter, err := seccomp.Generate(profile.Syscalls, arch)
	if err != nil {
		return err
	}
	switch strings.ToLower(c.String("format")) {
	case "json":
		return writeJSON(c.App.Writer, filter)
	case "text":
		_, err := fmt.Fprintf(c.App.Writer, "Profile %s on %s.\n\n%s", safetext.Line(profile.Name), arch, describeFilter(filter))
		return err
	case "pfc":
		return exportCompiled(c, filter, bpfexport.PseudoCode)
	case "bpf":
		if file, ok := c.App.Writer.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return fault.Failf("redirect it to a file, or use --format pfc", "the bpf format is binary")
		}
		return exportCompiled(c, filter, bpfexport.Binary)
	}
	return fault.Failf("use json, text, bpf or pfc", "unknown format %q", c.String("format"))
}

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func exportCompiled(c *cli.Context, filter *specs.LinuxSeccomp, format bpfexport.Format) error {
	program, unknown, err := bpfexport.Compile(filter, format)
	if err != nil {
		return err
	}
	if len(unknown) > 0 {
		_, _ = fmt.Fprintf(c.App.ErrWriter, "bellglass: this libseccomp does not know %s, so the program denies them\n", strings.Join(unknown, ", "))
	}
	_, err = c.App.Writer.Write(program)
	return err
}

func describeFilter(filter *specs.LinuxSeccomp) string {
	var always []string
	var conditional strings.Builder
	for _, rule := range filter.Syscalls {
		if len(rule.Args) == 0 {
			always = append(always, rule.Names...)
			continue
		}
		for _, name := range rule.Names {
			var conditions []string
			for _, arg := range rule.Args {
				conditions = append(conditions, describeCondition(name, arg))
			}
			fmt.Fprintf(&conditional, "  %-10s  %s\n", name, strings.Join(conditions, ", "))
		}
	}
	text := fmt.Sprintf("Allowed (%d):\n%s\n", len(always), wrap(always))
	if conditional.Len() > 0 {
		text += "Allowed only with these arguments:\n" + conditional.String() + "\n"
	}
	return text + "Every other call fails with ENOSYS.\n"
}

// socketConstants names the values of socket's three arguments.
var socketConstants = [...]map[uint64]string{
	{1: "AF_UNIX", 2: "AF_INET", 10: "AF_INET6", 16: "AF_NETLINK"},
	{1: "SOCK_STREAM", 2: "SOCK_DGRAM"},
	{0: "NETLINK_ROUTE"},
}

// describeCondition knows the two operators that seccomp.Generate uses.
func describeCondition(syscall string, arg specs.LinuxSeccompArg) string {
	tested, value := fmt.Sprintf("argument %d", arg.Index), arg.Value
	if arg.Op == specs.OpMaskedEqual {
		tested, value = fmt.Sprintf("%s & %#x", tested, arg.Value), arg.ValueTwo
	}
	text := fmt.Sprintf("%s == %d", tested, value)
	if syscall == "clone" {
		return "no new namespace (" + text + ")"
	}
	if strings.HasPrefix(syscall, "socket") && int(arg.Index) < len(socketConstants) {
		if name, ok := socketConstants[arg.Index][value]; ok {
			return name
		}
	}
	return text
}
