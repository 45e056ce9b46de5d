package audit

// Save is an image of a sandbox's processes, or the failure to make one.
const Save Event = "save"
