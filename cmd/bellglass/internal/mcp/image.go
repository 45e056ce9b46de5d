package mcp

import (
	"bytes"
	"image"
	_ "image/gif" // These three are what models read.
	_ "image/jpeg"
	_ "image/png"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxImageSide is in pixels. A model's API rejects a larger image, and the conversation with it.
const maxImageSide = 8000

// image adds an image if there is room, and reports whether data is one. Only its header is read.
func (a *answer) image(data []byte) bool {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil:
		return false
	case len(a.images) == maxImages || a.imageBytes+len(data) > maxImageBytes || max(header.Width, header.Height) > maxImageSide:
		a.imagesLeftOut++
	default:
		a.images, a.imageBytes = append(a.images, &mcp.ImageContent{Data: data, MIMEType: "image/" + format}), a.imageBytes+len(data)
	}
	return true
}
