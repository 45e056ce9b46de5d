TESTS += test-vm

.PHONY: test-vm

test-vm: root stack $(SHIM) $(INIT) $(STATIC_CLI) ## Test cgroup v2, systemd and rootless limits in a virtual machine (root); RUN=regexp picks some
	@$(NEED) qemu-system-x86:qemu-system-x86_64 e2fsprogs:mke2fs
	@$(PROVIDE) vm rootless
	test/vm/boot -test.run '$(RUN)'
