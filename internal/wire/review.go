package wire

// WorkingFolder is a file in the bundle of a kept sandbox whose working folder
// lies in a layer. While the sandbox runs, it holds a Layer as JSON.
const WorkingFolder = "bellglass/working-folder.json"

// Layer tells a client where to read what has changed in a folder of the image.
type Layer struct {
	// Path is the layer's place inside, and Dir the working folder's below that.
	Path string `json:"path"`
	Dir  string `json:"dir"`
	// View leads to the layer as the sandbox sees it, and Upper to all that was written there.
	View  string `json:"view"`
	Upper string `json:"upper"`
}
