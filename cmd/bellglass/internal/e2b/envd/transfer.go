package envd

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/sandbox"
)

const (
	metadataHeader = "X-Metadata-"
	// maxUpload leaves room for the headers of a form's parts.
	maxUpload = sandbox.MaxFileSize + 16<<20
	// maxDrained is how much of a failed upload is still read, since a client that is cut off may miss the answer.
	maxDrained = 64 << 20
)

func (h *Handler) download(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Query().Get("path")
	if name == "" {
		return errNoPath()
	}
	file, err := h.client.OpenFile(r.Context(), h.id, resolve(name))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if file.Info.Size > sandbox.MaxFileSize {
		return errTooLarge()
	}
	// A browser must not run a sandbox's file as a page of this server.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	if r.Method == http.MethodHead {
		return nil
	}
	if _, err := io.CopyBuffer(struct{ io.Writer }{w}, file, make([]byte, 128<<10)); err != nil {
		panic(http.ErrAbortHandler) // or the caller would take a part for the whole
	}
	return nil
}

func errTooLarge() error {
	return fmt.Errorf("one request carries at most %d GiB: %w", sandbox.MaxFileSize>>30, syscall.EFBIG)
}

type written struct {
	Name     string            `json:"name"`
	Type     string            `json:"type"`
	Path     string            `json:"path"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func (h *Handler) upload(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxUpload {
		return errTooLarge()
	}
	files, err := uploadedFiles(w, r)
	var infos []sandbox.FileInfo
	if err == nil {
		infos, err = h.put(r, files)
	}
	if err == nil && len(infos) == 0 {
		err = invalid(`the form has no part named "file"`)
	}
	if err != nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrained)
		return err
	}
	var response []written
	for _, info := range infos {
		response = append(response, written{path.Base(info.Path), "file", info.Path, metadataOf(info)})
	}
	Reply(w, http.StatusOK, response)
	return nil
}

// put lets the audit log show the path, if the request names one.
func (h *Handler) put(r *http.Request, files iter.Seq2[sandbox.NewFile, error]) (infos []sandbox.FileInfo, _ error) {
	if r.URL.Query().Get("path") == "" {
		return h.client.PutFiles(r.Context(), h.id, files)
	}
	for file, err := range files {
		if err != nil {
			return nil, err
		}
		info, err := h.client.PutNewFile(r.Context(), h.id, file)
		if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// uploadedFiles reads a bare file or a form as it comes.
func uploadedFiles(w http.ResponseWriter, r *http.Request) (iter.Seq2[sandbox.NewFile, error], error) {
	body := http.MaxBytesReader(w, r.Body, maxUpload)
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		unpacked, err := gzip.NewReader(body)
		if err != nil {
			return nil, invalid("the body is not gzip: %w", err)
		}
		body = http.MaxBytesReader(w, unpacked, maxUpload)
	default:
		return nil, invalid("the encoding %.40q is not gzip", encoding)
	}
	attributes := map[string]string{}
	for name, values := range r.Header {
		if key, ok := strings.CutPrefix(name, metadataHeader); ok {
			attributes[metadataSpace+strings.ToLower(key)] = values[0]
		}
	}
	newFile := func(name string, content io.Reader) (sandbox.NewFile, error) {
		if name == "" {
			return sandbox.NewFile{}, errNoPath()
		}
		return sandbox.NewFile{Path: resolve(name), Content: sent{content}, Attributes: attributes}, nil
	}
	named := r.URL.Query().Get("path")
	switch kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/octet-stream":
		return func(yield func(sandbox.NewFile, error) bool) { yield(newFile(named, body)) }, nil
	case "multipart/form-data":
		return func(yield func(sandbox.NewFile, error) bool) {
			for form, count := multipart.NewReader(body, parameters["boundary"]), 0; ; {
				switch part, err := form.NextRawPart(); {
				case err == io.EOF:
					return
				case err != nil:
					yield(sandbox.NewFile{}, invalid("cannot read the form: %w", err))
					return
				case part.FormName() != "file":
				case named != "" && count > 0:
					yield(sandbox.NewFile{}, invalid("the form has several files for one path"))
					return
				case !yield(newFile(cmp.Or(named, pathOf(part)), part)):
					return
				default:
					count++
				}
			}
		}, nil
	default:
		return nil, invalid("the body is neither multipart/form-data nor application/octet-stream")
	}
}

// sent lays the blame for content that cannot be read on the caller.
type sent struct{ io.Reader }

func (s sent) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = invalid("the file did not arrive whole, and was not written: %w", err)
	}
	return n, err
}

// pathOf keeps the folders, which Part.FileName drops, and undoes a form's three escapes.
func pathOf(part *multipart.Part) string {
	_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // FormName has read it
	return strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r").Replace(parameters["filename"])
}
