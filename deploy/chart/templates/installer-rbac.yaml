apiVersion: v1
kind: ServiceAccount
metadata:
  name: bellglass-installer
  namespace: {{ .Release.Namespace }}
  {{- include "bellglass.labels" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bellglass-installer
  {{- include "bellglass.labels" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bellglass-installer
  {{- include "bellglass.labels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellglass-installer}
subjects:
  - {kind: ServiceAccount, name: bellglass-installer, namespace: {{ .Release.Namespace | quote }}}
---
# RBAC cannot say "one label of its own node", so admission does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bellglass-installer
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: by-the-installer
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:bellglass-installer'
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bellglass-installer
  {{- include "bellglass.labels" . | nindent 2 }}
spec:
  policyName: bellglass-installer
  validationActions: [Deny]
