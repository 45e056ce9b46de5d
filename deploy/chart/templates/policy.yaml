{{- $settings := include "bellglass.settings" . | fromJson }}
{{- $volumeTypes := list "configMap" "downwardAPI" "emptyDir" "ephemeral" "hostPath" "image" "persistentVolumeClaim" "projected" "secret" }}
{{- if .Values.policy.enabled -}}
# The shim enforces its rules with or without this. Here they are told early,
# each under the shim's own name for it, and no pod can opt out of the shim.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  failurePolicy: Fail
  {{- include "bellglass.podScope" . | nindent 2 }}
    {{- include "bellglass.pickVariables" . | nindent 4 }}
    - name: volumes
      expression: variables.pod.spec.?volumes.orValue([])
    # For each container, its mounts.
    - name: mounts
      expression: variables.containers.map(c, c.?volumeMounts.orValue([]))
    # mounts.allow, as PROFILE:PATH/.
    - name: readOnlyPaths
      expression: {{ toJson $settings.readOnly | toJson }}
    - name: writablePaths
      expression: {{ toJson $settings.writable | toJson }}
    - name: keepsTokens
      expression: {{ toJson $settings.keepsTokens | toJson }}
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
      expression: {{ concat $volumeTypes .Values.policy.extraVolumeTypes | toJson | toJson }}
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  policyName: bellglass
  validationActions: [Deny]
  {{- include "bellglass.enforcedNamespaces" . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-probes
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  failurePolicy: Ignore
  {{- include "bellglass.podScope" . | nindent 2 }}
    {{- include "bellglass.pickVariables" . | nindent 4 }}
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-probes
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  policyName: bellglass-probes
  validationActions: [Warn]
  {{- include "bellglass.enforcedNamespaces" . | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-port-forward
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/portforward]}
  variables:
    {{- include "bellglass.choiceVariables" . | nindent 4 }}
  validations:
    - message: "port-forward cannot reach a sandbox here, where no profile offers a port (hint: use kubectl exec, or have the administrator set ingress.ports)"
      expression: variables.allowed.exists(profile, profile in variables.ingress)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-port-forward
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  policyName: bellglass-port-forward
  validationActions: [Deny]
  {{- include "bellglass.enforcedNamespaces" . | nindent 2 }}
{{- end }}
