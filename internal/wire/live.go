package wire

// Annotations about the host folders of a container or a pod. They are untrusted.
const (
	// AnnotationShared, if "true", says that nothing in its writable folders relies
	// on locks. It may then share them with others that say so too.
	AnnotationShared = "io.bellglass.shared"
	// AnnotationHide lists paths inside its mounts to mask, as one record of CSV.
	AnnotationHide = "io.bellglass.hide"
	// AnnotationGitName and AnnotationGitEmail are those of its commits.
	AnnotationGitName  = "io.bellglass.git-name"
	AnnotationGitEmail = "io.bellglass.git-email"
)

// LiveAnnotations lists them.
var LiveAnnotations = []string{AnnotationShared, AnnotationHide, AnnotationGitName, AnnotationGitEmail}
