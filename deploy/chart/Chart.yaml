apiVersion: v2
name: bellglass
description: One RuntimeClass that runs any pod in a hardened gVisor sandbox
type: application
version: 0.1.0
# ValidatingAdmissionPolicy, and tokens that name their node, need 1.30.
kubeVersion: ">=1.30.0-0"
