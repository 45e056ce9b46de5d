// Package bpfexport compiles an OCI seccomp filter with libseccomp. gVisor has
// a compiler of its own; this one serves other tools, and checks our filters.
package bpfexport

import (
	"errors"
	"fmt"
	"io"
	"os"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	libseccomp "github.com/seccomp/libseccomp-golang"
	"golang.org/x/sys/unix"
)

// Format is a form in which libseccomp writes a program.
type Format int

const (
	// Binary is an array of the kernel's struct sock_filter.
	Binary Format = iota
	// PseudoCode is libseccomp's readable form.
	PseudoCode
)

// Compile compiles a filter from seccomp.Generate. Calls that are newer than
// the installed libseccomp are left out, so denied, and returned as unknown.
func Compile(filter *specs.LinuxSeccomp, format Format) (program []byte, unknown []string, err error) {
	if filter.DefaultAction != specs.ActErrno || filter.DefaultErrnoRet == nil || len(filter.Architectures) != 1 {
		return nil, nil, errors.New("not an allowlist for one architecture")
	}
	compiler, err := libseccomp.NewFilter(libseccomp.ActErrno.SetReturnCode(int16(*filter.DefaultErrnoRet)))
	if err != nil {
		return nil, nil, fmt.Errorf("libseccomp: %w", err)
	}
	defer compiler.Release()
	if err := setArch(compiler, filter.Architectures[0]); err != nil {
		return nil, nil, fmt.Errorf("libseccomp: architecture %s: %w", filter.Architectures[0], err)
	}
	for _, rule := range filter.Syscalls {
		for _, name := range rule.Names {
			call, err := libseccomp.GetSyscallFromName(name)
			if err != nil {
				unknown = append(unknown, name)
			} else if err := addRule(compiler, call, rule); err != nil {
				return nil, nil, fmt.Errorf("libseccomp: rule for %s: %w", name, err)
			}
		}
	}
	program, err = export(compiler, format)
	return program, unknown, err
}

func setArch(compiler *libseccomp.ScmpFilter, name specs.Arch) error {
	arch, ok := map[specs.Arch]libseccomp.ScmpArch{specs.ArchX86_64: libseccomp.ArchAMD64, specs.ArchAARCH64: libseccomp.ArchARM64}[name]
	if !ok {
		return errors.ErrUnsupported
	}
	if err := compiler.RemoveArch(libseccomp.ArchNative); err != nil {
		return err
	}
	return compiler.AddArch(arch)
}

func addRule(compiler *libseccomp.ScmpFilter, call libseccomp.ScmpSyscall, rule specs.LinuxSyscall) error {
	if rule.Action != specs.ActAllow {
		return fmt.Errorf("unexpected action %s", rule.Action)
	}
	var conditions []libseccomp.ScmpCondition
	for _, arg := range rule.Args {
		op, ok := map[specs.LinuxSeccompOperator]libseccomp.ScmpCompareOp{
			specs.OpEqualTo: libseccomp.CompareEqual, specs.OpMaskedEqual: libseccomp.CompareMaskedEqual,
		}[arg.Op]
		if !ok {
			return fmt.Errorf("unexpected operator %s", arg.Op)
		}
		condition, err := libseccomp.MakeCondition(arg.Index, op, arg.Value, arg.ValueTwo)
		if err != nil {
			return err
		}
		conditions = append(conditions, condition)
	}
	return compiler.AddRuleConditional(call, libseccomp.ActAllow, conditions)
}

// export goes through a file in memory: libseccomp 2.5 writes only to descriptors.
func export(compiler *libseccomp.ScmpFilter, format Format) ([]byte, error) {
	fd, err := unix.MemfdCreate("seccomp", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "seccomp")
	defer func() { _ = file.Close() }()
	write := compiler.ExportBPF
	if format == PseudoCode {
		write = compiler.ExportPFC
	}
	if err := write(file); err != nil {
		return nil, fmt.Errorf("libseccomp: %w", err)
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}
