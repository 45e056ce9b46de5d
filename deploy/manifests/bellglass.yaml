# Generated from deploy/chart by `make manifests`.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bellglass-installer
  namespace: bellglass-system
  labels:
    app.kubernetes.io/name: bellglass
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bellglass
  namespace: bellglass-system
  labels:
    app.kubernetes.io/name: bellglass
data:
  config.toml: "version = 1\n"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bellglass-installer
  labels:
    app.kubernetes.io/name: bellglass
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bellglass-installer
  labels:
    app.kubernetes.io/name: bellglass
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellglass-installer}
subjects:
  - {kind: ServiceAccount, name: bellglass-installer, namespace: "bellglass-system"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bellglass-installer
  namespace: bellglass-system
  labels:
    app.kubernetes.io/name: bellglass
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bellglass
      app.kubernetes.io/component: installer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bellglass
        app.kubernetes.io/component: installer
      annotations:
        # New settings roll out one node at a time, and stop at the first failure.
        bellglass.io/settings-checksum: "6ce796233a40f451f7c72c1def6f8c24f0d5a54ff29447f2e305095ab088910f"
        prometheus.io/scrape: "true"
        prometheus.io/port: "9440"
    spec:
      serviceAccountName: bellglass-installer
      # To find containerd's process, and to reach systemd.
      hostPID: true
      # Long enough to undo an interrupted install.
      terminationGracePeriodSeconds: 180
      nodeSelector:
        kubernetes.io/os: linux
      containers:
        - name: installer
          image: "registry.example.com/bellglass:TAG"
          args:
            - node-agent
            - install
            - --host-root=/host
            - --settings=/settings
            - --check
            - --require-handler
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9440
          # The port opens when the work is done.
          readinessProbe:
            tcpSocket:
              port: 9440
            periodSeconds: 2
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - name: host
              mountPath: /host
              # Otherwise this pod would pin other pods' volumes after they are unmounted.
              mountPropagation: HostToContainer
            - name: settings
              mountPath: /settings
              readOnly: true
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: settings
          configMap:
            name: bellglass
            items:
              - key: config.toml
                path: config.toml
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: bellglass
  labels:
    app.kubernetes.io/name: bellglass
handler: bellglass
overhead:
  podFixed:
    memory: 32Mi
scheduling:
  nodeSelector:
    # The installer sets this label once a sandbox has worked on the node.
    bellglass.io/ready: "true"
---
# RBAC cannot say "one label of its own node", so admission does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-installer
  labels:
    app.kubernetes.io/name: bellglass
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-the-installer
      expression: request.userInfo.username == 'system:serviceaccount:bellglass-system:bellglass-installer'
  variables:
    - name: new
      expression: dyn(object).metadata
    - name: old
      expression: dyn(oldObject).metadata
  validations:
    - message: the installer may change only the node that it runs on
      expression: >-
        object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - message: the installer may change only the label bellglass.io/ready
      expression: >-
        object.spec == oldObject.spec &&
        variables.new.?annotations == variables.old.?annotations &&
        variables.new.?finalizers == variables.old.?finalizers &&
        variables.new.?ownerReferences == variables.old.?ownerReferences &&
        [variables.new, variables.old].all(each, each.?labels.orValue({}).all(key,
          key == 'bellglass.io/ready' || variables.new.?labels[?key] == variables.old.?labels[?key]))
---
# The shim enforces its rules with or without this. Here they are told early,
# each under the shim's own name for it, and no pod can opt out of the shim.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass
  labels:
    app.kubernetes.io/name: bellglass
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # Not every update of a pod: one that predates the policy must stay deletable.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  matchConditions:
    - name: new-or-changed-pod
      expression: >-
        oldObject == null || request.kind.kind == 'Pod' ||
        (request.kind.kind == 'CronJob'
          ? dyn(object).spec.jobTemplate != dyn(oldObject).spec.jobTemplate
          : dyn(object).spec.template != dyn(oldObject).spec.template)
  variables:
    - name: pod
      expression: >-
        request.kind.kind == 'Pod' ? dyn(object) :
        request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template
    - name: containers
      expression: >-
        variables.pod.spec.?containers.orValue([]) + variables.pod.spec.?initContainers.orValue([]) +
        variables.pod.spec.?ephemeralContainers.orValue([])
    # For each container, the probes and hooks that it has.
    - name: handlers
      expression: >-
        variables.containers.map(c,
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop])
    # By namespace, the profiles that a pod may pick; the first is the default.
    - name: choices
      expression: "{\"\":[\"default\",\"strict\",\"single-program\"]}"
    - name: allowed
      expression: "variables.choices[request.namespace in variables.choices ? request.namespace : '']"
    # By profile, its lists of ports, each as [FIRST, LAST].
    - name: ingress
      expression: "dyn({})"
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: requested
      expression: string(variables.annotations[?'io.bellglass.profile'].orValue('')).trim().lowerAscii()
    - name: profile
      expression: "variables.requested == '' ? variables.allowed[0] : variables.requested"
    - name: offeredPorts
      expression: "variables.profile in variables.ingress ? variables.ingress[variables.profile].ports : []"
    - name: portEntries
      expression: string(variables.annotations[?'io.bellglass.ports'].orValue('')).lowerAscii().findAll('[^,[:space:]]+')
    - name: askedPorts
      expression: >-
        variables.portEntries.filter(e, e.matches('^[0-9]{1,9}(-[0-9]{1,9})?(/tcp)?$')).map(e, e.findAll('[0-9]+')).map(ends,
          [int(ends[0]), int(ends[size(ends) - 1])])
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    # For each container, its mounts.
    - name: mounts
      expression: variables.containers.map(c, c.?volumeMounts.orValue([]))
    # mounts.allow, as PROFILE:PATH/.
    - name: readOnlyPaths
      expression: "[]"
    - name: writablePaths
      expression: "[]"
    - name: keepsTokens
      expression: "[]"
    # The hostPath volumes with a mount that the nearest allowed folder does not
    # permit, or that is writable and holds a read-only one.
    - name: forbiddenHostPaths
      expression: >-
        variables.volumes.filter(v, has(v.hostPath) && variables.mounts.exists(list, list.exists(m, m.name == v.name &&
          [(variables.profile + ':' + v.hostPath.path + '/' + m.?subPath.orValue('') + '/').replace('/./', '/').replace('//', '/')].exists(path,
            m.?readOnly.orValue(false)
              ? !(variables.readOnlyPaths + variables.writablePaths).exists(folder, path.startsWith(folder))
              : !variables.writablePaths.exists(w, path.startsWith(w) &&
                  !variables.readOnlyPaths.exists(r, r.startsWith(w) && (path.startsWith(r) || r.startsWith(path))))))))
    # A range is offered if its first port is, and the port after each offered range that ends inside it.
    - name: forbiddenPorts
      expression: >-
        variables.askedPorts.filter(r,
          !([r[0]] + variables.offeredPorts.filter(o, r[0] <= o[1] && o[1] < r[1]).map(o, o[1] + 1)).all(port,
            variables.offeredPorts.exists(o, o[0] <= port && port <= o[1])))
    - name: volumeTypes
      expression: "[\"configMap\",\"downwardAPI\",\"emptyDir\",\"ephemeral\",\"hostPath\",\"image\",\"persistentVolumeClaim\",\"projected\",\"secret\"]"
    # For each volume of another type, a list of that type.
    - name: forbiddenVolumeTypes
      expression: >-
        variables.volumes.map(v, v.filter(key, key != 'name' && !(key in variables.volumeTypes))).filter(types, size(types) > 0)
  validations:
    - message: "runtime-class: pods in this namespace must be sandboxed (hint: set runtimeClassName: bellglass)"
      expression: variables.pod.spec.?runtimeClassName.orValue('') == 'bellglass'
    - message: "host-namespace: a namespace of the host was requested (hint: remove hostNetwork, hostPID and hostIPC)"
      expression: >-
        !variables.pod.spec.?hostNetwork.orValue(false) && !variables.pod.spec.?hostPID.orValue(false) &&
        !variables.pod.spec.?hostIPC.orValue(false)
    - message: "host-namespace: gVisor cannot join a user namespace (hint: remove hostUsers: false)"
      expression: variables.pod.spec.?hostUsers.orValue(true) == true
    - message: "privileged: a privileged container was requested (hint: remove securityContext.privileged)"
      expression: "!variables.containers.exists(c, c.?securityContext.?privileged.orValue(false))"
    - message: "devices: a block device was requested (hint: mount the volume as a filesystem)"
      expression: variables.containers.all(c, size(c.?volumeDevices.orValue([])) == 0)
    - messageExpression: >-
        'profile: io.bellglass.profile may not pick that profile here (hint: pick one of ' + variables.allowed.join(', ') + ')'
      expression: variables.profile in variables.allowed
    - message: "annotations: an io.bellglass annotation is unknown (hint: remove it, or correct it to io.bellglass.profile, .trace, .egress, .ports, .shared, .hide, .git-name or .git-email)"
      expression: >-
        variables.annotations.all(key, !key.lowerAscii().startsWith('io.bellglass.') ||
          key in ['io.bellglass.profile', 'io.bellglass.trace', 'io.bellglass.egress', 'io.bellglass.ports',
            'io.bellglass.shared', 'io.bellglass.hide', 'io.bellglass.git-name', 'io.bellglass.git-email'])
    - message: "annotations: io.bellglass.trace holds no trace ID (hint: use a W3C traceparent, or up to 128 letters, digits and . _ : / = + @ -)"
      expression: >-
        [string(variables.annotations[?'io.bellglass.trace'].orValue(''))].all(trace,
          trace == '' || trace.trim().matches('^[A-Za-z0-9._:/=+@-]{1,128}$'))
    - message: "network: io.bellglass.ports holds something other than TCP ports (hint: write them as in '8080, 3000-3010')"
      expression: >-
        variables.portEntries == ['none'] ||
        size(variables.askedPorts) == size(variables.portEntries) && variables.askedPorts.all(r, r[0] <= r[1])
    - messageExpression: >-
        'network: io.bellglass.ports asks for ' + string(variables.forbiddenPorts[0][0]) +
        (variables.forbiddenPorts[0][0] == variables.forbiddenPorts[0][1] ? '' : '-' + string(variables.forbiddenPorts[0][1])) +
        ', which the profile does not offer (hint: drop it, or have the administrator add it to ingress.ports)'
      expression: size(variables.forbiddenPorts) == 0
    - message: "runsc: a dev.gvisor annotation would steer runsc (hint: remove it)"
      expression: variables.annotations.all(key, !key.startsWith('dev.gvisor.'))
    - messageExpression: >-
        'host-mount: the volume ' + string(variables.forbiddenHostPaths[0].name) +
        ' is not under an allowed folder, or is allowed only with readOnly: true (hint: use an emptyDir, or extend mounts.allow)'
      expression: size(variables.forbiddenHostPaths) == 0
    - message: "mounts: a projected volume may hold a token (hint: use a configMap or secret volume, or a profile with mounts.keep_tokens)"
      expression: >-
        variables.profile in variables.keepsTokens ||
        !variables.volumes.exists(v, has(v.projected) && !v.name.startsWith('kube-api-access-') &&
          variables.mounts.exists(list, list.exists(m, m.name == v.name)))
    # The shim cannot see the rest: they take effect outside the sandbox, or
    # look like what an administrator has set up.
    - messageExpression: >-
        'mounts: a volume of type ' + string(variables.forbiddenVolumeTypes[0][0]) +
        ' lets the pod choose what the node connects to or runs (hint: use a persistent volume claim, or extend policy.extraVolumeTypes)'
      expression: size(variables.forbiddenVolumeTypes) == 0
    - message: "egress: a pod's own name servers would steer the egress gateway (hint: remove dnsPolicy: None and dnsConfig.nameservers)"
      expression: >-
        variables.pod.spec.?dnsPolicy.orValue('') != 'None' && size(variables.pod.spec.?dnsConfig.?nameservers.orValue([])) == 0
    - message: "egress: a DNS option with blank space in it could add a name server (hint: give one word in each name and value)"
      expression: >-
        variables.pod.spec.?dnsConfig.?options.orValue([]).all(o, (o.?name.orValue('') + o.?value.orValue('')).matches('^[!-~]*$'))
    - message: "network: hostPort would take a port of the node (hint: remove it, and use io.bellglass.ports with a Service)"
      expression: variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
    - message: "network: a probe or hook with a host would have kubelet connect there for the pod (hint: remove the host)"
      expression: >-
        variables.handlers.all(list, list.all(h, h.?httpGet.?host.orValue('') == '' && h.?tcpSocket.?host.orValue('') == ''))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-probes
  labels:
    app.kubernetes.io/name: bellglass
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      # Not every update of a pod: one that predates the policy must stay deletable.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, daemonsets, replicasets]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs]}
  matchConditions:
    - name: new-or-changed-pod
      expression: >-
        oldObject == null || request.kind.kind == 'Pod' ||
        (request.kind.kind == 'CronJob'
          ? dyn(object).spec.jobTemplate != dyn(oldObject).spec.jobTemplate
          : dyn(object).spec.template != dyn(oldObject).spec.template)
  variables:
    - name: pod
      expression: >-
        request.kind.kind == 'Pod' ? dyn(object) :
        request.kind.kind == 'CronJob' ? dyn(object).spec.jobTemplate.spec.template : dyn(object).spec.template
    - name: containers
      expression: >-
        variables.pod.spec.?containers.orValue([]) + variables.pod.spec.?initContainers.orValue([]) +
        variables.pod.spec.?ephemeralContainers.orValue([])
    # For each container, the probes and hooks that it has.
    - name: handlers
      expression: >-
        variables.containers.map(c,
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop])
    # By namespace, the profiles that a pod may pick; the first is the default.
    - name: choices
      expression: "{\"\":[\"default\",\"strict\",\"single-program\"]}"
    - name: allowed
      expression: "variables.choices[request.namespace in variables.choices ? request.namespace : '']"
    # By profile, its lists of ports, each as [FIRST, LAST].
    - name: ingress
      expression: "dyn({})"
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: requested
      expression: string(variables.annotations[?'io.bellglass.profile'].orValue('')).trim().lowerAscii()
    - name: profile
      expression: "variables.requested == '' ? variables.allowed[0] : variables.requested"
    - name: offeredPorts
      expression: "variables.profile in variables.ingress ? variables.ingress[variables.profile].ports : []"
    - name: portEntries
      expression: string(variables.annotations[?'io.bellglass.ports'].orValue('')).lowerAscii().findAll('[^,[:space:]]+')
    - name: askedPorts
      expression: >-
        variables.portEntries.filter(e, e.matches('^[0-9]{1,9}(-[0-9]{1,9})?(/tcp)?$')).map(e, e.findAll('[0-9]+')).map(ends,
          [int(ends[0]), int(ends[size(ends) - 1])])
    - name: openPorts
      expression: >-
        size(variables.portEntries) == 0 && variables.profile in variables.ingress
          ? variables.ingress[variables.profile].default_ports : variables.askedPorts
  validations:
    - message: "http, tcp and grpc probes and hooks never reach a sandbox on a port that is not open (hint: name the port in io.bellglass.ports, or use exec)"
      expression: >-
        variables.containers.all(c,
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop].all(h,
            [?h.?httpGet.?port, ?h.?tcpSocket.?port, ?h.?grpc.?port].all(port, variables.openPorts.exists(o,
              type(port) == string
                ? c.?ports.orValue([]).exists(p, p.?name.orValue('') == port && o[0] <= p.containerPort && p.containerPort <= o[1])
                : o[0] <= port && port <= o[1]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-port-forward
  labels:
    app.kubernetes.io/name: bellglass
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}
  variables:
    # By namespace, the profiles that a pod may pick; the first is the default.
    - name: choices
      expression: "{\"\":[\"default\",\"strict\",\"single-program\"]}"
    - name: allowed
      expression: "variables.choices[request.namespace in variables.choices ? request.namespace : '']"
    # By profile, its lists of ports, each as [FIRST, LAST].
    - name: ingress
      expression: "dyn({})"
  validations:
    - message: "port-forward cannot reach a sandbox here, where no profile offers a port (hint: use kubectl exec, or have the administrator set ingress.ports)"
      expression: variables.allowed.exists(profile, profile in variables.ingress)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-installer
  labels:
    app.kubernetes.io/name: bellglass
spec:
  policyName: bellglass-installer
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass
  labels:
    app.kubernetes.io/name: bellglass
spec:
  policyName: bellglass
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        bellglass.io/enforce: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-probes
  labels:
    app.kubernetes.io/name: bellglass
spec:
  policyName: bellglass-probes
  validationActions: [Warn]
  matchResources:
    namespaceSelector:
      matchLabels:
        bellglass.io/enforce: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-port-forward
  labels:
    app.kubernetes.io/name: bellglass
spec:
  policyName: bellglass-port-forward
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        bellglass.io/enforce: "true"
