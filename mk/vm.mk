.PHONY: vm-parts test-vm

vm-parts: root stack $(SHIM) $(INIT) $(STATIC_CLI)
	@$(NEED) qemu-system-x86:qemu-system-x86_64 e2fsprogs:mke2fs
	@$(PROVIDE) vm rootless

test-vm: vm-parts ## Test cgroup v2, systemd and rootless limits in a virtual machine (root); RUN=regexp picks some
	test/vm/boot -test.run '$(RUN)'
